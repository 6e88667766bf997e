/* A probe leaves its message in the queue; a matched probe takes it out. A short receive writes nothing past its end. */
// ranks: 2 3
#include "check.h"

enum { LONG = 100000 };
static int data[LONG];

static void receive_from(int source) {
    MPI_Status status;
    MPI_Message first, second;
    MPI_Request request;
    int count, flag;
    MPI_Probe(source, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    CHECK(status.MPI_TAG == 1 && count == 3);
    MPI_Mprobe(source, MPI_ANY_TAG, MPI_COMM_WORLD, &first, &status);
    CHECK_EQ(status.MPI_TAG, 1);
    do MPI_Improbe(source, MPI_ANY_TAG, MPI_COMM_WORLD, &flag, &second, &status); while (!flag);
    CHECK_EQ(status.MPI_TAG, 2);
    MPI_Imrecv(data, LONG, MPI_INT, &second, &request);
    MPI_Wait(&request, &status);
    CHECK(data[LONG - 1] == source && status.MPI_SOURCE == source && second == MPI_MESSAGE_NULL);
    second = first;
    MPI_Mrecv(data, 3, MPI_INT, &first, &status);
    CHECK(status.MPI_TAG == 1 && first == MPI_MESSAGE_NULL);
    CHECK_ERROR(MPI_Mrecv(data, 3, MPI_INT, &second, &status), MPI_ERR_REQUEST);

    for (int room = 2; room < LONG; room += LONG / 2) {
        memset(data, 0, sizeof data);
        CHECK_ERROR(MPI_Recv(data, room, MPI_INT, source, MPI_ANY_TAG, MPI_COMM_WORLD, &status), MPI_ERR_TRUNCATE);
        CHECK(status.MPI_SOURCE == source && status.MPI_TAG == 3);
        for (int i = room; i < LONG; i++) CHECK_EQ(data[i], 0);
    }
    MPI_Iprobe(source, MPI_ANY_TAG, MPI_COMM_WORLD, &flag, &status);
    CHECK(!flag);
}

int main(void) {
    start();
    return_errors();
    if (rank == 0) {
        for (int source = 1; source < size; source++) receive_from(source);
    } else {
        for (int i = 0; i < LONG; i++) data[i] = rank;
        MPI_Send(data, 3, MPI_INT, 0, 1, MPI_COMM_WORLD);
        MPI_Send(data, LONG, MPI_INT, 0, 2, MPI_COMM_WORLD);
        MPI_Send(data, 3, MPI_INT, 0, 3, MPI_COMM_WORLD);
        MPI_Send(data, LONG, MPI_INT, 0, 3, MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
