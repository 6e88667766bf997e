/* What the OpenSHMEM programs share. */
#include <shmem.h>

#include "check.h"

#define MOST_PES 8
#define ARENA (1 << 20)

static int next, previous;
static _Alignas(64) char global_arena[ARENA];

static inline void start_pe(int level) {
    int provided = -1;
    CHECK_EQ(shmem_init_thread(level, &provided), 0);
    CHECK_EQ(provided, level);
    rank = shmem_my_pe(), size = shmem_n_pes();
    next = (rank + 1) % size, previous = (rank + size - 1) % size;
    CHECK(size <= MOST_PES);
}

/* Zeroes an arena, once all PEs are done with it. */
static inline void wipe(void *arena, size_t bytes) {
    shmem_barrier_all();
    memset(arena, 0, bytes);
    shmem_barrier_all();
}

/* Runs a test on zeroed memory from the heap, and on a global variable. */
static inline void on_both_arenas(void (*test)(void *)) {
    void *arenas[] = {shmem_malloc(ARENA), global_arena};
    for (int i = 0; i < 2; i++) wipe(arenas[i], ARENA), test(arenas[i]);
    shmem_free(arenas[0]);
}
