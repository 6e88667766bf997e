/* Partitioned transfers match in the order of their creation, and the two sides may cut the data differently. */
// ranks: 1 2 3
#include "check.h"

enum { TOTAL = 120000, PAIRS = 2 };
static int out[PAIRS][TOTAL], in[PAIRS][TOTAL];

static void transfer(int send_parts, int recv_parts, int total) {
    int left = (rank + size - 1) % size, right = (rank + 1) % size, flag, count, each = total / recv_parts;
    MPI_Request sends[PAIRS], receives[PAIRS];
    MPI_Status statuses[PAIRS];
    for (int pair = 0; pair < PAIRS; pair++) {
        MPI_Psend_init(out[pair], send_parts, total / send_parts, MPI_INT, right, 4, MPI_COMM_WORLD, MPI_INFO_NULL, &sends[pair]);
        MPI_Precv_init(in[pair], recv_parts, each, MPI_INT, left, 4, MPI_COMM_WORLD, MPI_INFO_NULL, &receives[pair]);
    }
    for (int round = 0; round < 3; round++) {
        for (int pair = PAIRS - 1; pair >= 0; pair--) {
            for (int i = 0; i < total; i++) out[pair][i] = ((rank * PAIRS + pair) * 3 + round) * TOTAL + i;
            MPI_Start(&receives[pair]);
            MPI_Start(&sends[pair]);
        }
        MPI_Parrived(receives[0], 0, &flag);
        for (int part = send_parts - 1; part >= 0; part--) MPI_Pready_list(1, &part, sends[1]);
        CHECK_ERROR(MPI_Pready(0, sends[1]), MPI_ERR_ARG);
        CHECK_ERROR(MPI_Pready(send_parts, sends[0]), MPI_ERR_ARG);
        CHECK_ERROR(MPI_Pready(0, receives[0]), MPI_ERR_REQUEST);
        MPI_Pready_range(0, send_parts - 1, sends[0]);
        do MPI_Parrived(receives[0], recv_parts - 1, &flag); while (!flag);
        for (int i = total - each; i < total; i++) CHECK_EQ(in[0][i], (left * PAIRS * 3 + round) * TOTAL + i);
        for (int part = 0; part < recv_parts; part += flag) MPI_Parrived(receives[0], part, &flag);
        MPI_Request_get_status(receives[0], &flag, MPI_STATUS_IGNORE);
        CHECK(flag || total == 0);
        MPI_Waitall(PAIRS, receives, statuses);
        MPI_Waitall(PAIRS, sends, MPI_STATUSES_IGNORE);
        MPI_Get_count(statuses, MPI_INT, &count);
        CHECK(statuses->MPI_SOURCE == left && statuses->MPI_TAG == 4 && count == total);
        for (int pair = 0; pair < PAIRS; pair++)
            for (int i = 0; i < total; i++) CHECK_EQ(in[pair][i], ((left * PAIRS + pair) * 3 + round) * TOTAL + i);
    }
    for (int pair = 0; pair < PAIRS; pair++) MPI_Request_free(&sends[pair]), MPI_Request_free(&receives[pair]);
}

/* Both sides have gaps, in different places. */
static void with_gaps(void) {
    MPI_Datatype second, third;
    MPI_Request requests[2];
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &second), MPI_Type_commit(&second);
    MPI_Type_create_resized(MPI_INT, 0, 3 * sizeof(int), &third), MPI_Type_commit(&third);
    for (int i = 0; i < TOTAL; i++) out[0][i] = i, in[0][i] = -1;
    MPI_Psend_init(out[0], 4, TOTAL / 12, second, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(in[0], 5, TOTAL / 15, third, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &requests[1]);
    MPI_Type_free(&second), MPI_Type_free(&third);
    MPI_Startall(2, requests);
    MPI_Pready_range(0, 3, requests[0]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < TOTAL; i++) CHECK_EQ(in[0][i], i % 3 ? -1 : i / 3 * 2);
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
}

int main(void) {
    start();
    return_errors();
    transfer(1, 1, 1);
    transfer(4, 4, 0);
    transfer(3, 8, 24);
    transfer(8, 3, TOTAL);
    transfer(2, 100, TOTAL);
    with_gaps();
    MPI_Finalize();
}
