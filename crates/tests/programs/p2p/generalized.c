/* A generalized request completes when the program says so, from any thread, and runs its callbacks in order. */
// ranks: 1
#include <pthread.h>
#include <unistd.h>

#include "check.h"

static char calls[16];
static int query_result;

static int query(void *state, MPI_Status *status) {
    strcat(state, "q");
    status->MPI_SOURCE = 11;
    status->MPI_TAG = 12;
    MPI_Status_set_cancelled(status, strchr(state, 'c') != NULL);
    return query_result;
}

static int release(void *state) { return strcat(state, "f"), MPI_SUCCESS; }
static int cancel(void *state, int complete) { return strcat(state, complete ? "C" : "c"), MPI_SUCCESS; }

static MPI_Request begin(void) {
    MPI_Request request;
    calls[0] = 0;
    MPI_Grequest_start(query, release, cancel, calls, &request);
    return request;
}

static void *complete_soon(void *request) {
    usleep(20000);
    MPI_Grequest_complete(request);
    return NULL;
}

int main(void) {
    MPI_Status status;
    pthread_t thread;
    int flag;
    start_threads(MPI_THREAD_MULTIPLE);
    return_errors();

    MPI_Request request = begin(), copy;
    MPI_Test(&request, &flag, &status);
    CHECK(!flag);
    pthread_create(&thread, NULL, complete_soon, request);
    MPI_Wait(&request, &status);
    pthread_join(thread, NULL);
    CHECK(strcmp(calls, "qf") == 0 && status.MPI_SOURCE == 11 && status.MPI_TAG == 12 && request == MPI_REQUEST_NULL);

    request = begin();
    MPI_Cancel(&request);
    MPI_Grequest_complete(request);
    MPI_Cancel(&request);
    MPI_Request_get_status(request, &flag, &status);
    CHECK(flag);
    MPI_Waitall(1, &request, &status);
    MPI_Test_cancelled(&status, &flag);
    CHECK(strcmp(calls, "cCqqf") == 0 && flag);

    copy = request = begin();
    MPI_Request_free(&request);
    CHECK(calls[0] == 0 && request == MPI_REQUEST_NULL);
    MPI_Grequest_complete(copy);
    CHECK(strcmp(calls, "f") == 0);

    request = begin();
    query_result = MPI_ERR_IO;
    MPI_Grequest_complete(request);
    CHECK_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_IO);
    MPI_Finalize();
}
