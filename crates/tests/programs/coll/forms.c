/* Every collective gives its defined result in the blocking, nonblocking and persistent form, in place or not. */
// ranks: 1 2 5
#include "check.h"

enum Form { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };
static enum Form form;
static MPI_Comm comm;

static void complete(MPI_Request *request) {
    if (form == PERSISTENT) MPI_Start(request);
    MPI_Wait(request, MPI_STATUS_IGNORE);
    if (form == PERSISTENT) MPI_Request_free(request);
}

#define RUN(Name, name, ...) \
    do { \
        MPI_Request request = MPI_REQUEST_NULL; \
        if (form == BLOCKING) MPI_##Name(__VA_ARGS__, comm); \
        if (form == NONBLOCKING) MPI_I##name(__VA_ARGS__, comm, &request); \
        if (form == PERSISTENT) MPI_##Name##_init(__VA_ARGS__, comm, MPI_INFO_NULL, &request); \
        complete(&request); \
    } while (0)

enum { MOST_RANKS = 8, LONGEST = 40000 };
static int out[MOST_RANKS * LONGEST], in[MOST_RANKS * LONGEST];

static int value(int from, int to, int index) { return from * 1000003 + to * 50021 + index; }
static void fill(int *block, int count, int from, int to) {
    for (int i = 0; i < count; i++) block[i] = value(from, to, i);
}
#define EXPECT(block, count, from, to) \
    for (int i = 0; i < (count); i++) CHECK_EQ((block)[i], value(from, to, i))
#define EXPECT_SUM(count, ranks, first) \
    for (int i = 0; i < (count); i++) CHECK_EQ(in[i], (ranks) * (value(ranks, 0, 2 * ((first) + i)) - value(1, 0, 0)) / 2)

/* The v forms put the blocks in reverse order, and leave every third one empty. */
static void move(int count, int root, int in_place) {
    int counts[MOST_RANKS], places[MOST_RANKS], pair_counts[MOST_RANKS], bytes[MOST_RANKS];
    MPI_Datatype types[MOST_RANKS];
    for (int r = 0; r < size; r++) {
        counts[r] = r % 3 == 1 ? 0 : count, pair_counts[r] = (r + rank) % 3 == 1 ? 0 : count;
        places[r] = (size - 1 - r) * count, bytes[r] = places[r] * (int)sizeof(int), types[r] = MPI_INT;
    }
    void *own = in_place ? MPI_IN_PLACE : out, *own_at_root = rank == root ? own : out;

    fill(in, count, rank, 0);
    RUN(Bcast, bcast, in, count, MPI_INT, root);
    EXPECT(in, count, root, 0);

    fill(out, count, rank, 1), fill(in + rank * count, in_place * count, rank, 1);
    RUN(Gather, gather, own_at_root, count, MPI_INT, in, count, MPI_INT, root);
    for (int r = 0; r < size && rank == root; r++) EXPECT(in + r * count, count, r, 1);
    fill(out, count, -1, 0);
    RUN(Scatter, scatter, in, count, MPI_INT, own_at_root, count, MPI_INT, root);
    if (own_at_root == out) EXPECT(out, count, rank, 1);

    fill(out, count, rank, 2), fill(in + places[rank], in_place * count, rank, 2);
    RUN(Gatherv, gatherv, own_at_root, counts[rank], MPI_INT, in, counts, places, MPI_INT, root);
    for (int r = 0; r < size && rank == root; r++) EXPECT(in + places[r], counts[r], r, 2);
    fill(out, count, -1, 0);
    RUN(Scatterv, scatterv, in, counts, places, MPI_INT, own_at_root, counts[rank], MPI_INT, root);
    if (own_at_root == out) EXPECT(out, counts[rank], rank, 2);

    fill(out, count, rank, 3), fill(in + rank * count, in_place * count, rank, 3);
    RUN(Allgather, allgather, own, count, MPI_INT, in, count, MPI_INT);
    for (int r = 0; r < size; r++) EXPECT(in + r * count, count, r, 3);

    fill(out, count, rank, 4), fill(in + places[rank], in_place * count, rank, 4);
    RUN(Allgatherv, allgatherv, own, counts[rank], MPI_INT, in, counts, places, MPI_INT);
    for (int r = 0; r < size; r++) EXPECT(in + places[r], counts[r], r, 4);

    int *sent = in_place ? in : out;
    for (int r = 0; r < size; r++) fill(sent + r * count, count, rank, r);
    RUN(Alltoall, alltoall, own, count, MPI_INT, in, count, MPI_INT);
    for (int r = 0; r < size; r++) EXPECT(in + r * count, count, r, rank);

    for (int w = 0; w < 2; w++) {
        for (int r = 0; r < size; r++) fill(sent + places[r], count, rank + w, r);
        if (w) RUN(Alltoallw, alltoallw, own, pair_counts, bytes, types, in, pair_counts, bytes, types);
        else RUN(Alltoallv, alltoallv, own, pair_counts, places, MPI_INT, in, pair_counts, places, MPI_INT);
        for (int r = 0; r < size; r++) EXPECT(in + places[r], pair_counts[r], r + w, rank);
    }
}

static void combine(int count, int root, int in_place) {
    int *operand = in_place ? in : out, counts[MOST_RANKS];
    void *own = in_place ? MPI_IN_PLACE : out;

    fill(operand, count, rank, 0);
    RUN(Reduce, reduce, rank == root ? own : operand, rank == root ? in : NULL, count, MPI_INT, MPI_SUM, root);
    if (rank == root) EXPECT_SUM(count, size, 0);

    fill(operand, count, rank, 0);
    RUN(Allreduce, allreduce, own, in, count, MPI_INT, MPI_SUM);
    EXPECT_SUM(count, size, 0);

    fill(operand, count, rank, 0);
    RUN(Scan, scan, own, in, count, MPI_INT, MPI_SUM);
    EXPECT_SUM(count, rank + 1, 0);

    fill(operand, count, rank, 0);
    RUN(Exscan, exscan, own, rank == 0 && !in_place ? NULL : in, count, MPI_INT, MPI_SUM);
    if (rank > 0) EXPECT_SUM(count, rank, 0);

    fill(operand, size * count, rank, 0);
    RUN(Reduce_scatter_block, reduce_scatter_block, own, in, count, MPI_INT, MPI_SUM);
    EXPECT_SUM(count, size, rank * count);

    for (int r = 0; r < size; r++) counts[r] = r % 2 * count;
    fill(operand, size * count, rank, 0);
    RUN(Reduce_scatter, reduce_scatter, own, in, counts, MPI_INT, MPI_SUM);
    EXPECT_SUM(counts[rank], size, rank / 2 * count);
}

int main(void) {
    start();
    const int counts[] = {0, 1, 61, 1500, LONGEST};
    for (int i = 0; i < 5 * 2 * FORMS; i++) {
        /* A new communicator uses messages, where the world has shared memory. */
        MPI_Comm fresh;
        MPI_Comm_dup(MPI_COMM_WORLD, &fresh);
        form = i % FORMS;
        for (int round = 0; round < 2; round++) {
            comm = round ? fresh : MPI_COMM_WORLD;
            move(counts[i % 5], i % size, i % 2);
            combine(counts[i % 5], i % size, i % 2);
        }
        MPI_Comm_free(&fresh);
    }
    return MPI_Finalize();
}
