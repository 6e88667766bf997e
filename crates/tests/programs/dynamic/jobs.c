/* A server meets clients that are jobs of their own. It outlives one that is killed after disconnecting. */
// ranks: 2
// fails connected: to rank 0 of a connected job
#include <signal.h>
#include <unistd.h>

#include "check.h"

enum { LARGE = 3 << 20 };

static int be_client(const char *port, const char *end) {
    MPI_Comm server;
    MPI_Request request;
    char *data = malloc(LARGE);
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &server);
    memset(data, *end, LARGE);
    MPI_Isend(data, LARGE, MPI_CHAR, 1, 0, server, &request);
    if (!strcmp(end, "finalized")) return MPI_Request_free(&request), MPI_Finalize();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (!strcmp(end, "disconnected")) {
        MPI_Comm_disconnect(&server);
        /* The server may not have left MPI_Comm_disconnect yet. */
        while (access("left-0", F_OK) != 0 || access("left-1", F_OK) != 0) usleep(1000);
    }
    return raise(SIGKILL);
}

static void serve(const char *program, const char *port, const char *end) {
    char command[2 * MPI_MAX_PORT_NAME], *data = calloc(LARGE, 1);
    MPI_Comm client;
    snprintf(command, sizeof command, "exec %s %s %s", program, port, end);
    FILE *process = rank == 0 ? popen(command, "r") : NULL;
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &client);
    if (rank == 1) {
        usleep(20000);
        MPI_Recv(data, LARGE, MPI_CHAR, 0, 0, client, MPI_STATUS_IGNORE);
        CHECK(data[0] == *end && data[LARGE - 1] == *end);
    }
    if (!strcmp(end, "disconnected")) {
        MPI_Comm_disconnect(&client);
        fclose(fopen(rank == 0 ? "left-0" : "left-1", "w"));
    } else if (!strcmp(end, "connected")) MPI_Barrier(client);
    if (process) CHECK_EQ(pclose(process) == 0, !strcmp(end, "finalized"));
    MPI_Barrier(MPI_COMM_WORLD);
    free(data);
}

int main(int argc, char **argv) {
    char port[MPI_MAX_PORT_NAME] = "";
    setenv("VOLLEY_TCP_TIMEOUT", "1", 1);
    start();
    if (argc == 3) return be_client(argv[1], argv[2]);
    if (rank == 0) MPI_Open_port(MPI_INFO_NULL, port);
    if (argc == 2) serve(argv[0], port, argv[1]);
    serve(argv[0], port, "finalized");
    serve(argv[0], port, "disconnected");
    /* A loss would be reported within the timeout. */
    usleep(1200000);
    MPI_Finalize();
}
