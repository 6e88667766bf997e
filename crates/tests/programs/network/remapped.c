/* Memory that is unmapped, and mapped again at the same address, never sends old data or takes new data in vain.
 * Each piece is a registration of its own, since a page that is never sent lies between it and the next. */
// ranks: 2
#include <sys/mman.h>

#include "check.h"

enum { PIECES = 130, PIECE = 128 << 10, STRIDE = PIECE + (64 << 10), LEN = PIECES * STRIDE };

static char value(int round, int piece) { return 1 + (round * 41 + piece) % 100; }

static void check_pieces(const char *memory, int round) {
    for (int at = 0; at < LEN; at += 2048) CHECK_EQ(memory[at], at % STRIDE < PIECE ? value(round, at / STRIDE) : 0);
}

int main(void) {
    start();
    char *memory = mmap(NULL, LEN, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    for (int round = 0; round < 5; round++) {
        /* By turns it is unmapped first, and replaced in one call. */
        if (round % 2) CHECK(munmap(memory, LEN) == 0);
        CHECK(mmap(memory, LEN, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == memory);
        MPI_Win window = MPI_WIN_NULL;
        if (round >= 3) {
            MPI_Win_create(memory, rank ? LEN : 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
            MPI_Win_fence(0, window);
        }
        MPI_Request requests[PIECES];
        for (int piece = 0; piece < PIECES; piece++) {
            char *place = memory + piece * STRIDE;
            if (rank == 0) memset(place, value(round, piece), PIECE);
            requests[piece] = MPI_REQUEST_NULL;
            if (window == MPI_WIN_NULL && rank == 1)
                MPI_Irecv(place, PIECE, MPI_CHAR, 0, piece, MPI_COMM_WORLD, &requests[piece]);
        }
        MPI_Barrier(MPI_COMM_WORLD);
        for (int piece = 0; piece < PIECES && rank == 0; piece++) {
            char *place = memory + piece * STRIDE;
            if (window == MPI_WIN_NULL) MPI_Isend(place, PIECE, MPI_CHAR, 1, piece, MPI_COMM_WORLD, &requests[piece]);
            else MPI_Put(place, PIECE, MPI_CHAR, 1, piece * STRIDE, PIECE, MPI_CHAR, window);
        }
        for (int piece = 0; piece < PIECES; piece++) MPI_Wait(&requests[piece], MPI_STATUS_IGNORE);
        if (window != MPI_WIN_NULL) {
            MPI_Win_fence(0, window);
            MPI_Win_free(&window);
        }
        check_pieces(memory, round);
    }
    return MPI_Finalize();
}
