/* Long data is sent and put from memory that cannot be written, which some network cards cannot register. */
// ranks: 2
#include <sys/mman.h>

#include "check.h"

enum { LEN = 9 << 20 };

int main(void) {
    start();
    char *source = mmap(NULL, LEN, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *copy = calloc(2, LEN);
    for (int i = 0; i < LEN; i++) source[i] = i % 251;
    CHECK(mprotect(source, LEN, PROT_READ) == 0);
    MPI_Sendrecv(source, LEN, MPI_CHAR, !rank, 0, copy, LEN, MPI_CHAR, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);

    MPI_Win window;
    MPI_Win_create(copy + LEN, LEN, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(source, LEN, MPI_CHAR, !rank, 0, LEN, MPI_CHAR, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    CHECK(!memcmp(copy, source, LEN) && !memcmp(copy + LEN, source, LEN));
    return MPI_Finalize();
}
