/* More than 2^31 items in one call. Each buffer maps one small file many times over, so it takes little memory. */
// ranks: 2
// not over TCP: it would take long, and p2p/large_count.c covers such sizes there
#define _GNU_SOURCE
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"

static const MPI_Count TILE = 1 << 20, COUNT = (1LL << 31) + (1 << 20);

/* The last tile is private, so only an operation that gets to the end changes it. */
static unsigned char *tiled(int value, int last_value) {
    unsigned char *bytes = mmap(NULL, COUNT, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    int file = memfd_create("tile", 0);
    CHECK(bytes != MAP_FAILED && file >= 0 && ftruncate(file, TILE) == 0);
    for (MPI_Count at = 0; at < COUNT - TILE; at += TILE)
        CHECK(mmap(bytes + at, TILE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE, file, 0) == bytes + at);
    memset(bytes, value, TILE), memset(bytes + COUNT - TILE, last_value, TILE);
    return bytes;
}

int main(void) {
    start();
    unsigned char *out = tiled(1 + rank, 10 + rank), *in = tiled(0, 0);
    MPI_Allreduce_c(out, in, COUNT, MPI_UNSIGNED_CHAR, MPI_SUM, MPI_COMM_WORLD);
    CHECK(in[0] == 3 && in[COUNT - 1] == 21);
    return MPI_Finalize();
}
