// Access outside a window or an epoch gives its error class and writes nothing.
// ranks: 2 1
// env: VOLLEY_DIRECT_WINDOWS=false
// env: VOLLEY_SINGLE_COPY=false
// fails range: the access reaches bytes 60 to 67, but rank 0's window has 64
// fails epoch: no epoch is open for access to rank 0
#include "window.h"

#include <stdint.h>

enum { BYTES = 64 };
static const int ones[BYTES] = {-1, -1, -1, -1};
static int room[BYTES];

/* A dynamic window's target may be the one to notice, and then the flush tells. */
#define FLUSHED(call) ((code = (call)) ? code : MPI_Win_flush(next, w.win))

static void outside_window(Window w, int next) {
    int code;
    MPI_Aint first = w.start[next];
    MPI_Datatype spread, backwards;
    MPI_Type_vector(2, 1, BYTES / sizeof(int), MPI_INT, &spread), MPI_Type_commit(&spread);
    MPI_Type_vector(2, 1, -1, MPI_INT, &backwards), MPI_Type_commit(&backwards);
    MPI_Win_lock_all(0, w.win);
    MPI_Aint wrong[] = {first - 1, first + BYTES - 7, first + BYTES, INTPTR_MAX, INTPTR_MAX - 4, INTPTR_MIN};
    for (int i = 0; i < 6; i++) {
        CHECK_ERROR(FLUSHED(MPI_Put(ones, 2, MPI_INT, next, wrong[i], 2, MPI_INT, w.win)), MPI_ERR_RMA_RANGE);
        CHECK_ERROR(FLUSHED(MPI_Get(room, 2, MPI_INT, next, wrong[i], 2, MPI_INT, w.win)), MPI_ERR_RMA_RANGE);
        CHECK_ERROR(FLUSHED(MPI_Fetch_and_op(ones, room, MPI_INT64_T, next, wrong[i], MPI_SUM, w.win)), MPI_ERR_RMA_RANGE);
        CHECK_ERROR(FLUSHED(MPI_Compare_and_swap(ones, room, room + 2, MPI_INT64_T, next, wrong[i], w.win)), MPI_ERR_RMA_RANGE);
    }
    CHECK_ERROR(FLUSHED(MPI_Put(ones, 2, MPI_INT, next, first, 1, spread, w.win)), MPI_ERR_RMA_RANGE);
    CHECK_ERROR(FLUSHED(MPI_Accumulate(ones, 2, MPI_INT, next, first, 1, backwards, MPI_SUM, w.win)), MPI_ERR_RMA_RANGE);
    MPI_Request request;
    code = MPI_Rput(ones, BYTES, MPI_INT, next, first, BYTES, MPI_INT, w.win, &request);
    CHECK_ERROR(code ? code : MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_RMA_RANGE);
    CHECK_EQ(FLUSHED(MPI_Get(room, BYTES, MPI_BYTE, next, first, BYTES, MPI_BYTE, w.win)), MPI_SUCCESS);

    CHECK_ERROR(MPI_Put(ones, 1, MPI_INT, size, first, 1, MPI_INT, w.win), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Put(ones, 2, MPI_INT, next, first, 1, MPI_INT, w.win), MPI_ERR_TRUNCATE);
    CHECK_ERROR(MPI_Get(room, 1, MPI_INT, next, first, 2, MPI_INT, w.win), MPI_ERR_TRUNCATE);
    CHECK_ERROR(MPI_Put(ones, 1, MPI_INT, next, first, -1, MPI_INT, w.win), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Accumulate(ones, 1, MPI_INT, next, first, 1, MPI_FLOAT, MPI_SUM, w.win), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Accumulate(ones, 1, MPI_FLOAT, next, first, 1, MPI_FLOAT, MPI_BOR, w.win), MPI_ERR_OP);
    CHECK_ERROR(MPI_Accumulate(ones, 1, MPI_INT, next, first, 1, MPI_INT, MPI_NO_OP, w.win), MPI_ERR_OP);
    CHECK_ERROR(MPI_Compare_and_swap(ones, room, room + 2, MPI_FLOAT, next, first, w.win), MPI_ERR_TYPE);
    CHECK_EQ(MPI_Win_unlock_all(w.win), MPI_SUCCESS);
    MPI_Type_free(&spread), MPI_Type_free(&backwards);
}

