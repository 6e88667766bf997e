/* Every pair starts sending at once, so that dials cross, with bursts of all sizes, layouts and modes. */
// ranks: 2 6
// env: VOLLEY_SPIN_MICROS=0 VOLLEY_UNEXPECTED_LIMIT=100K
// env: VOLLEY_TCP_IF_INCLUDE=::1/128 VOLLEY_EAGER_LIMIT=1K
#include "check.h"

enum { MESSAGES = 60, GUARD = -7 };

static unsigned mix(int from, int to, int message) {
    unsigned value = (from * 131u + to) * 2654435761u + message * 40503u;
    return (value ^ value >> 13) * 2246822519u >> 8;
}

static int length(int from, int to, int message) { return mix(from, to, message) % (1 << (message * 7 % 20 + 1)); }

int main(void) {
    start();
    MPI_Datatype spaced;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    int count = size * MESSAGES, **sent = calloc(count, sizeof *sent);
    MPI_Request *requests = calloc(count, sizeof *requests);

    for (int i = 0; i < count; i++) {
        int to = i / MESSAGES, message = i % MESSAGES, len = length(rank, to, message), step = message % 3 ? 1 : 2;
        sent[i] = malloc(sizeof(int) * (len * step + 1));
        for (int k = 0; k < len; k++) sent[i][k * step] = mix(rank, to, message) + k;
    }
    for (int i = 0; i < count; i++) {
        int to = i / MESSAGES, message = i % MESSAGES;
        (message % 11 ? MPI_Isend : MPI_Issend)(sent[i], length(rank, to, message), message % 3 ? MPI_INT : spaced, to,
                                                message, MPI_COMM_WORLD, &requests[i]);
    }

    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    for (int i = 0; i < count; i++) {
        int from = i % size, message = i / size, len = length(from, rank, message), step = message % 4 ? 1 : 2;
        int room = message % 9 == 8 ? len / 2 : len, *got = malloc(sizeof(int) * (room * step + 1));
        MPI_Status status;
        got[room * step] = GUARD;
        CHECK_ERROR(MPI_Recv(got, room, step == 1 ? MPI_INT : spaced, from, MPI_ANY_TAG, MPI_COMM_WORLD, &status),
                    room < len ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
        CHECK_EQ(status.MPI_TAG, message);
        for (int k = 0; k < room; k++) CHECK_EQ(got[k * step], (int)mix(from, rank, message) + k);
        CHECK_EQ(got[room * step], GUARD);
        free(got);
    }
    CHECK_EQ(MPI_Waitall(count, requests, MPI_STATUSES_IGNORE), MPI_SUCCESS);
    MPI_Finalize();
}
