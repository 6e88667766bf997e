/* Standard sends of up to 64 KiB return although every rank sends 16 MiB before it receives anything. */
// ranks: 1 2 3
#include "check.h"

enum { LONGEST = 64 << 10, MESSAGES = 256 };

int main(void) {
    static char data[LONGEST];
    start();
    int left = (rank + size - 1) % size;
    for (int i = 0; i < MESSAGES; i++)
        MPI_Send(memset(data, rank + i, LONGEST), LONGEST - i % 2 * i, MPI_CHAR, (rank + 1) % size, 0, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < MESSAGES; i++) {
        MPI_Recv(data, LONGEST, MPI_CHAR, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(data[0] == (char)(left + i) && data[LONGEST - 1 - i] == data[0]);
    }
    /* A small job on TCP needs no receive even for 1 MiB. */
    static char most[1 << 20];
    const char *transports = getenv("VOLLEY_TRANSPORTS");
    if (size > 1 && transports && !strcmp(transports, "tcp,self")) {
        MPI_Send(memset(most, rank + 1, sizeof most), sizeof most, MPI_CHAR, (rank + 1) % size, 0, MPI_COMM_WORLD);
        MPI_Recv(most, sizeof most, MPI_CHAR, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(most[0] == left + 1 && most[sizeof most - 1] == left + 1);
    }
    return MPI_Finalize();
}
