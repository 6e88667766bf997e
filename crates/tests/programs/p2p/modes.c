/* Every send mode, blocking, nonblocking and persistent, round a ring, at sizes on both sides of each protocol. */
// ranks: 1 2 5
#include "check.h"

typedef int Send(const void *, int, MPI_Datatype, int, int, MPI_Comm);
typedef int Start(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

enum { MOST = 70000 };
static int out[MOST], in[MOST + 1], left, right;

static void fill(int count, int round) {
    for (int i = 0; i < count; i++) out[i] = rank * 1000003 + round * 31 + i;
    memset(in, -1, (count + 1) * sizeof(int));
}

static void verify(const int *data, int count, int round, MPI_Status *status) {
    int received;
    MPI_Get_count(status, MPI_INT, &received);
    CHECK(status->MPI_SOURCE == left && status->MPI_TAG == round && received == count);
    for (int i = 0; i < count; i++) CHECK_EQ(data[i], left * 1000003 + round * 31 + i);
    CHECK_EQ(in[count], -1);
}

/* A ready send needs to know that the receive is posted. */
static void handshake(void) {
    MPI_Sendrecv(NULL, 0, MPI_DATATYPE_NULL, left, 999, NULL, 0, MPI_INT, right, 999, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void every_mode(int count) {
    Send *sends[] = {MPI_Send, MPI_Ssend, MPI_Rsend, MPI_Bsend};
    Start *starts[] = {MPI_Isend, MPI_Issend, MPI_Irsend, MPI_Ibsend};
    Start *inits[] = {MPI_Send_init, MPI_Ssend_init, MPI_Rsend_init, MPI_Bsend_init};
    MPI_Request requests[2];
    MPI_Status statuses[2];
    for (int mode = 0; mode < 4; mode++) {
        for (int blocking = 0; blocking < 2; blocking++) {
            fill(count, mode);
            MPI_Irecv(in, count + 1, MPI_INT, left, mode, MPI_COMM_WORLD, &requests[0]);
            handshake();
            requests[1] = MPI_REQUEST_NULL;
            if (blocking) sends[mode](out, count, MPI_INT, right, mode, MPI_COMM_WORLD);
            else starts[mode](out, count, MPI_INT, right, mode, MPI_COMM_WORLD, &requests[1]);
            MPI_Waitall(2, requests, statuses);
            CHECK(requests[0] == MPI_REQUEST_NULL && requests[1] == MPI_REQUEST_NULL);
            verify(in, count, mode, &statuses[0]);
        }
        MPI_Recv_init(in, count + 1, MPI_INT, left, mode, MPI_COMM_WORLD, &requests[0]);
        inits[mode](out, count, MPI_INT, right, mode, MPI_COMM_WORLD, &requests[1]);
        for (int again = 0; again < 3; again++) {
            fill(count, mode);
            MPI_Start(&requests[0]);
            handshake();
            MPI_Startall(1, &requests[1]);
            MPI_Waitall(2, requests, statuses);
            verify(in, count, mode, &statuses[0]);
        }
        for (int i = 0; i < 2; i++) MPI_Request_free(&requests[i]);
    }
}

static void exchanges(int count) {
    MPI_Request request;
    MPI_Status status;
    fill(count, 5);
    MPI_Sendrecv(out, count, MPI_INT, right, 5, in, count, MPI_INT, left, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    verify(in, count, 5, &status);
    fill(count, 6);
    MPI_Sendrecv_replace(out, count, MPI_INT, right, 6, MPI_ANY_SOURCE, 6, MPI_COMM_WORLD, &status);
    verify(out, count, 6, &status);
    fill(count, 7);
    MPI_Isendrecv(out, count, MPI_INT, right, 7, in, count, MPI_INT, left, 7, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, &status);
    verify(in, count, 7, &status);
    fill(count, 8);
    MPI_Isendrecv_replace(out, count, MPI_INT, right, 8, left, 8, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, &status);
    verify(out, count, 8, &status);
}

static void expect_nobody(MPI_Status *status) {
    int count;
    MPI_Get_count(status, MPI_INT, &count);
    CHECK(status->MPI_SOURCE == MPI_PROC_NULL && status->MPI_TAG == MPI_ANY_TAG && count == 0);
    memset(status, 1, sizeof *status);
}

static void nobody(void) {
    MPI_Request request;
    MPI_Message message;
    MPI_Status status;
    MPI_Ssend(out, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    MPI_Recv(in, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &status);
    expect_nobody(&status);
    MPI_Irecv(in, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, &status);
    expect_nobody(&status);
    MPI_Mprobe(MPI_PROC_NULL, 0, MPI_COMM_WORLD, &message, &status);
    expect_nobody(&status);
    CHECK(message == MPI_MESSAGE_NO_PROC);
    MPI_Mrecv(in, 1, MPI_INT, &message, &status);
    expect_nobody(&status);
    CHECK(message == MPI_MESSAGE_NULL);
}

int main(void) {
    start();
    left = (rank + size - 1) % size, right = (rank + 1) % size;
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    int counts[] = {0, 1, 13, 1000, 16384, MOST};
    for (int i = 0; i < 6; i++) every_mode(counts[i]), exchanges(counts[i]);
    nobody();
    MPI_Finalize();
}
