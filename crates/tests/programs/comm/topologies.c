// Grids and graphs answer with what they were given, and refuse what makes no sense.
// ranks: 6
// fails grid: the topology needs 8 ranks, but the communicator has 6
#include <limits.h>

#include "check.h"

static void grids(void) {
    MPI_Comm grid, row;
    int dims[3] = {0, 1, 0}, periods[3], coords[3], from, to;
    MPI_Dims_create(size, 3, dims);
    CHECK(dims[0] == 3 && dims[1] == 1 && dims[2] == 2);
    MPI_Cart_create(MPI_COMM_WORLD, 3, dims, (int[]){7, 1, 0}, 1, &grid);
    MPI_Cart_get(grid, 3, dims, periods, coords);
    CHECK(periods[0] == 1 && periods[2] == 0 && coords[0] == rank / 2 && coords[2] == rank % 2);
    MPI_Cart_shift(grid, 0, INT_MIN, &from, &to);
    CHECK(from == (rank + 4) % 6 && to == (rank + 2) % 6);
    MPI_Cart_shift(grid, 2, 1, &from, &to);
    CHECK_EQ(rank % 2 ? to : from, MPI_PROC_NULL);
    MPI_Cart_rank(grid, (int[]){-1, 5, 1}, &to);
    CHECK_EQ(to, 5);
    MPI_Cart_sub(grid, (int[]){1, 0, 0}, &row);
    MPI_Cart_get(row, 1, dims, periods, coords);
    CHECK(dims[0] == 3 && coords[0] == rank / 2);

    CHECK_ERROR(MPI_Cart_rank(grid, (int[]){0, 0, 2}, &to), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Cart_coords(grid, 6, 3, coords), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Cart_shift(grid, 3, 1, &from, &to), MPI_ERR_DIMS);
    CHECK_ERROR(MPI_Cart_shift(MPI_COMM_WORLD, 0, 1, &from, &to), MPI_ERR_TOPOLOGY);
    CHECK_ERROR(MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){-2, -3}, periods, 0, &row), MPI_ERR_DIMS);
    CHECK(row == MPI_COMM_NULL);
    CHECK_ERROR(MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){65536, 65536}, periods, 0, &row), MPI_ERR_DIMS);
    CHECK_ERROR(MPI_Dims_create(7, 2, (int[]){2, 0}), MPI_ERR_DIMS);
}

static void graphs(void) {
    MPI_Comm graph, copy;
    int count, out, weighted, kind, nodes[6], weights[6], to, weight;
    MPI_Graph_create(MPI_COMM_WORLD, 3, (int[]){2, 3, 4}, (int[]){1, 2, 0, 0}, 0, &graph);
    CHECK_EQ(graph == MPI_COMM_NULL, rank >= 3);
    if (rank < 3) {
        MPI_Graph_neighbors_count(graph, 0, &count);
        MPI_Graph_neighbors(graph, 0, 6, nodes);
        CHECK(count == 2 && nodes[0] == 1 && nodes[1] == 2);
    }
    CHECK_ERROR(MPI_Graph_create(MPI_COMM_WORLD, 1, (int[]){1}, (int[]){1}, 0, &graph), MPI_ERR_ARG);

    // Each rank gives the edge from its successor to rank 0.
    int next = (rank + 1) % size;
    MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &next, (int[]){1}, (int[]){0}, (int[]){10 * next}, MPI_INFO_NULL, 0, &graph);
    MPI_Comm_dup(graph, &copy);
    MPI_Comm_free(&graph);
    MPI_Topo_test(copy, &kind);
    CHECK_EQ(kind, MPI_DIST_GRAPH);
    MPI_Dist_graph_neighbors_count(copy, &count, &out, &weighted);
    CHECK(count == (rank ? 0 : size) && out == 1 && weighted);
    MPI_Dist_graph_neighbors(copy, count, nodes, rank ? MPI_WEIGHTS_EMPTY : weights, 1, &to, &weight);
    CHECK(to == 0 && weight == 10 * rank);
    for (int i = 0; i < count; i++) CHECK_EQ(weights[i], 10 * nodes[i]);
    CHECK_ERROR(MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, &size, MPI_UNWEIGHTED, 0, NULL, MPI_UNWEIGHTED,
                                               MPI_INFO_NULL, 0, &graph), MPI_ERR_RANK);
}

int main(int argc, char **argv) {
    start();
    if (argc > 1) MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){4, 2}, (int[]){0, 0}, 0, &(MPI_Comm){0});
    return_errors();
    grids();
    graphs();
    MPI_Finalize();
}
