// Atomics and locks, from all PEs and several threads at once.
// ranks: 1 2 4
// env: VOLLEY_SINGLE_COPY=false
#include <pthread.h>

#include "pe.h"

enum { THREADS = 3, ROUNDS = 100 };

#define EXTENDED(T) \
    T *word = arena, old = 0; \
    wipe(arena, 16); \
    shmem_atomic_set(word, 3, next); \
    shmem_fence(); \
    CHECK(shmem_atomic_swap(word, 5, next) == 3 && shmem_atomic_fetch(SHMEM_CTX_DEFAULT, word, next) == 5); \
    shmem_atomic_swap_nbi(&old, word, (T)-6, next), shmem_quiet(); \
    CHECK(old == 5); \
    shmem_atomic_fetch_nbi(&old, word, next), shmem_quiet(); \
    CHECK(old == (T)-6 && shmem_atomic_fetch(word + 1, next) == 0)

#define STEP(call, expected) \
    call; \
    shmem_quiet(); \
    CHECK_EQ(shmem_atomic_fetch(word, next), expected)

#define INTEGER(T) \
    EXTENDED(T); \
    STEP(shmem_atomic_add(word, 7, next), 1); \
    STEP(shmem_atomic_inc(word, next), 2); \
    STEP(CHECK_EQ(shmem_atomic_fetch_inc(word, next), 2), 3); \
    STEP(CHECK_EQ(shmem_atomic_compare_swap(word, 4, 9, next), 3), 3); \
    STEP(CHECK_EQ(shmem_atomic_compare_swap(word, 3, 9, next), 3), 9); \
    STEP(shmem_atomic_compare_swap_nbi(&old, word, 9, 12, next), 12); \
    CHECK_EQ(old, 9); \
    STEP(shmem_atomic_or(word, 6, next), 14); \
    STEP(CHECK_EQ(shmem_atomic_fetch_and(word, 7, next), 14), 6); \
    STEP(shmem_atomic_fetch_xor_nbi(SHMEM_CTX_DEFAULT, &old, word, 3, next), 5); \
    CHECK(old == 6 && shmem_atomic_fetch(word + 1, next) == 0)

static void meanings(void *arena) {
    { EXTENDED(float); }
    { EXTENDED(double); }
    { INTEGER(int32_t); }
    { INTEGER(unsigned long long); }
    int *word = arena;
    wipe(arena, 16);
    STEP(shmem_set(word, 1, next), 1);
    STEP(CHECK_EQ(shmem_int_fadd(word, 2, next), 1), 3);
    STEP(CHECK_EQ(shmem_cswap(word, 3, 8, next), 3), 8);
    STEP(CHECK_EQ(shmem_finc(word, next), 8), 9);
}

struct shared {
    long tickets, sum_of_tickets, lock, guarded;
    unsigned bits;
};

static void *contend(void *arena) {
    struct shared *all = arena;
    shmem_ctx_t context;
    CHECK_EQ(shmem_ctx_create(0, &context), 0);
    for (int round = 0; round < ROUNDS; round++) {
        long ticket = shmem_atomic_fetch_inc(&all->tickets, 0), seen = 0, old;
        while ((old = shmem_atomic_compare_swap(context, &all->sum_of_tickets, seen, seen + ticket, 0)) != seen) seen = old;
        shmem_atomic_add(context, &all->sum_of_tickets, 1, 0);
        shmem_atomic_xor(&all->bits, 1u << round % 25, 0);
        if (round % 4) continue;
        if (round % 8 || shmem_test_lock(&all->lock)) shmem_set_lock(&all->lock);
        shmem_p(&all->guarded, shmem_g(&all->guarded, size - 1) + 1, size - 1);
        shmem_clear_lock(&all->lock);
    }
    shmem_ctx_destroy(context);
    return NULL;
}

static void contention(void *arena) {
    struct shared *all = arena;
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) CHECK_EQ(pthread_create(&threads[i], NULL, contend, arena), 0);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    shmem_barrier_all();
    long total = size * THREADS * ROUNDS;
    if (rank == 0) CHECK(all->tickets == total && all->sum_of_tickets == total * (total + 1) / 2 && all->bits == 0);
    if (rank == size - 1) CHECK_EQ(all->guarded, total / 4);
    CHECK_EQ(all->lock, 0);
    shmem_barrier_all();
    if (rank == 0) CHECK_EQ(shmem_test_lock(&all->lock), 0);
    shmem_barrier_all();
    CHECK_EQ(shmem_test_lock(&all->lock), 1);
    shmem_barrier_all();
    if (rank == 0) shmem_clear_lock(&all->lock);
}

/* PE 0 makes no call at all while the others update its memory. */
static void busy_target(void *arena) {
    volatile long *count = arena;
    if (rank > 0) CHECK(shmem_atomic_fetch_inc((long *)count, 0) < size - 1);
    while (rank == 0 && *count < size - 1) continue;
}

int main(void) {
    start_pe(SHMEM_THREAD_MULTIPLE);
    on_both_arenas(meanings);
    on_both_arenas(contention);
    on_both_arenas(busy_target);
    shmem_finalize();
}
