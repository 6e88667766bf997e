// 100,000 communicators live at once and keep their messages apart, while threads make and free others.
// ranks: 2
#include <pthread.h>
#include <stdint.h>

#include "check.h"

enum { LIVE = 100000, THREADS = 3 };
static MPI_Comm comms[LIVE];
static MPI_Group everyone;

static void *churn(void *argument) {
    int thread = (intptr_t)argument;
    for (int round = 0; round < 100; round++) {
        MPI_Comm comm;
        MPI_Request request;
        int sent = round * THREADS + thread, received;
        if (round % 2) MPI_Comm_split(comms[thread], 0, 0, &comm);
        else MPI_Comm_create_group(MPI_COMM_WORLD, everyone, thread, &comm);
        MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &request);
        MPI_Send(&sent, 1, MPI_INT, 1 - rank, 0, comm);
        MPI_Comm_free(&comm);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_EQ(received, sent);
    }
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    start_threads(MPI_THREAD_MULTIPLE);
    MPI_Comm_group(MPI_COMM_WORLD, &everyone);
    for (int i = 0; i < LIVE; i++) {
        MPI_Comm_dup(i % 2 ? comms[i - 1] : MPI_COMM_WORLD, &comms[i]);
        MPI_Send(&i, 1, MPI_INT, 1 - rank, 0, comms[i]);
    }
    for (intptr_t i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, churn, (void *)i);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    for (int i = LIVE - 1; i >= 0; i--) {
        int number;
        MPI_Recv(&number, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comms[i], MPI_STATUS_IGNORE);
        CHECK_EQ(number, i);
        MPI_Comm_free(&comms[i]);
    }
    MPI_Finalize();
}
