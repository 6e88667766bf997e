/* Connections outlive a session, and what was sent arrives although its sender exits at once. */
// ranks: 3
#include <unistd.h>

#include "check.h"

enum { LEN = 50000 };

int main(void) {
    static int data[LEN];
    for (int round = 0; round < 3; round++) {
        MPI_Session session;
        MPI_Group group;
        MPI_Comm comm;
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
        MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
        MPI_Comm_create_from_group(group, "round", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
        MPI_Comm_rank(comm, &rank);
        MPI_Comm_size(comm, &size);
        data[LEN - 1] = rank + round;
        if (rank > 0) MPI_Send(data, LEN, MPI_INT, 0, 0, comm);
        else usleep(20000);
        for (int from = 1; rank == 0 && from < size; from++) {
            MPI_Recv(data, LEN, MPI_INT, from, 0, comm, MPI_STATUS_IGNORE);
            CHECK_EQ(data[LEN - 1], from + round);
        }
        MPI_Group_free(&group);
        MPI_Comm_free(&comm);
        MPI_Session_finalize(&session);
    }
}
