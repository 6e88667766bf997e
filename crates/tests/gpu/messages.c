/* Messages of every mode between all kinds of memory. */
#include <pthread.h>

#include "gpu.h"

enum { LONG = 1200000 };
static const int LENGTHS[] = {1, 4001, 40000, 70001, LONG};
static int next, previous;

static void between_kinds(void) {
    for (int pair = 0; pair < KINDS * KINDS; pair++) {
        struct twins out = twins(pair / KINDS, LONG + 8), in = twins(pair % KINDS, LONG + 8);
        for (int i = 0; i < LENGTH(LENGTHS); i++) {
            BOTH(MPI_Sendrecv(T(out) + i, LENGTHS[i], MPI_BYTE, next, 0, T(in) + 3, LONG, MPI_BYTE, previous, 0, WORLD,
                              MPI_STATUS_IGNORE));
            SAME(in);
        }
        drop(out), drop(in);
    }
}

static void modes(enum kind kind, int len) {
    struct twins out = twins(kind, len), in = twins(kind, len);
    MPI_Request requests[2];
    MPI_Message message;

    BOTH(MPI_Issend(T(out), len, MPI_BYTE, next, 0, WORLD, requests);
         MPI_Mprobe(previous, 0, WORLD, &message, MPI_STATUS_IGNORE);
         MPI_Mrecv(T(in), len, MPI_BYTE, &message, MPI_STATUS_IGNORE); MPI_Wait(requests, MPI_STATUS_IGNORE));
    SAME(in);

    refill(out);
    BOTH(MPI_Bsend(T(out), len, MPI_BYTE, next, 0, WORLD));
    refill(out);
    BOTH(MPI_Recv(T(in), len, MPI_BYTE, previous, 0, WORLD, MPI_STATUS_IGNORE));
    SAME(in);

    BOTH(MPI_Sendrecv_replace(T(out), len, MPI_BYTE, next, 0, previous, 0, WORLD, MPI_STATUS_IGNORE));
    SAME(out);

    MPI_Request persistent[2][2];
    BOTH(MPI_Send_init(T(out), len, MPI_BYTE, next, 0, WORLD, &persistent[twin_][0]);
         MPI_Recv_init(T(in), len, MPI_BYTE, previous, 0, WORLD, &persistent[twin_][1]));
    for (int round = 0; round < 2; round++) {
        refill(out);
        BOTH(MPI_Startall(2, persistent[twin_]); MPI_Waitall(2, persistent[twin_], MPI_STATUSES_IGNORE));
        SAME(in);
    }
    BOTH(MPI_Request_free(&persistent[twin_][0]); MPI_Request_free(&persistent[twin_][1]));

    refill(out);
    BOTH(MPI_Isend(T(out), len, MPI_BYTE, next, 0, WORLD, requests);
         CHECK_ERROR(MPI_Recv(T(in), len / 2, MPI_BYTE, previous, 0, WORLD, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
         MPI_Wait(requests, MPI_STATUS_IGNORE));
    SAME(in);
    drop(out), drop(in);
}

static void partitioned(MPI_Datatype type, int count) {
    struct twins out = twins(DEVICE, LONG), in = twins(DEVICE, LONG);
    MPI_Request requests[2];
    BOTH(MPI_Psend_init(T(out), 4, count, type, next, 0, WORLD, MPI_INFO_NULL, &requests[0]);
         MPI_Precv_init(T(in), 2, 2 * count, type, previous, 0, WORLD, MPI_INFO_NULL, &requests[1]);
         MPI_Startall(2, requests); for (int part = 4; part--;) MPI_Pready(part, requests[0]);
         MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); MPI_Request_free(&requests[0]); MPI_Request_free(&requests[1]));
    SAME(in);
    drop(out), drop(in);
}

/* Many at once, into memory that is also being unpacked to. */
static void burst(enum kind kind) {
    enum { COUNT = 12, LEN = 99000 };
    struct twins out = twins(kind, COUNT * LEN), in = twins(DEVICE, COUNT * LEN);
    MPI_Request requests[2 * COUNT];
    MPI_Datatype types[] = {MPI_BYTE, gapped(80, 128, MPI_DOUBLE)};
    BOTH(for (int i = 0; i < COUNT; i++) {
        MPI_Isend(T(out) + i * LEN, i % 3 ? 81920 : 1, types[!(i % 3)], next, i, WORLD, &requests[i]);
        MPI_Irecv(T(in) + i * LEN, i % 2 ? LEN : 1, types[!(i % 2)], previous, i, WORLD, &requests[COUNT + i]);
    } MPI_Waitall(2 * COUNT, requests, MPI_STATUSES_IGNORE));
    SAME(in);
    drop(out), drop(in);
}

struct job { struct twins pair[2]; MPI_Comm comm; };

/* A thread with no context of its own is left with none. */
static void *without_context(void *argument) {
    struct twins *pair = ((struct job *)argument)->pair;
    MPI_Comm comm = ((struct job *)argument)->comm;
    for (int i = 0; i < LENGTH(LENGTHS); i++)
        BOTH(MPI_Sendrecv(T(pair[0]), LENGTHS[i], MPI_BYTE, next, 0, T(pair[1]), LONG, MPI_BYTE, previous, 0, comm,
                          MPI_STATUS_IGNORE));
    void *current;
    CU(cuCtxGetCurrent, AT(&current));
    CHECK(!current);
    return NULL;
}

/* Each thread sends from one device and receives on another, if there are two. */
static void threads(void) {
    struct job jobs[2];
    pthread_t ids[2];
    for (int i = 0; i < 2; i++) MPI_Comm_dup(WORLD, &jobs[i].comm);
    for (int i = 0; i < 4; i++) use_device(i + i / 2), jobs[i / 2].pair[i % 2] = twins(DEVICE, LONG);
    for (int i = 0; i < 2; i++) pthread_create(&ids[i], NULL, without_context, &jobs[i]);
    for (int i = 0; i < 2; i++) pthread_join(ids[i], NULL);
    for (int i = 0; i < 4; i++) {
        use_device(i + i / 2);
        SAME(jobs[i / 2].pair[i % 2]);
        drop(jobs[i / 2].pair[i % 2]);
    }
}

int main(void) {
    start_gpu();
    return_errors();
    next = (rank + 1) % size, previous = (rank + size - 1) % size;
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    between_kinds();
    for (int i = 1; i < LENGTH(LENGTHS); i++) modes(DEVICE, LENGTHS[i]), modes(POOL, LENGTHS[i]);
    partitioned(MPI_INT, 100), partitioned(MPI_INT, LONG / 16), partitioned(gapped(100, 4, MPI_DOUBLE), 30);
    burst(DEVICE), burst(MANAGED);
    threads();
    MPI_Finalize();
}
