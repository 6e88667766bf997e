/* A cancelled send to the own rank is settled when MPI_Cancel returns, whatever else is arriving. */
// ranks: 1 2 3
#include "check.h"

enum { ROUNDS = 20, LONG = 40000 };
static char data[LONG];

int main(void) {
    start();
    MPI_Request request;
    MPI_Status status;
    MPI_Message message;
    int flag;
    for (int round = 0; round < ROUNDS; round++) {
        /* Each piece of a message that nobody expects ends a poll. */
        MPI_Send(data, LONG, MPI_CHAR, (rank + 1) % size, round, MPI_COMM_WORLD);
        MPI_Issend(data, LONG, MPI_CHAR, 0, 0, MPI_COMM_SELF, &request);
        MPI_Cancel(&request);
        MPI_Test(&request, &flag, &status);
        CHECK(flag);
        MPI_Test_cancelled(&status, &flag);
        CHECK(flag);
    }
    for (int round = 0; round < ROUNDS; round++)
        MPI_Recv(data, LONG, MPI_CHAR, (rank + size - 1) % size, round, MPI_COMM_WORLD, MPI_STATUS_IGNORE);

    /* A matched probe has made it too late. */
    MPI_Issend(data, 1, MPI_CHAR, 0, 0, MPI_COMM_SELF, &request);
    MPI_Mprobe(0, 0, MPI_COMM_SELF, &message, MPI_STATUS_IGNORE);
    MPI_Cancel(&request);
    MPI_Mrecv(data + 1, 1, MPI_CHAR, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &flag);
    CHECK(!flag);
    return MPI_Finalize();
}
