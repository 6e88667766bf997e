/* Solves the heat equation on the unit square, whose edges are held at zero.
 *
 * Each rank owns a band of rows and swaps its outer rows with its neighbours at every step. The plate starts in its
 * lowest mode, which only shrinks, by a known factor a step, so the program can check its own answer.
 *
 *     mpicc -O2 heat.c -lm -o heat && mpirun -n 4 ./heat
 */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { POINTS = 256, WIDTH = POINTS + 2, STEPS = 2000 };
static const double RATE = 0.2; /* The time step over the square of the spacing; stable below 0.25. */
static const double ANGLE = 3.14159265358979323846 / (POINTS + 1);

typedef double Row[WIDTH];

static double mode(int row, int column) { return sin(ANGLE * row) * sin(ANGLE * column); }

/* Rows 1 to `rows` are this rank's. Rows 0 and rows + 1 are copies of its neighbours', or the plate's edge. */
static void exchange(Row *plate, int rows, int above, int below) {
    MPI_Request requests[4];
    MPI_Irecv(plate[0], WIDTH, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(plate[rows + 1], WIDTH, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(plate[1], WIDTH, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(plate[rows], WIDTH, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

static void advance(Row *now, Row *next, int rows) {
    for (int i = 1; i <= rows; i++)
        for (int j = 1; j <= POINTS; j++)
            next[i][j] = now[i][j] + RATE * (now[i - 1][j] + now[i + 1][j] + now[i][j - 1] + now[i][j + 1] - 4 * now[i][j]);
}

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    int first = POINTS * rank / size, rows = POINTS * (rank + 1) / size - first;
    int above = rank > 0 ? rank - 1 : MPI_PROC_NULL, below = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;
    Row *now = calloc(rows + 2, sizeof(Row)), *next = calloc(rows + 2, sizeof(Row));
    if (rows == 0 || !now || !next) {
        fprintf(stderr, "heat: needs memory, and at most %d ranks\n", POINTS);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    for (int i = 1; i <= rows; i++)
        for (int j = 1; j <= POINTS; j++) now[i][j] = mode(first + i, j);

    double start = MPI_Wtime();
    for (int step = 0; step < STEPS; step++) {
        exchange(now, rows, above, below);
        advance(now, next, rows);
        Row *old = now;
        now = next;
        next = old;
    }
    double seconds = MPI_Wtime() - start;

    double left = pow(1 - 4 * RATE * (1 - cos(ANGLE)), STEPS), error = 0;
    for (int i = 1; i <= rows; i++)
        for (int j = 1; j <= POINTS; j++) error += pow(now[i][j] - left * mode(first + i, j), 2);
    MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    error = sqrt(error) / POINTS;

    int right = error < 1e-11;
    if (rank == 0)
        printf("heat: %d x %d points, %d steps on %d ranks in %.3f s; error %.1e: %s\n", POINTS, POINTS, STEPS, size,
               seconds, error, right ? "correct" : "WRONG");
    free(now);
    free(next);
    MPI_Finalize();
    return !right;
}
