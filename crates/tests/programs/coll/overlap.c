/* Operations on many communicators are under way together, from several threads, and end in any order. */
// ranks: 2 3
#include <pthread.h>

#include "check.h"

enum { THREADS = 3, COMMS = 8, DEPTH = 12, COUNT = 3000 };

/* Together the threads have more communicators than there is shared memory for. */
static void *work(void *parent) {
    MPI_Comm comms[COMMS];
    MPI_Request requests[COMMS * DEPTH];
    int(*data)[COUNT] = malloc(COMMS * DEPTH * sizeof *data);
    for (int round = 0; round < 3; round++) {
        for (int c = 0; c < COMMS; c++) MPI_Comm_dup(*(MPI_Comm *)parent, &comms[c]);
        for (int turn = 0; turn < COMMS; turn++)
            for (int c = (turn + rank) % COMMS, d = 0; d < DEPTH; d++) {
                int at = c * DEPTH + d;
                for (int i = 0; i < COUNT; i++) data[at][i] = at + i + rank;
                if (d % 2) MPI_Ibcast(data[at], COUNT, MPI_INT, size - 1, comms[c], &requests[at]);
                else MPI_Iallreduce(MPI_IN_PLACE, data[at], COUNT, MPI_INT, MPI_MAX, comms[c], &requests[at]);
            }
        MPI_Barrier(comms[0]);
        for (int c = 0; c < COMMS; c++) MPI_Comm_free(&comms[c]);
        for (int at = COMMS * DEPTH - 1; at >= 0; at--) {
            MPI_Wait(&requests[at], MPI_STATUS_IGNORE);
            for (int i = 0; i < COUNT; i++) CHECK_EQ(data[at][i], at + i + size - 1);
        }
    }
    free(data);
    return NULL;
}

int main(void) {
    start_threads(MPI_THREAD_MULTIPLE);
    pthread_t threads[THREADS];
    MPI_Comm parents[THREADS];
    for (int t = 0; t < THREADS; t++) MPI_Comm_dup(MPI_COMM_WORLD, &parents[t]);
    for (int t = 0; t < THREADS; t++) pthread_create(&threads[t], NULL, work, &parents[t]);
    for (int t = 0; t < THREADS; t++) pthread_join(threads[t], NULL), MPI_Comm_free(&parents[t]);
    return MPI_Finalize();
}
