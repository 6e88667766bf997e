/* Calls that must end, although another thread or another request gets in their way. */
// ranks: 2
#include "check.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
enum { LONG = 1000000, NEVER_SENT = 99 };

static char out[LONG], in[LONG];
static atomic_int stop;

static void *probe_until_stopped(void *unused) {
    for (int flag; !stop;) MPI_Iprobe(1, NEVER_SENT, WORLD, &flag, MPI_STATUS_IGNORE);
    return unused;
}

/* The sender falls asleep at a full queue, and the other thread is first to use the room. */
static void a_send_that_another_thread_finishes_wakes_its_waiter(void) {
    pthread_t prober;
    if (rank == 0) pthread_create(&prober, NULL, probe_until_stopped, NULL);
    for (int round = 0; round < 300; round++) {
        MPI_Request request;
        if (rank == 0) {
            out[LONG - 1] = round;
            MPI_Isend(out, LONG, MPI_BYTE, 1, 0, WORLD, &request);
        } else {
            MPI_Probe(0, 0, WORLD, MPI_STATUS_IGNORE);
            MPI_Irecv(in, LONG, MPI_BYTE, 0, 0, WORLD, &request);
            usleep(3000);
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        if (rank == 1) CHECK_EQ(in[LONG - 1], (char)round);
    }
    stop = 1;
    if (rank == 0) pthread_join(prober, NULL);
}

static void a_request_that_always_ends_at_once_starves_no_other(void) {
    MPI_Request requests[2];
    int value = 0, count, indices[2];
    MPI_Irecv(&value, 1, MPI_INT, 1 - rank, 1, WORLD, &requests[1]);
    MPI_Barrier(WORLD);
    MPI_Send(&(int){7}, 1, MPI_INT, 1 - rank, 1, WORLD);
    while (requests[1] != MPI_REQUEST_NULL) {
        MPI_Isend(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[0]);
        MPI_Waitsome(2, requests, &count, indices, MPI_STATUSES_IGNORE);
    }
    CHECK_EQ(value, 7);
}

static void a_long_exchange_can_be_cancelled(void) {
    MPI_Request request;
    MPI_Status status;
    int cancelled;
    MPI_Isendrecv(out, LONG, MPI_BYTE, 1 - rank, 2, in, LONG, MPI_BYTE, 1 - rank, NEVER_SENT, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(cancelled);
}

int main(void) {
    start_threads(MPI_THREAD_MULTIPLE);
    a_send_that_another_thread_finishes_wakes_its_waiter();
    a_request_that_always_ends_at_once_starves_no_other();
    a_long_exchange_can_be_cancelled();
    return MPI_Finalize();
}
