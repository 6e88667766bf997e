/* Files written from and read into a GPU's memory. Each twin reads what the other has written. */
#include "gpu.h"

enum { COUNT = 80000 };

static void check(const char *representation, int is_collective, int count, MPI_Datatype type) {
    struct twins out = twins(DEVICE, COUNT * 10), in = twins(DEVICE, out.len);
    MPI_Datatype tile;
    MPI_Type_contiguous(100, MPI_DOUBLE, &tile);
    MPI_Type_create_resized(tile, 0, size * 800, &tile);
    MPI_File files[2];
    BOTH(MPI_File_open(WORLD, twin_ ? "device.dat" : "host.dat",
        MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &files[twin_]);
         MPI_File_set_view(files[twin_], rank * 800, MPI_DOUBLE, size > 1 ? committed(tile) : MPI_DOUBLE,
             representation, MPI_INFO_NULL);
         (is_collective ? MPI_File_write_at_all : MPI_File_write_at)(files[twin_], 0, T(out), count, type,
             MPI_STATUS_IGNORE));
    MPI_Barrier(WORLD);
    /* These reach past the end. */
    BOTH((is_collective ? MPI_File_read_at_all : MPI_File_read_at)(files[!twin_], 7, T(in), count, type,
        MPI_STATUS_IGNORE));
    SAME(in);
    BOTH(MPI_File_close(&files[twin_]));
    drop(out), drop(in);
}

int main(void) {
    start_gpu();
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    for (int is_collective = 0; is_collective < 2; is_collective++) {
        check("native", is_collective, COUNT, MPI_DOUBLE);
        check("native", is_collective, 1, gapped(2000, 10, MPI_DOUBLE));
        check("external32", is_collective, COUNT, MPI_DOUBLE);
    }
    MPI_Finalize();
}
