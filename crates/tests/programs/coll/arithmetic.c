/* Floating-point sums have the same bits on every rank, however the ranks are delayed. Integers wrap, and unsigned
 * ones compare as such, at every position. */
// ranks: 2 5
#include "check.h"

#include <stdint.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
enum { MOST = 150001 };

static void sums_repeat(int count) {
    static float terms[MOST], first[MOST], sums[MOST];
    for (int i = 0; i < count; i++) terms[i] = (rand() - RAND_MAX / 2) / (float)(1 + (rand() >> rand() % 30));
    MPI_Allreduce(terms, first, count, MPI_FLOAT, MPI_SUM, WORLD);
    MPI_Bcast(first, count, MPI_FLOAT, 0, WORLD);
    for (int late = 0; late < size; late++) {
        if (rank == late) usleep(2000);
        MPI_Allreduce(terms, sums, count, MPI_FLOAT, MPI_SUM, WORLD);
        CHECK(!memcmp(sums, first, count * sizeof *sums));
    }
}

/* Each rank's term has the highest bit at some positions. */
#define INTEGERS(Type, unsigned_type, signed_type) \
    do { \
        static Type terms[MOST], sums[MOST], products[MOST], highest[MOST]; \
        for (int i = 0; i < count; i++) terms[i] = term(rank, i); \
        MPI_Allreduce(terms, sums, count, signed_type, MPI_SUM, WORLD); \
        MPI_Allreduce(terms, products, count, signed_type, MPI_PROD, WORLD); \
        MPI_Allreduce(terms, highest, count, unsigned_type, MPI_MAX, WORLD); \
        for (int i = 0; i < count; i++) { \
            Type sum = 0, product = 1, most = 0; \
            for (int other = 0; other < size; other++) { \
                Type next = term(other, i); \
                sum += next, product *= (uint64_t)next, most = next > most ? next : most; \
            } \
            CHECK(sums[i] == sum && products[i] == product && highest[i] == most); \
        } \
    } while (0)

static uint64_t term(int owner, int i) { return (owner + 3 * i + 1) * 0x9E3779B97F4A7C15; }

int main(void) {
    start();
    srand(rank + 1);
    const int counts[] = {1, 67, 3001, MOST};
    for (int step = 0; step < 4; step++) {
        int count = counts[step];
        sums_repeat(count);
        INTEGERS(uint8_t, MPI_UINT8_T, MPI_INT8_T);
        INTEGERS(uint16_t, MPI_UINT16_T, MPI_INT16_T);
        INTEGERS(uint32_t, MPI_UINT32_T, MPI_INT32_T);
        INTEGERS(uint64_t, MPI_UINT64_T, MPI_INT64_T);
    }
    return MPI_Finalize();
}
