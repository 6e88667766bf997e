// What a rank may conclude at once from messages to itself.
// ranks: 1
#include "check.h"

static void empty_partitions_arrive_only_when_ready(void) {
    MPI_Request requests[2];
    int arrived;
    MPI_Psend_init(NULL, 2, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(NULL, 2, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &requests[1]);
    MPI_Startall(2, requests);
    for (int partition = 0; partition < 2; partition++) {
        MPI_Parrived(requests[1], partition, &arrived);
        CHECK(!arrived);
        MPI_Pready(partition, requests[0]);
        while (!arrived) MPI_Parrived(requests[1], partition, &arrived);
    }
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void a_cancelled_send_is_settled(void) {
    MPI_Request request;
    MPI_Status status;
    int done, cancelled;
    MPI_Issend(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_SELF, &request);
    MPI_Probe(0, 1, MPI_COMM_SELF, &status);
    MPI_Cancel(&request);
    MPI_Test(&request, &done, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(done && cancelled);
}

int main(void) {
    start();
    empty_partitions_arrive_only_when_ready();
    a_cancelled_send_is_settled();
    return MPI_Finalize();
}
