/* Long nonblocking operations go on while ranks stay out of MPI. */
// ranks: 2
#include <unistd.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD
enum { COUNT = 300000, ROUNDS_BEFORE_DESKS = 8 };
static int out[COUNT], in[COUNT];

static void start_allreduce(MPI_Request *requests) { MPI_Iallreduce(out, in, COUNT, MPI_INT, MPI_MAX, WORLD, requests); }

static void start_exchange(MPI_Request *requests) {
    MPI_Irecv(in, COUNT, MPI_INT, 1 - rank, 0, WORLD, requests);
    MPI_Isend(out, COUNT, MPI_INT, 1 - rank, 0, WORLD, requests + 1);
}

static int has_arrived(int value) {
    for (int i = 0; i < COUNT; i++)
        if (((volatile int *)in)[i] != value) return 0;
    return 1;
}

/* Nothing promises that for one round, so this tries until it has happened. */
static void ends_while_both_are_away(void (*begin)(MPI_Request *)) {
    for (int round = 1, has_ended = 0; round <= ROUNDS_BEFORE_DESKS + 1 || !has_ended; round++) {
        MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
        for (int i = 0; i < COUNT; i++) out[i] = round, in[i] = 0;
        begin(requests);
        usleep(1000 * round);
        has_ended = has_arrived(round);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK(has_arrived(round));
        MPI_Allreduce(MPI_IN_PLACE, &has_ended, 1, MPI_INT, MPI_LAND, WORLD);
    }
}

/* Rank 1 comes back only once the file shows that rank 0's broadcast, for which its desk is too small, has ended. */
static void ends_while_a_peer_is_away(void) {
    MPI_Request request;
    if (rank == 0) usleep(5000);
    MPI_Ibcast(out, COUNT, MPI_INT, 0, WORLD, &request);
    while (rank == 1 && unlink("ended") != 0) usleep(1000);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 0) fclose(fopen("ended", "w"));
}

int main(void) {
    start();
    ends_while_both_are_away(start_exchange);
    ends_while_both_are_away(start_allreduce);
    ends_while_a_peer_is_away();
    return MPI_Finalize();
}
