/* Ports, names and MPI_Comm_join, between the two halves of one job. */
// ranks: 2 5
#include <arpa/inet.h>
#include <unistd.h>

#include "check.h"

/* Checks who is on the other side, and disconnects. */
static void use(MPI_Comm inter, int remote_sum) {
    int sum;
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, inter);
    CHECK_EQ(sum, remote_sum);
    MPI_Comm_disconnect(&inter);
    CHECK(inter == MPI_COMM_NULL);
}

static void join_first_two(void) {
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t len = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (rank == 0) {
        CHECK(bind(fd, (void *)&address, len) == 0 && listen(fd, 1) == 0 && getsockname(fd, (void *)&address, &len) == 0);
        MPI_Send(&address, len, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        fd = accept(fd, NULL, NULL);
    } else {
        MPI_Recv(&address, len, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(connect(fd, (void *)&address, len) == 0);
    }
    MPI_Comm inter;
    char byte;
    MPI_Comm_join(fd, &inter);
    CHECK(write(fd, "x", 1) == 1 && read(fd, &byte, 1) == 1 && byte == 'x');
    use(inter, 1 - rank);
}

int main(void) {
    start();
    return_errors();
    MPI_Comm half, inter;
    char port[MPI_MAX_PORT_NAME] = "";
    int serves = rank % 2 == 0, remote_sum = 0, half_size, half_rank;
    for (int other = serves; other < size; other += 2) remote_sum += other;
    MPI_Comm_split(MPI_COMM_WORLD, serves, 0, &half);
    MPI_Comm_size(half, &half_size);
    MPI_Comm_rank(half, &half_rank);
    int root = half_size - 1, is_root = half_rank == root;

    CHECK_ERROR(MPI_Lookup_name("ocean", MPI_INFO_NULL, port), MPI_ERR_NAME);
    MPI_Barrier(MPI_COMM_WORLD);
    if (serves && is_root) {
        CHECK_EQ(MPI_Open_port(MPI_INFO_NULL, port), MPI_SUCCESS);
        CHECK(strlen(port) < 256);
        CHECK_EQ(MPI_Publish_name("ocean", MPI_INFO_NULL, port), MPI_SUCCESS);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (!serves) CHECK_EQ(MPI_Lookup_name("ocean", MPI_INFO_NULL, port), MPI_SUCCESS);

    for (int round = 0; round < 2; round++) {
        if (serves) CHECK_EQ(MPI_Comm_accept(is_root ? port : NULL, MPI_INFO_NULL, root, half, &inter), MPI_SUCCESS);
        else {
            /* A name with the wrong secret gets nowhere, and the server does not notice. */
            char wrong[MPI_MAX_PORT_NAME];
            strcpy(wrong, port);
            wrong[10] = wrong[10] == '0' ? '1' : '0';
            CHECK_ERROR(MPI_Comm_connect(wrong, MPI_INFO_NULL, root, half, &inter), MPI_ERR_PORT);
            CHECK_EQ(MPI_Comm_connect(is_root ? port : NULL, MPI_INFO_NULL, root, half, &inter), MPI_SUCCESS);
        }
        use(inter, remote_sum);
    }

    if (serves && is_root) {
        CHECK_EQ(MPI_Unpublish_name("ocean", MPI_INFO_NULL, port), MPI_SUCCESS);
        CHECK_ERROR(MPI_Unpublish_name("ocean", MPI_INFO_NULL, port), MPI_ERR_SERVICE);
        CHECK_EQ(MPI_Close_port(port), MPI_SUCCESS);
        CHECK_ERROR(MPI_Close_port(port), MPI_ERR_PORT);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_ERROR((serves ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, root, half, &inter), MPI_ERR_PORT);
    CHECK_ERROR(MPI_Comm_connect(NULL, MPI_INFO_NULL, root, half, &inter), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Comm_connect("nonsense", MPI_INFO_NULL, 0, half, &inter), MPI_ERR_PORT);
    CHECK_ERROR(MPI_Comm_connect(port, MPI_INFO_NULL, half_size, half, &inter), MPI_ERR_ROOT);

    if (rank < 2) join_first_two();
    MPI_Finalize();
}
