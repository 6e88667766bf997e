/* The waits and tests, on requests that are null, inactive, pending, complete, cancelled and failed. */
// ranks: 1
#include "check.h"

static int values[4];
static MPI_Request requests[4];
static MPI_Status statuses[4];
static int indices[4], flag, which, count;

static void deliver(int tag, int ints) {
    int data[2] = {100 + tag, 0};
    MPI_Send(data, ints, MPI_INT, 0, tag, MPI_COMM_WORLD);
}

/* Request 0 is null, 1 is inactive, and 2 and 3 wait for the tags 2 and 3. */
static void post(void) {
    for (int tag = 2; tag < 4; tag++) MPI_Irecv(&values[tag], 1, MPI_INT, 0, tag, MPI_COMM_WORLD, &requests[tag]);
}

static void expect_empty(MPI_Status *status) {
    MPI_Get_count(status, MPI_INT, &count);
    MPI_Test_cancelled(status, &flag);
    CHECK(status->MPI_SOURCE == MPI_ANY_SOURCE && status->MPI_TAG == MPI_ANY_TAG && count == 0 && !flag);
}

static void nothing_active(void) {
    MPI_Waitany(4, requests, &which, statuses);
    CHECK_EQ(which, MPI_UNDEFINED);
    expect_empty(statuses);
    MPI_Testany(4, requests, &which, &flag, statuses);
    CHECK(flag && which == MPI_UNDEFINED);
    MPI_Waitsome(4, requests, &count, indices, statuses);
    CHECK_EQ(count, MPI_UNDEFINED);
    MPI_Testsome(4, requests, &count, indices, statuses);
    CHECK_EQ(count, MPI_UNDEFINED);
    MPI_Waitall(4, requests, statuses);
    for (int i = 0; i < 4; i++) expect_empty(&statuses[i]);
    CHECK(requests[1] != MPI_REQUEST_NULL);
}

static void one_by_one(void) {
    post();
    MPI_Testany(4, requests, &which, &flag, statuses);
    CHECK(!flag && which == MPI_UNDEFINED);
    MPI_Testsome(4, requests, &count, indices, statuses);
    CHECK_EQ(count, 0);
    deliver(3, 1);
    do MPI_Request_get_status(requests[3], &flag, statuses); while (!flag);
    MPI_Request_get_status_any(4, requests, &which, &flag, statuses);
    CHECK(flag && which == 3 && statuses[0].MPI_TAG == 3);
    MPI_Request_get_status_some(4, requests, &count, indices, statuses);
    CHECK(count == 1 && indices[0] == 3);
    MPI_Request_get_status_all(4, requests, &flag, statuses);
    CHECK(!flag);
    MPI_Testall(4, requests, &flag, statuses);
    CHECK(!flag && requests[3] != MPI_REQUEST_NULL);
    MPI_Waitany(4, requests, &which, statuses);
    CHECK(which == 3 && values[3] == 103 && requests[3] == MPI_REQUEST_NULL);
    deliver(2, 1);
    MPI_Waitsome(4, requests, &count, indices, statuses);
    CHECK(count == 1 && indices[0] == 2 && statuses[0].MPI_TAG == 2 && values[2] == 102);
}

static void failures(void) {
    post();
    deliver(2, 2), deliver(3, 1);
    CHECK_ERROR(MPI_Waitall(4, requests, statuses), MPI_ERR_IN_STATUS);
    for (int i = 0; i < 4; i++) CHECK_EQ(statuses[i].MPI_ERROR, i == 2 ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    CHECK(statuses[2].MPI_TAG == 2 && requests[2] == MPI_REQUEST_NULL && values[3] == 103);

    post();
    deliver(2, 1), deliver(3, 1);
    statuses[2].MPI_ERROR = 77;
    do MPI_Testall(4, requests, &flag, statuses); while (!flag);
    CHECK_EQ(statuses[2].MPI_ERROR, MPI_SUCCESS);

    /* A wait for one request leaves the error field alone, unless the status is the empty one. */
    post();
    deliver(2, 1), deliver(3, 1);
    statuses[0].MPI_ERROR = 77;
    MPI_Wait(&requests[2], statuses), MPI_Wait(&requests[3], statuses);
    CHECK_EQ(statuses[0].MPI_ERROR, 77);
    MPI_Wait(&requests[3], statuses);
    CHECK_EQ(statuses[0].MPI_ERROR, MPI_SUCCESS);

    post();
    MPI_Request stale = requests[2];
    deliver(2, 1), deliver(3, 1);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    CHECK_ERROR(MPI_Wait(&stale, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
    CHECK_ERROR(MPI_Waitany(1, &stale, &which, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
    CHECK_ERROR(MPI_Start(&requests[0]), MPI_ERR_REQUEST);
    CHECK_ERROR(MPI_Request_free(&requests[0]), MPI_ERR_REQUEST);
    CHECK_ERROR(MPI_Wait(NULL, MPI_STATUS_IGNORE), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Waitall(-1, requests, MPI_STATUSES_IGNORE), MPI_ERR_COUNT);
}

static void cancellation(void) {
    MPI_Start(&requests[1]);
    CHECK_ERROR(MPI_Start(&requests[1]), MPI_ERR_REQUEST);
    MPI_Cancel(&requests[1]);
    MPI_Wait(&requests[1], statuses);
    MPI_Test_cancelled(statuses, &flag);
    CHECK(flag);
    MPI_Start(&requests[1]);
    deliver(1, 1);
    MPI_Wait(&requests[1], statuses);
    MPI_Test_cancelled(statuses, &flag);
    CHECK(!flag && values[1] == 101);
}

static void accessors(void) {
    MPI_Status_set_source(statuses, 4);
    MPI_Status_set_tag(statuses, 5);
    MPI_Status_set_error(statuses, MPI_ERR_IO);
    MPI_Status_set_cancelled(statuses, 1);
    MPI_Status_get_source(statuses, &indices[0]);
    MPI_Status_get_tag(statuses, &indices[1]);
    MPI_Status_get_error(statuses, &indices[2]);
    MPI_Test_cancelled(statuses, &flag);
    CHECK(indices[0] == 4 && indices[1] == 5 && indices[2] == MPI_ERR_IO && statuses->MPI_SOURCE == 4 && flag);
    CHECK_ERROR(MPI_Status_set_tag(MPI_STATUS_IGNORE, 5), MPI_ERR_ARG);
}

int main(void) {
    start();
    return_errors();
    for (int i = 0; i < 4; i++) requests[i] = MPI_REQUEST_NULL;
    MPI_Recv_init(&values[1], 1, MPI_INT, 0, 1, MPI_COMM_WORLD, &requests[1]);
    nothing_active();
    one_by_one();
    failures();
    cancellation();
    accessors();
    MPI_Request_free(&requests[1]);
    MPI_Finalize();
}
