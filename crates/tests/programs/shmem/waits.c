// Waiting for variables and testing them.
// ranks: 1 2 5
#include <unistd.h>

#include "pe.h"

#define COMPARE(T, low, high) \
    do { \
        T *word = arena; \
        word[0] = low, word[1] = high; \
        CHECK(shmem_test(word, SHMEM_CMP_EQ, low) && !shmem_test(word, SHMEM_CMP_NE, low)); \
        CHECK(shmem_test(word, SHMEM_CMP_LT, high) && !shmem_test(word, SHMEM_CMP_LT, low)); \
        CHECK(shmem_test(word, SHMEM_CMP_LE, low) && !shmem_test(word + 1, SHMEM_CMP_LE, low)); \
        CHECK(shmem_test(word + 1, SHMEM_CMP_GT, low) && !shmem_test(word + 1, SHMEM_CMP_GT, high)); \
        CHECK(shmem_test(word + 1, SHMEM_CMP_GE, high) && !shmem_test(word, SHMEM_CMP_GE, high)); \
    } while (0)

static void comparisons(void *arena) {
    COMPARE(short, -2, 1);
    COMPARE(unsigned short, 1, 65535);
    COMPARE(int, -2, 1);
    COMPARE(unsigned, 1, -1u);
    COMPARE(long, -(1L << 40), 1);
    COMPARE(size_t, 1, SIZE_MAX);
}

static void sets(void *arena) {
    int *words = arena, values[] = {5, 0, 7, 0}, middle[] = {1, 0, 0, 1}, none[] = {1, 1, 1, 1}, seen = 0;
    size_t indices[4];
    memcpy(words, (int[]){5, 6, 7, 6}, sizeof values);
    CHECK(!shmem_test_all(words, 4, NULL, SHMEM_CMP_GT, 5) && shmem_test_all(words, 4, middle, SHMEM_CMP_GT, 5));
    CHECK(shmem_test_all_vector(words, 4, NULL, SHMEM_CMP_GE, values));
    CHECK_EQ(shmem_test_any_vector(words, 4, middle, SHMEM_CMP_EQ, values), 2);
    CHECK_EQ(shmem_test_any(words, 4, middle, SHMEM_CMP_EQ, 5), SIZE_MAX);
    CHECK(shmem_test_some(words, 4, indices, NULL, SHMEM_CMP_EQ, 6) == 2 && indices[0] == 1 && indices[1] == 3);
    CHECK(shmem_wait_until_some_vector(words, 4, indices, middle, SHMEM_CMP_EQ, values) == 1 && indices[0] == 2);
    for (int i = 0; i < 40; i++) seen |= 1 << shmem_wait_until_any(words, 4, NULL, SHMEM_CMP_GT, 0);
    CHECK_EQ(seen, 15);

    shmem_wait_until_all(words, 4, none, SHMEM_CMP_EQ, 0);
    CHECK(shmem_test_all(words, 4, none, SHMEM_CMP_EQ, 0) && shmem_int_test_all(NULL, 0, NULL, SHMEM_CMP_EQ, 0));
    CHECK_EQ(shmem_wait_until_any(words, 4, none, SHMEM_CMP_EQ, 0), SIZE_MAX);
    CHECK_EQ(shmem_wait_until_some(words, 4, indices, none, SHMEM_CMP_EQ, 0), 0);
}

/* The last PE is late enough for the others to fall asleep, and then only stores. */
static void arrivals(void *arena) {
    long *flags = arena;
    int status[MOST_PES] = {0};
    if (rank == size - 1) usleep(20000);
    for (int pe = 0; pe < size; pe++) shmem_p(flags + rank, 1, pe);
    for (int i = 0; i < size; i++) status[shmem_wait_until_any(flags, size, status, SHMEM_CMP_EQ, 1)] = 1;
    CHECK(shmem_test_all(flags, size, NULL, SHMEM_CMP_EQ, 1));
}

/* Each way to poll must give up the core, or this takes a time slice for each hop. */
static void ring(void *arena) {
    long *token = arena;
    for (long lap = 1; lap <= 200; lap++) {
        if (rank == 0) shmem_atomic_set(token, lap, next);
        if (lap % 4 == 0) shmem_long_wait(token, lap - 1);
        if (lap % 4 == 1) while (!shmem_test(token, SHMEM_CMP_EQ, lap)) continue;
        if (lap % 4 == 2) while (shmem_atomic_fetch(token, rank) != lap) continue;
        if (lap % 4 == 3) while (shmem_g(token, rank) != lap) continue;
        CHECK_EQ(*token, lap);
        if (rank > 0) shmem_p(token, lap, next);
    }
}

/* A flag that has been reset stays so, whichever thread has stored it. */
static void resets(void *arena) {
    volatile short *flag = arena;
    for (int lap = 0; lap < 200; lap++) {
        if (rank == 0) shmem_short_put(arena, &(short){1}, 1, next);
        shmem_wait_until(flag, SHMEM_CMP_EQ, 1);
        *flag = 0;
        if (rank > 0) shmem_short_put(arena, &(short){1}, 1, next);
        shmem_barrier_all();
        CHECK_EQ(*flag, 0);
        shmem_barrier_all();
    }
}

int main(void) {
    start_pe(SHMEM_THREAD_SINGLE);
    on_both_arenas(comparisons);
    on_both_arenas(sets);
    on_both_arenas(arrivals);
    on_both_arenas(ring);
    on_both_arenas(resets);
    shmem_finalize();
}
