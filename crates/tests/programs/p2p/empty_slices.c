// Rust gives an empty slice of bytes the address 1, which is also MPI_IN_PLACE.
// ranks: 1
#include "check.h"

int main(void) {
    MPI_Comm world = MPI_COMM_WORLD;
    void *empty = MPI_IN_PLACE;
    int position = 0;
    start();
    return_errors();
    CHECK(MPI_Sendrecv(empty, 0, MPI_BYTE, 0, 0, empty, 0, MPI_BYTE, 0, 0, world, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    CHECK(MPI_Bcast(empty, 0, MPI_BYTE, 0, world) == MPI_SUCCESS);
    CHECK(MPI_Pack(empty, 0, MPI_BYTE, empty, 0, &position, world) == MPI_SUCCESS);
    CHECK_ERROR(MPI_Send(empty, 1, MPI_BYTE, 0, 0, world), MPI_ERR_BUFFER);
    return MPI_Finalize();
}
