// Operations with a long description of their target type do not pile up in an origin that outruns its target.
// ranks: 2
// env: VOLLEY_DIRECT_WINDOWS=false
#include "window.h"

#include <sys/resource.h>

enum { BLOCKS = 50000, OPERATIONS = 300 };
static int places[BLOCKS], ones[BLOCKS];

static long peak_kib(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

int main(void) {
    start();
    MPI_Datatype irregular;
    for (int i = 1; i < BLOCKS; i++) places[i] = places[i - 1] + 2 + rand() % 3;
    MPI_Type_create_indexed_block(BLOCKS, 1, places, MPI_INT, &irregular), MPI_Type_commit(&irregular);
    for (int i = 0; i < BLOCKS; i++) ones[i] = 1;
    Window w = open_window(HEAP, 4 * BLOCKS * sizeof(int));
    MPI_Win_fence(0, w.win);
    long before = peak_kib();
    for (int i = 0; rank == 0 && i < OPERATIONS; i++) MPI_Accumulate(ones, BLOCKS, MPI_INT, 1, 0, 1, irregular, MPI_SUM, w.win);
    MPI_Win_fence(0, w.win);
    if (rank == 0) CHECK(peak_kib() - before < 12 << 10);
    for (int i = 0; rank == 1 && i < BLOCKS; i++) CHECK_EQ(((int *)w.memory)[places[i]], OPERATIONS);
    MPI_Type_free(&irregular), close_window(w);
    return MPI_Finalize();
}
