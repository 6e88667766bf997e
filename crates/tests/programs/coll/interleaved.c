// Ranks interleave blocking and nonblocking collectives differently, as mpi4py's Iagree does.
// ranks: 2 5
#include "check.h"

int main(void) {
    start();
    for (int round = 0; round < 20; round++) {
        int sum = round, early = rank == round % size;
        MPI_Request request;
        if (!early) MPI_Barrier(MPI_COMM_WORLD);
        MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
        if (early) MPI_Barrier(MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_EQ(sum, round * size);
    }
    return MPI_Finalize();
}
