/* Collectives between two groups, and among the neighbours of a topology. */
// ranks: 2 7
#include "check.h"

enum { MOST = 8 };

static void between_groups(void) {
    int first_size = size / 3 + size % 3 / 2, is_first = rank < first_size, me, own_size, remote_size;
    int remote_start = is_first ? first_size : 0, out[MOST * MOST], in[MOST * MOST], sum = -1, remote_sum = 0;
    MPI_Comm half, inter;
    MPI_Comm_split(MPI_COMM_WORLD, is_first, 0, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, remote_start, 0, &inter);
    MPI_Comm_rank(inter, &me), MPI_Comm_size(inter, &own_size), MPI_Comm_remote_size(inter, &remote_size);
    for (int r = 0; r < remote_size; r++) remote_sum += remote_start + r;

    MPI_Barrier(inter);
    int last = size - first_size - 1, root = is_first ? last : me == last ? MPI_ROOT : MPI_PROC_NULL, word = rank;
    MPI_Bcast(&word, 1, MPI_INT, root, inter);
    CHECK_EQ(word, is_first ? size - 1 : rank);
    MPI_Reduce(&rank, &sum, 1, MPI_INT, MPI_SUM, root, inter);
    CHECK_EQ(sum, root == MPI_ROOT ? remote_sum : -1);
    MPI_Gather(&rank, 1, MPI_INT, in, 1, MPI_INT, root, inter);
    MPI_Scatter(in, 1, MPI_INT, &word, 1, MPI_INT, root, inter);
    CHECK_EQ(word, rank);

    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, inter);
    CHECK_EQ(sum, remote_sum);
    MPI_Allgather(&rank, 1, MPI_INT, in, 1, MPI_INT, inter);
    for (int r = 0; r < remote_size; r++) CHECK_EQ(in[r], remote_start + r);
    for (int i = 0; i < MOST * MOST; i++) out[i] = 100 * rank + i;
    MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, inter);
    for (int r = 0; r < remote_size; r++) CHECK_EQ(in[r], 100 * (remote_start + r) + me);
    MPI_Reduce_scatter_block(out, in, remote_size, MPI_INT, MPI_SUM, inter);
    for (int i = 0; i < remote_size; i++) CHECK_EQ(in[i], 100 * remote_sum + remote_size * (me * remote_size + i));

    MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Scan(out, in, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Allreduce(MPI_IN_PLACE, in, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_BUFFER);
    MPI_Comm_free(&inter), MPI_Comm_free(&half);
}

/* A ring, a dimension in which a rank is its own neighbour, and one in which it has none. */
static void among_neighbors(void) {
    enum { EDGES = 6, UNTOUCHED = -1 };
    const int neighbors[] = {(rank + size - 1) % size, (rank + 1) % size, rank, rank};
    int out[EDGES], in[EDGES];
    MPI_Comm grid;
    MPI_Cart_create(MPI_COMM_WORLD, 3, (int[]){size, 1, 1}, (int[]){1, 1, 0}, 0, &grid);
    for (int edge = 0; edge < EDGES; edge++) out[edge] = 10 * rank + edge, in[edge] = UNTOUCHED;
    MPI_Neighbor_allgather(out, 1, MPI_INT, in, 1, MPI_INT, grid);
    for (int edge = 0; edge < EDGES; edge++) CHECK_EQ(in[edge], edge < 4 ? 10 * neighbors[edge] : UNTOUCHED);
    MPI_Neighbor_alltoall(out, 1, MPI_INT, in, 1, MPI_INT, grid);
    for (int edge = 0; edge < EDGES; edge++) CHECK_EQ(in[edge], edge < 4 ? 10 * neighbors[edge] + (edge ^ 1) : UNTOUCHED);
    MPI_Comm_free(&grid);
}

int main(void) {
    start();
    between_groups();
    among_neighbors();
    return MPI_Finalize();
}
