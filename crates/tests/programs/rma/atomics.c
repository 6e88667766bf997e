// Updates of every size and route, from all ranks and threads, are atomic with each other.
// ranks: 2 3
// env: VOLLEY_DIRECT_WINDOWS=false
// env: MIXED=1
// env: VOLLEY_SINGLE_COPY=false
// env: VOLLEY_YIELD_WHEN_IDLE=false VOLLEY_SPIN_MICROS=0
#include "window.h"

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

enum { THREADS = 2, ROUNDS = 300, WIDE = 700 };

typedef struct {
    int64_t row[WIDE];
    long double wide;
    double real;
    struct { double value; int index; } best;
    int32_t swapped;
    uint8_t narrow, misaligned[sizeof(int32_t)];
} Cells;

static Window w;
#define AT(field) 0, w.start[0] + offsetof(Cells, field)

static void *contend(void *thread) {
    Cells one = {.wide = 1, .real = 0.5, .swapped = 1, .narrow = 1}, old;
    MPI_Request request;
    for (int i = 0; i < WIDE; i++) one.row[i] = 1;
    for (int64_t round = 0, last = -1; round < ROUNDS; round++, last = old.row[0]) {
        one.best.value = round, one.best.index = rank * THREADS + (intptr_t)thread;
        MPI_Raccumulate(one.row, WIDE, MPI_INT64_T, AT(row), WIDE, MPI_INT64_T, MPI_SUM, w.win, &request);
        MPI_Fetch_and_op(one.row, old.row, MPI_INT64_T, AT(row[WIDE / 2]), MPI_SUM, w.win);
        MPI_Accumulate(&one.wide, 1, MPI_LONG_DOUBLE, AT(wide), 1, MPI_LONG_DOUBLE, MPI_SUM, w.win);
        MPI_Accumulate(&one.real, 1, MPI_DOUBLE, AT(real), 1, MPI_DOUBLE, MPI_SUM, w.win);
        MPI_Accumulate(&one.best, 1, MPI_DOUBLE_INT, AT(best), 1, MPI_DOUBLE_INT, MPI_MAXLOC, w.win);
        MPI_Accumulate(&one.narrow, 1, MPI_UINT8_T, AT(narrow), 1, MPI_UINT8_T, MPI_SUM, w.win);
        MPI_Accumulate(&one.swapped, 1, MPI_INT32_T, AT(misaligned), 1, MPI_INT32_T, MPI_SUM, w.win);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Fetch_and_op(NULL, &old.swapped, MPI_INT32_T, AT(swapped), MPI_NO_OP, w.win);
        MPI_Win_flush_local(0, w.win);
        CHECK(old.row[0] > last);
        for (int32_t guess = -1, next; guess != old.swapped;) {
            guess = old.swapped, next = guess + 1;
            MPI_Compare_and_swap(&next, &guess, &old.swapped, MPI_INT32_T, AT(swapped), w.win);
            MPI_Win_flush(0, w.win);
        }
    }
    return NULL;
}

/* The result may replace the operand. Too long for an errand, or misaligned, it takes no atomic instruction. */
static void fetch_in_place(int kind, int count, int shift) {
    Window own = open_window(kind, count * sizeof(long) + shift);
    int next = (rank + 1) % size;
    long *values = malloc(count * sizeof(long));
    MPI_Aint at = own.start[next] + shift;
    MPI_Win_lock_all(0, own.win);
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < count; i++) values[i] = i + 1;
        if (count == 1) MPI_Fetch_and_op(values, values, MPI_LONG, next, at, MPI_SUM, own.win);
        else MPI_Get_accumulate(values, count, MPI_LONG, values, count, MPI_LONG, next, at, count, MPI_LONG, MPI_SUM, own.win);
        MPI_Win_flush(next, own.win);
        for (int i = 0; i < count; i++) CHECK_EQ(values[i], round * (i + 1));
    }
    MPI_Win_unlock_all(own.win);
    free(values), close_window(own);
}

int main(void) {
    start_threads(MPI_THREAD_MULTIPLE);
    int total = size * THREADS * ROUNDS;
    for (int kind = 0; kind < KINDS; kind++) {
        pthread_t threads[THREADS];
        w = open_window(kind, sizeof(Cells));
        MPI_Win_lock_all(0, w.win);
        for (intptr_t t = 0; t < THREADS; t++) pthread_create(&threads[t], NULL, contend, (void *)t);
        for (int t = 0; t < THREADS; t++) pthread_join(threads[t], NULL);
        MPI_Win_unlock_all(w.win);
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0) {
            Cells *cells = (Cells *)w.memory;
            int32_t misaligned;
            memcpy(&misaligned, cells->misaligned, sizeof misaligned);
            for (int i = 0; i < WIDE; i++) CHECK_EQ(cells->row[i], i == WIDE / 2 ? 2 * total : total);
            CHECK(cells->wide == total && cells->real == total / 2.0);
            CHECK(cells->best.value == ROUNDS - 1 && cells->best.index == 0);
            CHECK_EQ(cells->swapped, total);
            CHECK_EQ(cells->narrow, total % 256);
            CHECK_EQ(misaligned, total);
        }
        close_window(w);
        fetch_in_place(kind, 1, 0), fetch_in_place(kind, 1, 1), fetch_in_place(kind, 5000, 0);
    }
    return MPI_Finalize();
}
