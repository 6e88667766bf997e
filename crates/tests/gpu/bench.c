/* Times two ranks on real GPUs. Each figure is a median of rank 0's times, and each line has a plain copy too. */
#include "gpu.h"

enum { MOST = 64 << 20, ROUNDS = 31, WINDOW = 16 };
static char *out, *in, *host, *pooled;
static MPI_Datatype type;
static int count;
static size_t len;

static void copy(void) {
    if (rank) return;
    CU(cuMemcpyDtoDAsync_v2, AT(in), AT(out), len, 0);
    CU(cuStreamSynchronize, 0);
}

static void copies(void) {
    for (int i = 1; !rank && i < WINDOW; i++) CU(cuMemcpyDtoDAsync_v2, AT(in), AT(out), len, 0);
    copy();
}

/* It ends when the sender knows that the data has arrived. */
static void stream(char *from, char *to, int messages) {
    MPI_Request requests[WINDOW];
    for (int i = 0; i < messages; i++) {
        if (rank) MPI_Irecv(to, count, type, 0, 0, WORLD, &requests[i]);
        else MPI_Isend(from, count, type, 1, 0, WORLD, &requests[i]);
    }
    MPI_Waitall(messages, requests, MPI_STATUSES_IGNORE);
    MPI_Bcast(host, 1, MPI_BYTE, 1, WORLD);
}

static void one_message(void) { stream(out, in, 1); }
static void many_messages(void) { stream(out, in, WINDOW); }
static void from_pool(void) { stream(pooled, in, 1); }
static void to_host(void) { stream(out, host, 1); }
static void from_host(void) { stream(host, in, 1); }
static void allreduce(void) { MPI_Allreduce(out, in, len / 4, MPI_FLOAT, MPI_SUM, WORLD); }
static void bcast(void) { MPI_Bcast(in, len, MPI_BYTE, 0, WORLD); }
static void reduce_local(void) { if (!rank) MPI_Reduce_local(out, in, len / 4, MPI_FLOAT, MPI_MAX); }
static void pack(void) { if (!rank) MPI_Pack(out, count, type, in, len, &(int){0}, WORLD); }

static void ping_pong(void) {
    for (int turn = 0; turn < 2; turn++) {
        if (rank == turn) MPI_Send(out, count, type, !rank, 0, WORLD);
        else MPI_Recv(in, count, type, !rank, 0, WORLD, MPI_STATUS_IGNORE);
    }
}

static int ascending(const void *a, const void *b) {
    return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

static void measure(void (*action)(void), int transfers) {
    double times[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Barrier(WORLD);
        double start = MPI_Wtime();
        action();
        times[round] = (MPI_Wtime() - start) / transfers;
    }
    qsort(times, ROUNDS, sizeof *times, ascending);
    if (!rank) printf(" %9.1f", times[ROUNDS / 2] * 1e6);
}

int main(void) {
    start_gpu();
    CHECK_EQ(size, 2);
    out = twins(DEVICE, 2 * MOST).at[1], in = twins(DEVICE, 2 * MOST).at[1];
    host = twins(HOST, MOST).at[1], pooled = twins(POOL, MOST).at[1];
    if (!rank) puts("microseconds\n    bytes      copy   message    copies  messages ping-pong"
                    " from pool   to host from host     bcast allreduce    reduce");
    size_t lens[] = {8, 4 << 10, 64 << 10, 128 << 10, 256 << 10, 1 << 20, 4 << 20, 16 << 20, MOST};
    for (int i = 0; i < LENGTH(lens); i++) {
        count = len = lens[i], type = MPI_BYTE;
        if (!rank) printf("%9zu", len);
        measure(copy, 1), measure(one_message, 1), measure(copies, WINDOW), measure(many_messages, WINDOW);
        measure(ping_pong, 2), measure(from_pool, 1), measure(to_host, 1), measure(from_host, 1);
        measure(bcast, 1), measure(allreduce, 1), measure(reduce_local, 1);
        if (!rank) puts("");
    }
    if (!rank) puts("    bytes     block      copy      pack   message");
    for (len = 4 << 10; len <= MOST; len *= 128) {
        for (int block = 8; block <= 2048; block *= 16) {
            MPI_Type_vector(len / block, block, 2 * block, MPI_BYTE, &type);
            count = 1, type = committed(type);
            if (!rank) printf("%9zu %9d", len, block);
            measure(copy, 1), measure(pack, 1), measure(one_message, 1);
            if (!rank) puts("");
        }
    }
    MPI_Finalize();
}
