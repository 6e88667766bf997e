// Locks exclude and are fair, and operations complete exactly once whether their target polls or computes.
// ranks: 2 4
// env: VOLLEY_DIRECT_WINDOWS=false
// env: MIXED=1
// env: VOLLEY_SINGLE_COPY=false
// env: VOLLEY_YIELD_WHEN_IDLE=false VOLLEY_SPIN_MICROS=0
#include "window.h"

enum { ROUNDS = 120, LONG = 1 << 18 };
enum { FLAG, COUNTER, DATA };
#define AT(target, index) target, w.start[target] + (index) * sizeof(int)

static const int one = 1;

static int fetch(Window w, int target, int index) {
    int value;
    MPI_Fetch_and_op(NULL, &value, MPI_INT, AT(target, index), MPI_NO_OP, w.win);
    MPI_Win_flush(target, w.win);
    return value;
}

/* Rank 0 makes no MPI call until every other rank has finished an epoch on it. */
static void target_computes(Window w) {
    static int out[LONG], in[LONG];
    if (rank == 0) {
        while (__atomic_load_n((int *)w.memory + FLAG, __ATOMIC_ACQUIRE) < size - 1) continue;
        return;
    }
    for (int i = 0; i < LONG; i++) out[i] = rank + i;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, w.win);
    MPI_Put(out, LONG, MPI_INT, AT(0, DATA), LONG, MPI_INT, w.win);
    MPI_Win_flush(0, w.win);
    MPI_Get(in, LONG, MPI_INT, AT(0, DATA), LONG, MPI_INT, w.win);
    MPI_Accumulate(&one, 1, MPI_INT, AT(0, FLAG), 1, MPI_INT, MPI_SUM, w.win);
    MPI_Win_unlock(0, w.win);
    CHECK(!memcmp(in, out, sizeof in));
}

/* Each rank is now polling, now away for about as long as an origin is willing to wait. */
static void target_comes_and_goes(Window w) {
    int next = (rank + 1) % size, before;
    MPI_Win_lock_all(0, w.win);
    for (int round = 0; round < 5 * ROUNDS; round++) {
        MPI_Fetch_and_op(&one, &before, MPI_INT, AT(next, COUNTER), MPI_SUM, w.win);
        MPI_Win_flush(next, w.win);
        CHECK_EQ(before, round);
        for (volatile int spin = rand() % 2 * (rand() % 20000); spin > 0; spin--) continue;
    }
    MPI_Win_unlock_all(w.win);
}

/* An increment is two puts, between which nobody else may look. */
static void locks_exclude(Window w) {
    for (int round = 0; round < ROUNDS; round++) {
        int target = round % size, pair[2];
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, w.win);
        int value = fetch(w, target, COUNTER) + 1;
        MPI_Put(&value, 1, MPI_INT, AT(target, COUNTER), 1, MPI_INT, w.win);
        MPI_Win_flush(target, w.win);
        MPI_Put(&value, 1, MPI_INT, AT(target, DATA), 1, MPI_INT, w.win);
        MPI_Win_unlock(target, w.win);
        MPI_Win_lock_all(0, w.win);
        MPI_Get(pair, 2, MPI_INT, AT(target, COUNTER), 2, MPI_INT, w.win);
        MPI_Win_unlock_all(w.win);
        CHECK(pair[0] == pair[1] && pair[0] >= value);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQ(((int *)w.memory)[COUNTER], ROUNDS);
}

/* The readers go on for ever unless the writer gets its turn. */
static void writer_is_served(Window w) {
    for (int seen = 0; !seen;) {
        MPI_Win_lock(rank == size - 1 ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, 0, 0, w.win);
        if (rank == size - 1) MPI_Accumulate(&one, 1, MPI_INT, AT(0, FLAG), 1, MPI_INT, MPI_SUM, w.win);
        seen = fetch(w, 0, FLAG) == ROUNDS;
        MPI_Win_unlock(0, w.win);
    }
}

/* Rank 0 computes, and the others keep its service thread busy, while the last rank maps memory that is new to it. */
static void busy_target_lends_memory(void) {
    Window w = open_window(DYNAMIC_HEAP, 2 * sizeof(int));
    MPI_Aint address = 0;
    int *fresh = NULL;
    if (rank == 0) {
        MPI_Alloc_mem(256 << 20, MPI_INFO_NULL, &fresh), MPI_Win_attach(w.win, fresh, sizeof(int));
        MPI_Get_address(fresh, &address);
    }
    MPI_Bcast(&address, 1, MPI_AINT, 0, MPI_COMM_WORLD);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, w.win);
    if (rank == 0) {
        while (!__atomic_load_n((int *)w.memory + FLAG, __ATOMIC_ACQUIRE)) continue;
    } else if (rank == size - 1) {
        for (int round = 0; round < ROUNDS; round++) fetch(w, 0, FLAG);
        MPI_Put(&one, 1, MPI_INT, 0, address, 1, MPI_INT, w.win);
        MPI_Win_flush(0, w.win);
        MPI_Accumulate(&one, 1, MPI_INT, AT(0, FLAG), 1, MPI_INT, MPI_SUM, w.win);
    } else {
        while (!fetch(w, 0, FLAG)) continue;
    }
    MPI_Win_unlock_all(w.win);
    close_window(w);
    if (rank == 0) CHECK(*fresh == 1), MPI_Free_mem(fresh);
}

int main(void) {
    start();
    void (*tests[])(Window) = {target_computes, target_comes_and_goes, locks_exclude, writer_is_served};
    for (int kind = 0; kind < KINDS; kind++)
        for (int test = 0; test < 4; test++) {
            Window w = open_window(kind, (DATA + LONG) * sizeof(int));
            tests[test](w);
            close_window(w);
        }
    busy_target_lends_memory();
    return MPI_Finalize();
}
