/* A message of more than 2^31 elements. */
// ranks: 2
#include "check.h"

int main(void) {
    const MPI_Count count = (1LL << 31) + 5, step = 100000007;
    MPI_Count received;
    MPI_Status status;
    int small;
    start();
    /* The sender's pages stay untouched but for the marks, so only the receiver needs the memory. */
    char *data = calloc(count, 1);
    CHECK(data);
    if (rank == 0) {
        for (MPI_Count i = count - 1; i >= 0; i -= step) data[i] = 1 + i % 100;
        MPI_Send_c(data, count, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
    } else {
        MPI_Recv_c(data, count, MPI_CHAR, 0, 0, MPI_COMM_WORLD, &status);
        for (MPI_Count i = count - 1; i >= 0; i -= step) CHECK(data[i] == 1 + i % 100 && data[i - 1] == 0);
        MPI_Get_count_c(&status, MPI_CHAR, &received);
        MPI_Get_count(&status, MPI_CHAR, &small);
        CHECK(received == count && small == MPI_UNDEFINED);
    }
    free(data);
    MPI_Finalize();
}
