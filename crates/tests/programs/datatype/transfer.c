/* Any two layouts of one signature exchange data, at sizes that end inside a block, and gaps stay untouched. */
// ranks: 1 2
#include "check.h"

enum { LAYOUTS = 7, MOST = 60000, ROOM = 9 * MOST, GAP = -1 };
static int from[ROOM], to[ROOM];

/* The place of the i-th int of each layout. */
static int place(int layout, int i) {
    switch (layout) {
    case 0: return i;
    case 1: return 2 * i;
    case 2: return i / 3 * 25 + i % 3;
    case 3: return i / 3 * 8 + (int[]){0, 3, 6}[i % 3];
    case 4: return 4 * i + i * 7 % 11 % 4;
    case 5: return i / 1000 * 1003 + i % 1000;
    default: return MOST - i;
    }
}

/* The first `n` ints of a layout, as one item or, where the layout repeats, as many. */
static MPI_Datatype prefix(int layout, int n, int *count) {
    static int places[MOST];
    int period = layout == 1 ? 1 : (layout == 2 || layout == 3) && n % 3 == 0 ? 3 : n;
    MPI_Datatype item, type;
    for (int i = 0; i < period; i++) places[i] = place(layout, i);
    MPI_Type_create_indexed_block(period, 1, places, MPI_INT, &item);
    MPI_Type_create_resized(item, 0, sizeof(int) * place(layout, period), &type);
    MPI_Type_free(&item);
    MPI_Type_commit(&type);
    *count = n / period;
    return type;
}

static void exchange(int sent_as, int received_as, int n) {
    int peer = size - 1 - rank, count, room, elements;
    MPI_Datatype sent = prefix(sent_as, n, &count), received = prefix(received_as, MOST, &room);
    MPI_Request requests[2];
    MPI_Status statuses[2];
    for (int i = 0; i < n; i++) from[place(sent_as, i)] = 2 * i + rank;
    MPI_Irecv(to, room, received, peer, 0, MPI_COMM_WORLD, requests);
    MPI_Isend(from, count, sent, peer, 0, MPI_COMM_WORLD, requests + 1);
    MPI_Type_free(&sent);
    MPI_Waitall(2, requests, statuses);
    MPI_Get_elements(statuses, received, &elements);
    MPI_Type_free(&received);
    CHECK_EQ(elements, n);
    for (int i = 0; i < n; i++) {
        CHECK_EQ(to[place(received_as, i)], 2 * i + peer);
        to[place(received_as, i)] = GAP;
    }
    for (int i = 0; i < ROOM; i++) CHECK_EQ(to[i], GAP);
}

int main(void) {
    start();
    for (int i = 0; i < ROOM; i++) to[i] = GAP;
    for (int pair = 0; pair < LAYOUTS * LAYOUTS; pair++)
        for (int i = 0; i < 3; i++) exchange(pair / LAYOUTS, pair % LAYOUTS, (int[]){7, 1500, MOST - 3}[i]);
    return MPI_Finalize();
}
