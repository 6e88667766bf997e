/* Transfers end while one side stays out of MPI. That side waits for a file which the other makes afterwards. */
// ranks: 2
#include <unistd.h>

#include "check.h"

enum { BURST = 50, LARGE = 24 << 20 };

static void signal_end(const char *name) { fclose(fopen(name, "w")); }

static void compute_until(const char *name) {
    while (unlink(name) != 0) usleep(500);
}

int main(void) {
    start();
    char *data = calloc(LARGE, 1);
    int numbers[BURST];
    MPI_Request requests[BURST];

    /* The first round has to open the connection too, and the second is gathered. */
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < BURST; i++) {
            numbers[i] = rank == 0 ? i : -1;
            if (rank == 0) MPI_Isend(&numbers[i], 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[i]);
            else MPI_Irecv(&numbers[i], 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[i]);
        }
        if (rank == 0) compute_until("burst");
        MPI_Waitall(BURST, requests, MPI_STATUSES_IGNORE);
        if (rank == 1) signal_end("burst");
        for (int i = 0; i < BURST; i++) CHECK_EQ(numbers[i], i);
        MPI_Barrier(MPI_COMM_WORLD);
    }

    for (int absent = 0; absent < 2; absent++) {
        if (rank == 0) {
            memset(data, 1 + absent, LARGE);
            MPI_Isend(data, LARGE, MPI_CHAR, 1, 0, MPI_COMM_WORLD, requests);
        } else MPI_Irecv(data, LARGE, MPI_CHAR, 0, 0, MPI_COMM_WORLD, requests);
        if (rank == absent) compute_until("large");
        MPI_Wait(requests, MPI_STATUS_IGNORE);
        if (rank != absent) signal_end("large");
        CHECK(data[0] == 1 + absent && memcmp(data, data + 1, LARGE - 1) == 0);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