static void outside_epoch(Window w, int next) {
    int flag;
#define PUT(target) MPI_Put(ones, 1, MPI_INT, target, w.start[target], 1, MPI_INT, w.win)
#define REFUSED(call) CHECK_ERROR(call, MPI_ERR_RMA_SYNC)
    REFUSED(PUT(next));
    REFUSED(MPI_Win_flush(next, w.win));
    REFUSED(MPI_Win_flush_local_all(w.win));
    REFUSED(MPI_Win_unlock(next, w.win));
    REFUSED(MPI_Win_unlock_all(w.win));
    REFUSED(MPI_Win_complete(w.win));
    REFUSED(MPI_Win_wait(w.win));
    REFUSED(MPI_Win_test(w.win, &flag));
    CHECK_ERROR(MPI_Win_fence(1 << 30, w.win), MPI_ERR_ASSERT);
    CHECK_ERROR(MPI_Win_lock(-7, next, 0, w.win), MPI_ERR_LOCKTYPE);

    MPI_Win_fence(0, w.win);
    REFUSED(MPI_Win_flush(next, w.win));
    MPI_Win_fence(MPI_MODE_NOSUCCEED, w.win);
    REFUSED(PUT(next));

    MPI_Win_lock(MPI_LOCK_SHARED, next, 0, w.win);
    if (next != rank) REFUSED(PUT(rank));
    REFUSED(MPI_Win_lock(MPI_LOCK_SHARED, next, 0, w.win));
    REFUSED(MPI_Win_lock_all(0, w.win));
    REFUSED(MPI_Win_start(MPI_GROUP_EMPTY, 0, w.win));
    REFUSED(MPI_Win_fence(0, w.win));
    REFUSED(MPI_Win_free(&w.win));
    MPI_Win_unlock(next, w.win);
    REFUSED(PUT(next));

    MPI_Win_post(MPI_GROUP_EMPTY, 0, w.win), MPI_Win_start(MPI_GROUP_EMPTY, 0, w.win);
    REFUSED(PUT(next));
    REFUSED(MPI_Win_post(MPI_GROUP_EMPTY, 0, w.win));
    REFUSED(MPI_Win_lock(MPI_LOCK_SHARED, next, 0, w.win));
    MPI_Win_complete(w.win);
    REFUSED(MPI_Win_free(&w.win));
    MPI_Win_wait(w.win);
}

static void bad_windows(void) {
    MPI_Win win;
    void *base;
    CHECK_ERROR(MPI_Win_create(room, rank ? 4 : -1, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win), MPI_ERR_SIZE);
    CHECK_ERROR(MPI_Win_create(room, 4, rank, MPI_INFO_NULL, MPI_COMM_WORLD, &win), MPI_ERR_DISP);
    CHECK_ERROR(MPI_Win_allocate_shared(rank - 1, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win), MPI_ERR_SIZE);
    MPI_Aint too_much = rank == size - 1 ? (MPI_Aint)1 << 60 : 8;
    CHECK_ERROR(MPI_Win_allocate(too_much, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win), MPI_ERR_NO_MEM);
    CHECK_ERROR(MPI_Win_allocate_shared(too_much, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win), MPI_ERR_NO_MEM);
    if (!world_shares_memory())
        CHECK_ERROR(MPI_Win_allocate_shared(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win), MPI_ERR_RMA_SHARED);
    CHECK_ERROR(MPI_Alloc_mem(INTPTR_MAX, MPI_INFO_NULL, &base), MPI_ERR_NO_MEM);
    CHECK_ERROR(MPI_Free_mem(room), MPI_ERR_BASE);
    MPI_Alloc_mem(8, MPI_INFO_NULL, &base), MPI_Free_mem(base);
    CHECK_ERROR(MPI_Free_mem(base), MPI_ERR_BASE);
}

int main(int argc, char **argv) {
    start();
    if (argc > 1) {
        Window w = open_window(HEAP, BYTES);
        if (!strcmp(argv[1], "range")) MPI_Win_fence(0, w.win);
        MPI_Put(ones, 2, MPI_INT, 0, BYTES - 4, 2, MPI_INT, w.win);
        return MPI_Finalize();
    }
    return_errors();
    bad_windows();
    for (int kind = 0; kind < KINDS; kind++) {
        Window w = open_window(kind, BYTES);
        MPI_Win_set_errhandler(w.win, MPI_ERRORS_RETURN);
        outside_epoch(w, (rank + 1) % size);
        outside_window(w, (rank + 1) % size);
        CHECK_ERROR(MPI_Win_attach(w.win, w.memory + 1, 1), kind < DYNAMIC_HEAP ? MPI_ERR_RMA_FLAVOR : MPI_ERR_RMA_ATTACH);
        CHECK_ERROR(MPI_Win_detach(w.win, w.memory + 1), kind < DYNAMIC_HEAP ? MPI_ERR_RMA_FLAVOR : MPI_ERR_RMA_ATTACH);
        MPI_Barrier(MPI_COMM_WORLD);
        for (int i = 0; i < BYTES; i++) CHECK(w.memory[i] == 0 && room[i] == 0);
        close_window(w);
    }
    return MPI_Finalize();
}
