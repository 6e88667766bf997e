/* Which sockets a rank has, and what becomes of strangers at its port. */
// ranks: 8
// env: VOLLEY_TRANSPORTS=self,sm,tcp
// env: OMPI_MCA_btl_tcp_port_min_v4=7100 OMPI_MCA_btl_tcp_port_range_v4=8 OMPI_MCA_btl_tcp_if_include=127.0.0.0/8
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "check.h"

enum { SILENT_STRANGERS = 20 };

/* Counts the internet sockets, and finds the port of the one that listens. */
static int count_sockets(int *port) {
    int count = 0;
    for (int fd = 0; fd < 1024; fd++) {
        struct sockaddr_in6 address;
        int listens;
        socklen_t len = sizeof address, int_len = sizeof listens;
        if (getsockname(fd, (struct sockaddr *)&address, &len) != 0) continue;
        if (address.sin6_family != AF_INET && address.sin6_family != AF_INET6) continue;
        count++;
        getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &int_len);
        if (listens) *port = ntohs(address.sin6_port);
        /* Not even the listener paces, since what it accepts would go on doing so. */
        char control[16] = "";
        getsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, control, &(socklen_t){sizeof control - 1});
        CHECK(!strcmp(control, "reno"));
    }
    return count;
}

static int call(int port) {
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(connect(fd, (struct sockaddr *)&address, sizeof address) == 0);
    return fd;
}

int main(void) {
    start();
    int port = 0, got, silent[SILENT_STRANGERS];
    if (strstr(getenv("VOLLEY_TRANSPORTS"), "sm")) {
        MPI_Allreduce(&rank, &got, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        CHECK_EQ(count_sockets(&port), 0);
        return MPI_Finalize();
    }
    count_sockets(&port);
    if (getenv("OMPI_MCA_btl_tcp_port_min_v4")) CHECK(port >= 7100 && port < 7108);

    char noise[200] = "GET / HTTP/1.0";
    int talker = call(port);
    CHECK(write(talker, noise, sizeof noise) == sizeof noise);
    CHECK(read(talker, noise, sizeof noise) <= 0);
    close(talker);

    /* A rank that has finished would add the connections of its last barrier, so each counts while others wait. */
    int partner = rank ^ 1;
    MPI_Sendrecv(&rank, 1, MPI_INT, partner, 0, &got, 1, MPI_INT, partner, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_EQ(got, partner);
    while (count_sockets(&port) != 2) usleep(1000);
    char name[16];
    sprintf(name, "%d-%d", getppid(), rank);
    fclose(fopen(name, "w"));
    for (int other = 0; other < size; other++) {
        sprintf(name, "%d-%d", getppid(), other);
        while (access(name, F_OK) != 0) usleep(1000);
    }

    for (int i = 0; i < SILENT_STRANGERS; i++) silent[i] = call(port);
    MPI_Allreduce(&rank, &got, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK_EQ(got, size * (size - 1) / 2);
    for (int i = 0; i < SILENT_STRANGERS; i++) close(silent[i]);

    MPI_Comm sharing;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &sharing);
    MPI_Comm_size(sharing, &got);
    CHECK_EQ(got, 1);
    MPI_Finalize();
}
