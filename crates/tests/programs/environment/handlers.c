/* Errors reach the right handler, and a program can add classes and codes of its own. */
// ranks: 1
#include "check.h"

static MPI_Comm seen_comm;
static int seen_code;

static void record(MPI_Comm *comm, int *code, ...) {
    seen_comm = *comm;
    seen_code = *code;
}

static void for_windows(MPI_Win *win, int *code, ...) { FAIL("a window's handler was called"); }

static void handlers(void) {
    MPI_Errhandler handler, got;
    MPI_Request request;
    int data[2] = {1, 2};
    MPI_Comm_create_errhandler(record, &handler);
    CHECK(MPI_Errhandler_fromint(MPI_Errhandler_toint(handler)) == handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPI_Comm_get_errhandler(MPI_COMM_WORLD, &got);
    CHECK(got == handler);
    MPI_Errhandler_free(&got);
    MPI_Errhandler_free(&handler);
    CHECK(handler == MPI_ERRHANDLER_NULL);

    CHECK_ERROR(MPI_Send(data, 1, MPI_INT, 9, 0, MPI_COMM_WORLD), MPI_ERR_RANK);
    CHECK(seen_comm == MPI_COMM_WORLD && seen_code == MPI_ERR_RANK);
    CHECK_ERROR(MPI_Send(data, 1, MPI_INT, 0, 0, MPI_COMM_NULL), MPI_ERR_COMM);
    CHECK(seen_comm == MPI_COMM_SELF);
    CHECK_EQ(MPI_Comm_call_errhandler(MPI_COMM_WORLD, MPI_ERR_OTHER), MPI_SUCCESS);
    CHECK(seen_comm == MPI_COMM_WORLD && seen_code == MPI_ERR_OTHER);

    /* A request's error goes to the request's communicator. */
    seen_comm = MPI_COMM_NULL;
    MPI_Irecv(data, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
    MPI_Send(data, 2, MPI_INT, 0, 0, MPI_COMM_WORLD);
    CHECK_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    CHECK(seen_comm == MPI_COMM_WORLD && request == MPI_REQUEST_NULL);

    MPI_Win_create_errhandler(for_windows, &handler);
    CHECK_ERROR(MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler), MPI_ERR_ERRHANDLER);
    got = handler;
    MPI_Errhandler_free(&handler);
    CHECK_ERROR(MPI_Errhandler_free(&got), MPI_ERR_ERRHANDLER);
}

static void codes(void) {
    char text[MPI_MAX_ERROR_STRING];
    int class, code, got, length;
    MPI_Error_string(MPI_ERR_RANK, text, &length);
    CHECK(strstr(text, "invalid rank") && strstr(text, "MPI_Send: dest is 9") && length == (int)strlen(text));

    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    CHECK(class > MPI_ERR_LASTCODE && code != class);
    MPI_Error_class(code, &got);
    CHECK_EQ(got, class);
    MPI_Error_string(code, text, &length);
    CHECK_EQ(length, 0);
    MPI_Add_error_string(code, "the mesh is tangled");
    MPI_Error_string(code, text, &length);
    CHECK(strcmp(text, "the mesh is tangled") == 0);

    CHECK_ERROR(MPI_Add_error_string(MPI_ERR_RANK, "mine"), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Remove_error_class(class), MPI_ERR_ARG);
    CHECK_EQ(MPI_Remove_error_string(code), MPI_SUCCESS);
    CHECK_EQ(MPI_Remove_error_code(code), MPI_SUCCESS);
    CHECK_EQ(MPI_Remove_error_class(class), MPI_SUCCESS);
    CHECK_ERROR(MPI_Error_class(code, &got), MPI_ERR_ARG);
}

int main(void) {
    start();
    handlers();
    codes();
    MPI_Finalize();
}
