/* A transfer to a rank that has left MPI ends, even while other messages keep waking the sender. */
// ranks: 3
// env: VOLLEY_YIELD_WHEN_IDLE=true
#include <unistd.h>

#include "check.h"

static char data[1 << 18];

int main(void) {
    start();
    MPI_Win window;
    volatile int *is_sent;
    MPI_Aint bytes;
    int unit;
    MPI_Comm node;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &unit);
    if (unit < size) return MPI_Finalize();
    MPI_Win_allocate_shared(sizeof(int), 1, MPI_INFO_NULL, node, &is_sent, &window);
    MPI_Win_shared_query(window, 0, &bytes, &unit, &is_sent);
    if (rank == 0) *is_sent = 0, data[sizeof data - 1] = 7;
    MPI_Barrier(node);

    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0) {
        usleep(20000);
        MPI_Send(data, sizeof data, MPI_CHAR, 1, 0, node);
        *is_sent = 1;
    } else if (rank == 1) {
        MPI_Irecv(data, sizeof data, MPI_CHAR, 0, 0, node, &request);
    }
    int pokes = 0;
    for (; !*is_sent; usleep(2000))
        if (rank == 2) MPI_Send(NULL, 0, MPI_CHAR, 0, 1, node), pokes++;
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Bcast(&pokes, 1, MPI_INT, 2, node);
    while (rank == 0 && pokes--) MPI_Recv(NULL, 0, MPI_CHAR, 2, 1, node, MPI_STATUS_IGNORE);
    if (rank == 1) CHECK_EQ(data[sizeof data - 1], 7);
    MPI_Win_free(&window);
    MPI_Comm_free(&node);
    return MPI_Finalize();
}
