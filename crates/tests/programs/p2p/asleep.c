/* A rank that waits long uses no CPU, whatever it waits for. Its peer lets it go on only after having seen that. */
// ranks: 2
#include "check.h"

#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static clockid_t peers_clock;

static long long peers_nanoseconds(void) {
    struct timespec used;
    CHECK(clock_gettime(peers_clock, &used) == 0);
    return used.tv_sec * 1000000000LL + used.tv_nsec;
}

/* Returns once no thread of rank 1 has run for a tenth of a second. */
static void let_it_fall_asleep(void) {
    if (rank == 1) return;
    for (long long before = -1, now; (now = peers_nanoseconds()) != before; before = now) usleep(100000);
}

int main(void) {
    MPI_Request request;
    MPI_Win win;
    int *base;
    start();
    int word = getpid();
    MPI_Bcast(&word, 1, MPI_INT, 1, WORLD);
    CHECK(clock_getcpuclockid(word, &peers_clock) == 0);

    for (int sender = 0; sender < 2; sender++) {
        let_it_fall_asleep();
        if (rank == sender) MPI_Ssend(&word, 1, MPI_INT, 1 - rank, 0, WORLD);
        else MPI_Recv(&word, 1, MPI_INT, sender, 0, WORLD, MPI_STATUS_IGNORE);
    }
    let_it_fall_asleep();
    MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_MAX, WORLD);
    let_it_fall_asleep();
    MPI_Ibarrier(WORLD, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);

    MPI_Win_allocate(sizeof(int), 1, MPI_INFO_NULL, WORLD, &base, &win);
    if (rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    MPI_Barrier(WORLD);
    if (rank == 1) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win), MPI_Get(&word, 1, MPI_INT, 0, 0, 1, MPI_INT, win);
    let_it_fall_asleep();
    MPI_Win_unlock(0, win);
    MPI_Win_free(&win);
    let_it_fall_asleep();
    return MPI_Finalize();
}
