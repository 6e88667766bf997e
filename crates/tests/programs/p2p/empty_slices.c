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

    /* With data it is refused, even where a displacement or a datatype leads from there to real memory. */
    char data[2];
    MPI_Aint address;
    MPI_Datatype absolute;
    MPI_Get_address(data, &address);
    MPI_Type_create_hindexed_block(1, 1, &address, MPI_BYTE, &absolute);
    MPI_Type_commit(&absolute);
    CHECK_ERROR(MPI_Send(empty, 1, absolute, 0, 0, world), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Allgatherv(data, 1, MPI_BYTE, empty, (int[]){1}, (int[]){8192}, MPI_BYTE, world), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Allgatherv(data, 1, MPI_BYTE, NULL, (int[]){1}, (int[]){-8192}, MPI_BYTE, world), MPI_ERR_BUFFER);

    MPI_Win win;
    CHECK_ERROR(MPI_Buffer_attach(empty, 1), MPI_ERR_BUFFER);
    CHECK(MPI_Buffer_attach(empty, 0) == MPI_SUCCESS);
    CHECK_ERROR(MPI_Win_create(empty, 1, 1, MPI_INFO_NULL, world, &win), MPI_ERR_BUFFER);
    CHECK(MPI_Win_create(empty, 0, 1, MPI_INFO_NULL, world, &win) == MPI_SUCCESS);
    MPI_Win_free(&win);
    return MPI_Finalize();
}
