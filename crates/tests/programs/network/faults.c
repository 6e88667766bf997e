/* How a job ends when a peer or the network fails, and that it goes on when a peer is merely stopped. */
// ranks: 2
// fails cut: lost the connection to rank
// fails cut: has not answered for 1s
// fails unreachable: cannot connect to rank
// fails crash: rank 1
// fails crash: SIGKILL
// fails interface: leave none of this host's addresses (lo 127.0.0.1/8
// fails ports: none of the ports 7200 to 7200 is free
#include <signal.h>
#include <unistd.h>

#include "check.h"

enum { LARGE = 32 << 20 };

int main(int argc, char **argv) {
    const char *fault = argc > 1 ? argv[1] : "";
    if (!strcmp(fault, "interface")) setenv("VOLLEY_TCP_IF_INCLUDE", "eth7", 1);
    if (!strcmp(fault, "ports")) setenv("VOLLEY_TCP_PORT_MIN", "7200", 1), setenv("VOLLEY_TCP_PORT_RANGE", "1", 1);
    setenv("VOLLEY_TCP_TIMEOUT", "1", 1);
    /* So that the whole message leaves unasked, and fills the socket. */
    setenv("VOLLEY_EAGER_LIMIT", "32M", 1);
    start();
    int pid = getpid();
    char *data = calloc(LARGE, 1);
    if (rank == 1 && !strcmp(fault, "unreachable")) CHECK_EQ(system("ip link set lo down"), 0);
    MPI_Bcast(&pid, 1, MPI_INT, 1, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);

    if (rank == 1 && !strcmp(fault, "cut")) CHECK_EQ(system("ip link set lo down"), 0);
    if (rank == 1 && !strcmp(fault, "crash")) raise(SIGKILL);
    if (*fault) {
        MPI_Recv(data, 1, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else if (rank == 0) {
        MPI_Request request;
        kill(pid, SIGSTOP);
        MPI_Isend(data, LARGE, MPI_CHAR, 1, 0, MPI_COMM_WORLD, &request);
        sleep(2);
        kill(pid, SIGCONT);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else MPI_Recv(data, LARGE, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Finalize();
}
