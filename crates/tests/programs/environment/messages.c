/* A fatal error names the rank, the call with its arguments, the cause and the cure. */
// ranks: 2
#include "check.h"

int main(int argc, char **argv) {
    const char *fault = argc > 1 ? argv[1] : "";
    double data[128] = {0};
    MPI_Request request, copy;
#define WHEN(word) if (strcmp(fault, word) == 0 && rank == 0)

    // fails early: MPI_Comm_rank failed with MPI_ERR_OTHER
    // fails early: cause: MPI is not initialized yet.
    WHEN("early") MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    start();

    // fails rank: volley: rank 0 of 2 (
    // fails rank: ): MPI_Send failed with MPI_ERR_RANK
    // fails rank:   call:  MPI_Send(count=4, datatype=MPI_DOUBLE, dest=2, tag=7, comm=MPI_COMM_WORLD)
    // fails rank:   cause: dest is 2, but the communicator has 2 ranks.
    // fails rank:   cure:  pass a rank from 0 to 1
    // fails rank:   The job is stopping because the error handler of MPI_COMM_WORLD is MPI_ERRORS_ARE_FATAL.
    WHEN("rank") MPI_Send(data, 4, MPI_DOUBLE, 2, 7, MPI_COMM_WORLD);
    // fails tag: cause: tag is -5, which is negative.
    WHEN("tag") MPI_Send(data, 4, MPI_DOUBLE, 1, -5, MPI_COMM_WORLD);
    // fails count: MPI_Recv_c(count=-3, datatype=MPI_DOUBLE, source=MPI_ANY_SOURCE, tag=MPI_ANY_TAG, comm=MPI_COMM_SELF)
    // fails count: cause: count has the value -3
    WHEN("count") MPI_Recv_c(data, -3, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    // fails buffer: cause: buf is a null pointer, but the count is 4.
    WHEN("buffer") MPI_Send(NULL, 4, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
    // fails null: cause: comm is MPI_COMM_NULL.
    WHEN("null") MPI_Send(data, 4, MPI_DOUBLE, 1, 0, MPI_COMM_NULL);
    // fails kind: cause: datatype is a communicator, not a datatype.
    WHEN("kind") MPI_Send(data, 4, (MPI_Datatype)MPI_COMM_WORLD, 1, 0, MPI_COMM_WORLD);
    // fails stale: MPI_Wait failed with MPI_ERR_REQUEST
    WHEN("stale") {
        MPI_Isend(data, 1, MPI_DOUBLE, 0, 0, MPI_COMM_SELF, &request);
        MPI_Recv(data + 1, 1, MPI_DOUBLE, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Recv_init(data, 1, MPI_DOUBLE, 0, 0, MPI_COMM_SELF, &request);
        copy = request;
        MPI_Request_free(&request);
        MPI_Wait(&copy, MPI_STATUS_IGNORE);
    }
    // fails truncate: MPI_Recv failed with MPI_ERR_TRUNCATE
    // fails truncate: 1024 bytes
    // fails truncate: 800
    if (strcmp(fault, "truncate") == 0 && rank == 1) MPI_Send(data, 128, MPI_DOUBLE, 0, 7, MPI_COMM_WORLD);
    WHEN("truncate") MPI_Recv(data, 100, MPI_DOUBLE, 1, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    // fails abort: MPI_Abort was called with the code 9
    WHEN("abort") MPI_Abort(MPI_COMM_WORLD, 9);

    MPI_Finalize();
    // fails late: cause: MPI is already finalized.
    WHEN("late") MPI_Send(data, 4, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
}
