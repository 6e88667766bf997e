/* The ranks of `volley bench`: an ordinary MPI program, so that it measures what a user's program gets.
 *
 * Rank 0 prints a line for each step, which cli/src/bench reads. Its fields, between tabs, are the mark and one of:
 *   plan  STEPS  RANKS  HOSTS
 *   curve PATH   BYTES  SECONDS_ONE_WAY  BYTES_PER_SECOND
 *   host  NAME   SECONDS_ONE_WAY  BYTES_PER_SECOND
 *   cost  WHAT   SECONDS_WITHOUT  SECONDS_WITH  ...         (a pair for each round) */

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SAY(format, ...) (rank == 0 ? (void)printf("volley-bench\t" format "\n", __VA_ARGS__) : (void)0)
#define SAMPLE_SECONDS 0.001

enum { SHORTEST = 8, SIZES = 11, LONGEST = SHORTEST << 2 * (SIZES - 1), BURST = 32, SAMPLES = 9, ROUNDS = 61 };

static int rank, ranks;
/* What the operations act on. */
static MPI_Comm comm;
static MPI_Win window;
static int bytes;
static char *out, *in;

typedef void Operation(void);

static void ping_pong(void) {
    if (rank == 0) MPI_Send(in, bytes, MPI_BYTE, 1, 0, comm);
    MPI_Recv(in, bytes, MPI_BYTE, rank == 0, 0, comm, MPI_STATUS_IGNORE);
    if (rank != 0) MPI_Send(in, bytes, MPI_BYTE, 0, 0, comm);
}

/* As many messages as have buffers of their own. */
static int burst(void) { return LONGEST / bytes < BURST ? LONGEST / bytes : BURST; }

static void stream(void) {
    MPI_Request requests[BURST];
    int count = burst();
    for (int i = 0; i < count; i++) {
        if (rank == 0) MPI_Isend(out + i * bytes, bytes, MPI_BYTE, 1, 0, comm, &requests[i]);
        else MPI_Irecv(in + i * bytes, bytes, MPI_BYTE, 0, 0, comm, &requests[i]);
    }
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    if (rank == 0) MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, comm, MPI_STATUS_IGNORE);
    else MPI_Send(NULL, 0, MPI_BYTE, 0, 0, comm);
}

static void broadcast(void) { MPI_Bcast(in, bytes, MPI_BYTE, 0, comm); }
static void allreduce(void) { MPI_Allreduce(out, in, bytes, MPI_BYTE, MPI_BOR, comm); }
static void alltoall(void) { MPI_Alltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, comm); }
static int next(void) { return rank + 1 < ranks ? rank + 1 : 0; }
static void put(void) { MPI_Put(out, bytes, MPI_BYTE, next(), 0, bytes, MPI_BYTE, window), MPI_Win_flush(next(), window); }
static void get(void) { MPI_Get(in, bytes, MPI_BYTE, next(), 0, bytes, MPI_BYTE, window), MPI_Win_flush(next(), window); }

static const struct {
    const char *name;
    Operation *operation;
    int is_for_a_pair;
} COSTS[] = {
    {"round trip", ping_pong, 1}, {"burst of 32 messages", stream, 1}, {"broadcast", broadcast}, {"allreduce", allreduce},
    {"alltoall", alltoall},       {"put and flush", put},              {"get and flush", get},
};
enum { COST_COUNT = sizeof COSTS / sizeof COSTS[0] };

/* The seconds of one operation on the slowest rank. */
static double sample(Operation *operation, long repeats) {
    MPI_Barrier(comm);
    double start = MPI_Wtime();
    for (long i = 0; i < repeats; i++) operation();
    double seconds = (MPI_Wtime() - start) / repeats;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, comm);
    return seconds;
}

/* How many operations make a sample. This warms the path up, too. One slow sample may be a disturbance. */
static long calibrate(Operation *operation) {
    long repeats = 1;
    while (sample(operation, repeats) * repeats < SAMPLE_SECONDS || sample(operation, repeats) * repeats < SAMPLE_SECONDS)
        repeats *= 2;
    return repeats;
}

static int by_value(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

static double median(Operation *operation) {
    double samples[SAMPLES];
    long repeats = calibrate(operation);
    for (int i = 0; i < SAMPLES; i++) samples[i] = sample(operation, repeats);
    qsort(samples, SAMPLES, sizeof samples[0], by_value);
    return samples[SAMPLES / 2];
}

static double latency(int size) { return bytes = size, median(ping_pong) / 2; }
static double bandwidth(int size) { return bytes = size, (double)bytes * burst() / median(stream); }

/* Makes `comm` rank 0 and its partner, and tells whether this rank is one of them. */
static int pair_with(int partner) {
    if (rank != 0 && rank != partner) return 0;
    MPI_Group world, pair;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 2, (int[]){0, partner}, &pair);
    MPI_Comm_create_group(MPI_COMM_WORLD, pair, 0, &comm);
    MPI_Group_free(&world);
    MPI_Group_free(&pair);
    return 1;
}

