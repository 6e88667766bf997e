/* Bad arguments get their classes, and ranks that disagree are told what the other side did. */
// ranks: 2
// fails kind: called MPI_
// fails root: the ranks disagree on the root
// fails size: rank 0 has 8 bytes, and this rank expects 4
// fails op: MPI_MAX
#include "check.h"

static void disagree(const char *what) {
    int data[2] = {0};
    if (!strcmp(what, "kind") && rank == 0) MPI_Barrier(MPI_COMM_WORLD);
    if (!strcmp(what, "kind")) MPI_Allreduce(MPI_IN_PLACE, data, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (!strcmp(what, "root")) MPI_Bcast(data, 1, MPI_INT, 1 - rank, MPI_COMM_WORLD);
    if (!strcmp(what, "size")) MPI_Bcast(data, 2 - rank, MPI_INT, 0, MPI_COMM_WORLD);
    if (!strcmp(what, "op")) MPI_Allreduce(MPI_IN_PLACE, data, 1, MPI_INT, rank ? MPI_SUM : MPI_MAX, MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
    start();
    if (argc > 1) disagree(argv[1]);
    return_errors();
    int a[4] = {1, 2, 3, 4}, b[4] = {0};
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Datatype pair;
    MPI_Op sum = MPI_SUM;
    MPI_Type_contiguous(2, MPI_INT, &pair);
    CHECK_ERROR(MPI_Bcast(a, 1, MPI_INT, size, world), MPI_ERR_ROOT);
    CHECK_ERROR(MPI_Bcast(a, 1, MPI_INT, MPI_ROOT, world), MPI_ERR_ROOT);
    CHECK_ERROR(MPI_Bcast(a, -1, MPI_INT, 0, world), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Bcast(a, 1, pair, 0, world), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Allreduce(a, b, 1, MPI_FLOAT, MPI_BAND, world), MPI_ERR_OP);
    CHECK_ERROR(MPI_Allreduce(a, b, 1, MPI_INT, MPI_REPLACE, world), MPI_ERR_OP);
    CHECK_ERROR(MPI_Allreduce(a, b, 1, MPI_INT, MPI_OP_NULL, world), MPI_ERR_OP);
    CHECK_ERROR(MPI_Allreduce(a, a, 1, MPI_INT, MPI_SUM, world), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Gather(MPI_IN_PLACE, 1, MPI_INT, b, 1, MPI_INT, 1 - rank, world), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Allgatherv(a, 1, MPI_INT, b, (int[]){1, -1}, (int[]){0, 1}, MPI_INT, world), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Neighbor_alltoall(a, 1, MPI_INT, b, 1, MPI_INT, world), MPI_ERR_TOPOLOGY);
    CHECK_ERROR(MPI_Op_free(&sum), MPI_ERR_OP);
    MPI_Type_free(&pair);

    /* No byte is written past a buffer that is too short, and the communicator still works. */
    CHECK_ERROR(MPI_Bcast(rank ? b : a, rank ? 1 : 4, MPI_INT, 0, world), rank ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    CHECK_EQ(b[1], 0);
    CHECK_ERROR(MPI_Allreduce(a, b, 4, MPI_INT, MPI_SUM, world), MPI_SUCCESS);
    CHECK_EQ(b[3], 8);

    /* Counts that differ are found out even if their sums agree, and leave long collectives unharmed. */
    static char own[400], all[400];
    int *counts = rank ? (int[]){200, 200} : (int[]){100, 300}, *shares = rank ? counts : (int[]){300, 100};
    memset(own, rank + 1, sizeof own);
    CHECK_ERROR(MPI_Allgatherv(own, counts[rank], MPI_BYTE, all, counts, (int[]){0, counts[0]}, MPI_BYTE, world),
                MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Reduce_scatter(own, all, shares, MPI_BYTE, MPI_BOR, world), MPI_ERR_COUNT);
    for (int round = 0; round < 16; round++) {
        CHECK_ERROR(MPI_Allreduce(own, all, sizeof own, MPI_BYTE, MPI_BOR, world), MPI_SUCCESS);
        CHECK_EQ(all[round], 3);
    }
    return MPI_Finalize();
}
