/* Buffered sends take their room from the communicator's buffer, or else the process's, and give it back. */
// ranks: 1
#include "check.h"

enum { BYTES = 200000, ROOM = BYTES + MPI_BSEND_OVERHEAD };
static char data[BYTES], got[BYTES], process_room[2 * ROOM], comm_room[ROOM];

static int send(MPI_Comm comm, char fill) {
    memset(data, fill, BYTES);
    return MPI_Bsend(data, BYTES, MPI_CHAR, 0, 0, comm);
}

static void receive(MPI_Comm comm, char fill) {
    MPI_Recv(got, BYTES, MPI_CHAR, 0, 0, comm, MPI_STATUS_IGNORE);
    CHECK(got[0] == fill && got[BYTES - 1] == fill);
}

int main(void) {
    void *address;
    int bytes;
    MPI_Request flush;
    start();
    return_errors();
    CHECK_ERROR(send(MPI_COMM_WORLD, 'x'), MPI_ERR_BUFFER);

    MPI_Buffer_attach(process_room, sizeof process_room);
    CHECK_ERROR(MPI_Buffer_attach(comm_room, sizeof comm_room), MPI_ERR_BUFFER);
    MPI_Comm_attach_buffer(MPI_COMM_SELF, comm_room, sizeof comm_room);
    for (int round = 0; round < 3; round++) {
        CHECK(send(MPI_COMM_WORLD, 'a') == MPI_SUCCESS && send(MPI_COMM_WORLD, 'b') == MPI_SUCCESS);
        CHECK(send(MPI_COMM_SELF, 'c') == MPI_SUCCESS);
        MPI_Comm_iflush_buffer(MPI_COMM_SELF, &flush);
        receive(MPI_COMM_WORLD, 'a'), receive(MPI_COMM_WORLD, 'b'), receive(MPI_COMM_SELF, 'c');
        MPI_Wait(&flush, MPI_STATUS_IGNORE);
        MPI_Buffer_flush();
    }
    CHECK_ERROR(MPI_Bsend(process_room, sizeof process_room, MPI_CHAR, 0, 0, MPI_COMM_SELF), MPI_ERR_BUFFER);
    MPI_Comm_detach_buffer(MPI_COMM_SELF, &address, &bytes);
    CHECK(address == comm_room && bytes == sizeof comm_room);
    MPI_Buffer_detach(&address, &bytes);
    CHECK(address == process_room && bytes == sizeof process_room);

    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    for (char fill = 0; fill < 20; fill++) CHECK(send(MPI_COMM_WORLD, fill) == MPI_SUCCESS);
    for (char fill = 0; fill < 20; fill++) receive(MPI_COMM_WORLD, fill);
    MPI_Buffer_detach(&address, &bytes);
    CHECK(address == MPI_BUFFER_AUTOMATIC);
    MPI_Finalize();
}