static void curve(const char *path, int partner) {
    if (!partner || !pair_with(partner)) return;
    for (int size = SHORTEST; size <= LONGEST; size *= 4) {
        double seconds = latency(size), rate = bandwidth(size);
        SAY("curve\t%s\t%d\t%g\t%g", path, size, seconds, rate);
    }
    MPI_Comm_free(&comm);
}

static void host(int leader) {
    char name[MPI_MAX_PROCESSOR_NAME];
    if (!pair_with(leader)) return;
    MPI_Get_processor_name(name, &(int){0});
    MPI_Bcast(name, sizeof name, MPI_CHAR, 1, comm);
    double seconds = latency(SHORTEST), rate = bandwidth(1 << 20);
    SAY("host\t%s\t%g\t%g", name, seconds, rate);
    MPI_Comm_free(&comm);
}

static void count_traffic(int mode) {
    static MPI_T_cvar_handle handle = MPI_T_CVAR_HANDLE_NULL;
    int index, failed = 0;
    if (handle == MPI_T_CVAR_HANDLE_NULL)
        failed = MPI_T_init_thread(MPI_THREAD_SINGLE, &(int){0}) || MPI_T_cvar_get_index("pml_monitoring_enable", &index) ||
                 MPI_T_cvar_handle_alloc(index, NULL, &handle, &(int){0});
    if (failed || MPI_T_cvar_write(handle, &mode)) {
        fprintf(stderr, "volley: bench cannot switch monitoring\n");
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

/* The two samples of a round follow each other, in an order that alternates, so that drift favours neither. */
static void cost(const char *name, Operation *operation) {
    double seconds[ROUNDS][2];
    bytes = SHORTEST;
    long repeats = calibrate(operation);
    for (int turn = 0; turn < 2 * ROUNDS; turn++) {
        int is_on = (turn + turn / 2) % 2;
        count_traffic(2 * is_on);
        seconds[turn / 2][is_on] = sample(operation, repeats);
    }
    count_traffic(0);
    char list[ROUNDS * 32], *end = list;
    for (int round = 0; round < ROUNDS; round++) end += sprintf(end, "\t%g\t%g", seconds[round][0], seconds[round][1]);
    SAY("cost\t%s%s", name, list);
}

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int *leaders = malloc(ranks * sizeof *leaders), leader = rank;
    out = malloc(LONGEST), in = malloc(LONGEST);
    if (ranks < 2 || !leaders || !out || !in) {
        fprintf(stderr, "volley: bench %s\n", ranks < 2 ? "needs two ranks or more; give -n 2" : "is out of memory");
        MPI_Finalize();
        return 1;
    }
    memset(out, 1, LONGEST), memset(in, 2, LONGEST);
    count_traffic(0);

    /* A host's leader is its lowest rank. */
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm);
    MPI_Bcast(&leader, 1, MPI_INT, 0, comm);
    MPI_Comm_free(&comm);
    MPI_Allgather(&leader, 1, MPI_INT, leaders, 1, MPI_INT, MPI_COMM_WORLD);
    int near = 0, far = 0, others = 0;
    for (int other = ranks - 1; other > 0; other--) {
        if (leaders[other] == 0) near = other;
        if (leaders[other] == other) far = other, others++;
    }
    SAY("plan\t%d\t%d\t%d", SIZES * (!!near + !!far) + others + COST_COUNT, ranks, others + 1);

    curve("shared memory", near);
    curve("network", far);
    for (int other = 1; other < ranks; other++)
        if (leaders[other] == other) host(other);

    MPI_Win_allocate(SHORTEST, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &(void *){NULL}, &window);
    MPI_Win_lock_all(0, window);
    for (int index = 0; index < COST_COUNT; index++) {
        comm = MPI_COMM_WORLD;
        if (COSTS[index].is_for_a_pair && !pair_with(near ? near : far)) continue;
        cost(COSTS[index].name, COSTS[index].operation);
        if (comm != MPI_COMM_WORLD) MPI_Comm_free(&comm);
    }
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    MPI_T_finalize();
    MPI_Finalize();
    free(leaders), free(out), free(in);
}
