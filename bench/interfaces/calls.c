/* Prints the microseconds of a ping-pong (half a round trip) and of an allreduce on two ranks, for each size in bytes
 * that is given. Each figure is the best of many batches. calls.F90 and calls.py do the same. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { BATCHES = 60, BYTES_IN_A_BATCH = 8 << 20, MOST_CALLS_IN_A_BATCH = 2000 };

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int argument = 1; argument < argc; argument++) {
        int count = atoi(argv[argument]) / sizeof(double), calls = BYTES_IN_A_BATCH / sizeof(double) / count + 1;
        if (calls > MOST_CALLS_IN_A_BATCH) calls = MOST_CALLS_IN_A_BATCH;
        double *in = calloc(count, sizeof *in), *out = calloc(count, sizeof *out), pingpong = 1e9, allreduce = 1e9;
        for (int i = 0; i < count; i++) out[i] = i;
        for (int batch = 0; batch < BATCHES; batch++) {
            MPI_Barrier(MPI_COMM_WORLD);
            double start = MPI_Wtime();
            for (int call = 0; call < calls; call++) {
                if (rank == 0) MPI_Send(out, count, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
                MPI_Recv(in, count, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
                if (rank == 1) MPI_Send(out, count, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
            }
            double middle = MPI_Wtime();
            for (int call = 0; call < calls; call++) MPI_Allreduce(out, in, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
            double end = MPI_Wtime();
            if (middle - start < pingpong) pingpong = middle - start;
            if (end - middle < allreduce) allreduce = end - middle;
        }
        if (rank == 0) printf("%f %f\n", pingpong / calls / 2 * 1e6, allreduce / calls * 1e6);
        free(in);
        free(out);
    }
    return MPI_Finalize();
}
