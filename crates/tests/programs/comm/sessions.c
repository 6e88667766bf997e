// Sessions work before, beside and after MPI_Init, and their communicators use their buffers and process sets.
// ranks: 1 3
#include "check.h"

static void use_a_session(void) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm, part;
    MPI_Info info;
    char name[MPI_MAX_PSET_NAME_LEN];
    int left, bytes;
    void *buffer;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    CHECK_ERROR(MPI_Group_from_session_pset(session, "mpi://NOBODY", &group), MPI_ERR_ARG);
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &(int){sizeof name}, name);
    CHECK(!strcmp(name, "mpi://WORLD"));
    MPI_Group_from_session_pset(session, name, &group);
    MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&group);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);

    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_pset_name", name);
    MPI_Comm_split_type(comm, MPI_COMM_TYPE_RESOURCE_GUIDED, 0, info, &part);
    MPI_Info_free(&info);
    MPI_Session_attach_buffer(session, MPI_BUFFER_AUTOMATIC, 0);
    MPI_Bsend(&rank, 1, MPI_INT, (rank + 1) % size, 0, part);
    MPI_Recv(&left, 1, MPI_INT, MPI_ANY_SOURCE, 0, part, MPI_STATUS_IGNORE);
    CHECK_EQ(left, (rank + size - 1) % size);
    MPI_Session_detach_buffer(session, &buffer, &bytes);

    MPI_Comm_disconnect(&part);
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
    CHECK(session == MPI_SESSION_NULL);
}

int main(void) {
    int initialized;
    for (int round = 0; round < 20; round++) use_a_session();
    MPI_Initialized(&initialized);
    CHECK(!initialized);
    start();
    use_a_session();
    MPI_Finalize();
    use_a_session();
}
