/* How much of a nonblocking operation is hidden while both ranks sleep between its start and its wait.
 * Usage: mpirun -n 2 overlap BYTES...
 * Prints the median microseconds of the operation alone, those that the start and the wait take around a sleep of twice
 * as long, and the share that is thus hidden. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { ROUNDS = 41 };
static int rank, bytes;
static char *in, *out;

static void send(MPI_Request *request) {
    if (rank == 0) MPI_Isend(out, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD, request);
    else MPI_Irecv(in, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, request);
}

static void allreduce(MPI_Request *request) {
    MPI_Iallreduce(out, in, bytes / sizeof(double), MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, request);
}

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

/* The slower rank's seconds in the start and the wait. */
static double time_in_mpi(void (*start)(MPI_Request *), double away) {
    double times[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Request request;
        MPI_Barrier(MPI_COMM_WORLD);
        double before = MPI_Wtime();
        start(&request);
        double left = MPI_Wtime();
        if (away > 0) nanosleep(&(struct timespec){(time_t)away, (away - (time_t)away) * 1e9}, NULL);
        double back = MPI_Wtime();
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        times[round] = left - before + MPI_Wtime() - back;
    }
    MPI_Allreduce(MPI_IN_PLACE, times, ROUNDS, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    qsort(times, ROUNDS, sizeof *times, ascending);
    return times[ROUNDS / 2];
}

static void measure(const char *name, void (*start)(MPI_Request *)) {
    double alone = time_in_mpi(start, 0), beside = time_in_mpi(start, 2 * alone);
    if (rank == 0) printf("%s %d %.1f %.1f %.0f%%\n", name, bytes, alone * 1e6, beside * 1e6, 100 * (1 - beside / alone));
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int argument = 1; argument < argc; argument++) {
        bytes = atoi(argv[argument]);
        in = memset(malloc(bytes), 1, bytes), out = memset(malloc(bytes), 1, bytes);
        measure("send", send);
        measure("allreduce", allreduce);
        free(in), free(out);
    }
    return MPI_Finalize();
}
