/* More than 2^31 items in one call of each kind. A buffer maps one small file many times over, to save memory. */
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

#define WORLD MPI_COMM_WORLD
#define TYPE MPI_UNSIGNED_CHAR

static unsigned char *out, *in;

/* Checks both ends of `in`, and clears them. */
#define ARRIVED(first, last) (CHECK(in[0] == (first) && in[COUNT - 1] == (last)), memset(in, 0, TILE), in[COUNT - 1] = 0)

static void collectives(void) {
    MPI_Allreduce_c(out, in, COUNT, TYPE, MPI_SUM, WORLD);
    ARRIVED(3, 21);
    MPI_Reduce_c(out, in, COUNT, TYPE, MPI_SUM, 1, WORLD);
    ARRIVED(3 * rank, 21 * rank);
    MPI_Exscan_c(out, in, COUNT, TYPE, MPI_SUM, WORLD);
    ARRIVED(rank, 10 * rank);
    MPI_Bcast_c(rank ? in : out, COUNT, TYPE, 0, WORLD);
    ARRIVED(rank, 10 * rank);

    /* All of rank 0's data goes to rank 1. */
    MPI_Count none[] = {0, 0}, to_last[] = {0, COUNT}, from_first[] = {COUNT, 0};
    MPI_Aint places[] = {0, 0};
    MPI_Alltoallv_c(out, rank ? none : to_last, places, TYPE, in, rank ? from_first : none, places, TYPE, WORLD);
    ARRIVED(rank, 10 * rank);
    MPI_Gatherv_c(out, from_first[rank], TYPE, in, from_first, places, TYPE, 1, WORLD);
    ARRIVED(rank, 10 * rank);
    MPI_Scatterv_c(out, to_last, places, TYPE, in, to_last[rank], TYPE, 0, WORLD);
    ARRIVED(rank, 10 * rank);
    MPI_Allgatherv_c(MPI_IN_PLACE, 0, TYPE, rank ? in : out, from_first, places, TYPE, WORLD);
    ARRIVED(rank, 10 * rank);
    MPI_Reduce_scatter_c(out, in, to_last, TYPE, MPI_SUM, WORLD);
    ARRIVED(3 * rank, 21 * rank);
}

static void window(void) {
    MPI_Win win;
    MPI_Win_create(in, COUNT, 1, MPI_INFO_NULL, WORLD, &win);
    MPI_Win_fence(0, win);
    if (rank == 0) MPI_Put_c(out, COUNT, TYPE, 1, 0, COUNT, TYPE, win);
    MPI_Win_fence(0, win);
    if (rank == 0) MPI_Accumulate_c(out, COUNT, TYPE, 1, 0, COUNT, TYPE, MPI_BOR, win);
    MPI_Win_fence(0, win);
    if (rank == 0) MPI_Get_c(in, COUNT, TYPE, 1, 0, COUNT, TYPE, win);
    MPI_Win_fence(0, win);
    ARRIVED(1, 10);
    MPI_Win_free(&win);
}

/* Devices take the place of a long file. */
static void files_and_packing(void) {
    MPI_File file;
    MPI_Status status;
    MPI_Count moved = 0;
    MPI_Pack_c(out, COUNT, TYPE, in, COUNT, &moved, WORLD);
    CHECK(moved == COUNT && in[COUNT - 1] == 10 + rank);
    MPI_File_open(MPI_COMM_SELF, "/dev/zero", MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    CHECK_EQ((rank ? MPI_File_read_at_c(file, 0, in, COUNT, TYPE, &status)
                   : MPI_File_write_at_c(file, 0, out, COUNT, TYPE, &status)), MPI_SUCCESS);
    MPI_Get_count_c(&status, TYPE, &moved);
    CHECK_EQ(moved, COUNT);
    ARRIVED(1 - rank, 10 - 10 * rank);
    MPI_File_close(&file);
}

int main(void) {
    start();
    out = tiled(1 + rank, 10 + rank), in = tiled(0, 0);
    collectives(), window(), files_and_packing();
    return MPI_Finalize();
}
