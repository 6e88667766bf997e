/*
 * Times OpenSHMEM between two PEs, using only calls of version 1.4. Prints a name and nanoseconds for each case.
 * The `bare` cases do the same with the processor's own instructions, on the pointer from shmem_ptr.
 */
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { LONGEST = 1 << 20, WORDS = 512, TRIALS = 7 };
static const double TRIAL_NS = 2e6;

static int me;
static long *heap, *results, *work, *syncs, global[WORDS], turn;
static char *own;
static volatile long sink;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

/* A case repeats its statement. One that is `alone` runs on PE 0, while PE 1 waits in a barrier. */
#define CASE(name, alone, statement) \
    __attribute__((noinline)) static void name(long *data, size_t bytes, long rounds, int peer) { \
        long sum = 0, *bare = shmem_ptr(data, peer); \
        (void)bytes, (void)bare; \
        if (alone && me != 0) return; \
        for (long i = 0; i < rounds; i++) { statement; } \
        shmem_quiet(); \
        sink = sum; \
    }

CASE(bare_store, 1, ((volatile long *)bare)[i % WORDS] = i)
CASE(p, 1, shmem_long_p(data + i % WORDS, i, peer))
CASE(put_word, 1, long word = i; shmem_long_put(data + i % WORDS, &word, 1, peer))
CASE(bare_add, 1, sum += __atomic_fetch_add(bare, 1, __ATOMIC_SEQ_CST))
CASE(put, 1, shmem_putmem(data, own, bytes, peer))
CASE(put_quiet, 1, shmem_putmem(data, own, bytes, peer); shmem_quiet())
CASE(g, 1, sum += shmem_long_g(data + i % WORDS, peer))
CASE(get, 1, shmem_getmem(own, data, bytes, peer))
CASE(fetch_add, 1, sum += shmem_long_atomic_fetch_add(data, 1, peer))
CASE(add, 1, shmem_long_atomic_add(data, 1, peer))
CASE(compare_swap, 1, sum += shmem_long_atomic_compare_swap(data, i, i + 1, peer))
CASE(barrier, 0, shmem_barrier_all())
/* Successive reductions must not share their work arrays. */
CASE(reduce, 0, int other = turn++ % 2; shmem_long_sum_to_all(results, data, bytes / 8, 0, 0, 2,
                                                              work + other * LONGEST / 8, syncs + other * 64))
CASE(ping_pong, 0, turn++; if (me == 0) shmem_long_p(data, turn, peer); shmem_long_wait_until(data, SHMEM_CMP_EQ, turn);
     if (me == 1) shmem_long_p(data, turn, peer))

static int ascending(const void *a, const void *b) { return *(const double *)a < *(const double *)b ? -1 : 1; }

/* Doubles the rounds until a trial is long enough, then prints the median trial. */
static void measure(const char *name, void (*run)(long *, size_t, long, int), long *data, size_t bytes) {
    double times[TRIALS];
    long rounds = 1;
    for (int trial = 0; trial < TRIALS;) {
        shmem_barrier_all();
        double start = now();
        run(data, bytes, rounds, 1 - me);
        double time = now() - start;
        shmem_barrier_all();
        *results = time;
        shmem_barrier_all();
        if (trial == 0 && shmem_long_g(results, 0) < TRIAL_NS) rounds *= 2;
        else times[trial++] = time / rounds;
    }
    qsort(times, TRIALS, sizeof *times, ascending);
    if (me == 0) printf("%s%s:%zu %.2f\n", name, data == global ? "_global" : "", bytes, times[TRIALS / 2]), fflush(stdout);
}

#define MEASURE(name, data, bytes) measure(#name, name, data, bytes)

int main(void) {
    shmem_init();
    me = shmem_my_pe();
    if (shmem_n_pes() != 2) return fputs("run this on 2 PEs\n", stderr), 1;
    heap = shmem_calloc(LONGEST, 1), results = shmem_calloc(LONGEST, 1), work = shmem_calloc(LONGEST, 2);
    syncs = shmem_malloc(128 * sizeof *syncs), own = memset(aligned_alloc(64, LONGEST), 1, LONGEST);
    for (int i = 0; i < 128; i++) syncs[i] = SHMEM_SYNC_VALUE;

    if (shmem_ptr(heap, 1 - me)) MEASURE(bare_store, heap, 8), MEASURE(bare_add, heap, 8);
    MEASURE(p, heap, 8), MEASURE(put_word, heap, 8), MEASURE(put_quiet, heap, 8), MEASURE(g, heap, 8);
    size_t sizes[] = {8, 1 << 10, 64 << 10, LONGEST};
    for (int i = 0; i < 4; i++) MEASURE(put, heap, sizes[i]), MEASURE(get, heap, sizes[i]), MEASURE(reduce, heap, sizes[i]);
    MEASURE(fetch_add, heap, 8), MEASURE(add, heap, 8), MEASURE(compare_swap, heap, 8);
    MEASURE(barrier, heap, 0);
    *heap = 0, MEASURE(ping_pong, heap, 8);
    MEASURE(put_quiet, global, 8), MEASURE(g, global, 8), MEASURE(fetch_add, global, 8);
    shmem_finalize();
}
