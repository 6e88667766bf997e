/* UCX and libfabric watch the C library's madvise, as this program does, to learn that registered pages are gone.
 * They must learn it of all memory that MPI takes back, a neighbour's too, and live data must survive that. */
// ranks: 2
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "check.h"

enum { LEN = 16 << 20 };

static char *volatile registered;

int madvise(void *start, size_t len, int advice) {
    if ((advice == MADV_REMOVE || advice == MADV_DONTNEED) && (size_t)(registered - (char *)start) < len)
        registered = NULL;
    return syscall(SYS_madvise, start, len, advice);
}

/* Rank 0's part of a new shared window. */
static char *share(MPI_Aint len, MPI_Win *window) {
    char *part;
    int unit;
    MPI_Win_allocate_shared(rank ? 0 : len, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &part, window);
    MPI_Win_shared_query(*window, 0, &len, &unit, &part);
    return part;
}

static void open_a_network(void) {
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm both;
    if (rank == 0) MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Bcast(port, sizeof port, MPI_CHAR, 0, MPI_COMM_WORLD);
    (rank ? MPI_Comm_connect : MPI_Comm_accept)(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &both);
    MPI_Comm_disconnect(&both);
    if (rank == 0) MPI_Close_port(port);
}

int main(void) {
    start();
    open_a_network();

    char *memory;
    MPI_Alloc_mem(LEN, MPI_INFO_NULL, &memory);
    registered = memory + LEN / 2;
    MPI_Free_mem(memory);
    CHECK(!registered);

    MPI_Win kept, window;
    char *neighbour = share(100, &kept);
    if (rank == 0) *neighbour = 42;
    for (MPI_Aint len = 100; len < 2 * LEN; len *= 500) {
        registered = share(len, &window) + len / 2;
        MPI_Win_free(&window);
        CHECK(!registered || (rank == 0 && len < LEN));
        CHECK_EQ(*neighbour, 42);
    }
    MPI_Win_free(&kept);
    return MPI_Finalize();
}
