/* Times what Intel's MPI Benchmarks leave out. Usage: more LARGEST_SIZE SECONDS_A_POINT [CASE...]
 * Prints a line for each point: the case, its bytes (a block, for a collective), and the microseconds of one step. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
enum { PARTITIONS = 8, BURST = 16, BATCHES = 5, MOST_RANKS = 256, COLD_BYTES = 256 << 20 };

static int rank, ranks, peer, bytes, counts[MOST_RANKS], offsets[MOST_RANKS];
static char *in, *out;
static MPI_Datatype types[MOST_RANKS];
static MPI_Comm ring;
static MPI_Request standing[2];
static MPI_File file;

static void gather(void) { MPI_Gather(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, 0, WORLD); }
static void scatter(void) { MPI_Scatter(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, 0, WORLD); }
static void gatherv(void) { MPI_Gatherv(out, counts[rank], MPI_BYTE, in, counts, offsets, MPI_BYTE, 0, WORLD); }
static void scatterv(void) { MPI_Scatterv(out, counts, offsets, MPI_BYTE, in, counts[rank], MPI_BYTE, 0, WORLD); }
static void allgatherv(void) { MPI_Allgatherv(out, counts[rank], MPI_BYTE, in, counts, offsets, MPI_BYTE, WORLD); }
static void alltoallv(void) { MPI_Alltoallv(out, counts, offsets, MPI_BYTE, in, counts, offsets, MPI_BYTE, WORLD); }
static void alltoallw(void) { MPI_Alltoallw(out, counts, offsets, types, in, counts, offsets, types, WORLD); }
static void scan(void) { MPI_Scan(out, in, bytes / 8, MPI_DOUBLE, MPI_SUM, WORLD); }
static void exscan(void) { MPI_Exscan(out, in, bytes / 8, MPI_DOUBLE, MPI_SUM, WORLD); }
static void reduce_scatter(void) { MPI_Reduce_scatter_block(out, in, bytes / 8, MPI_DOUBLE, MPI_SUM, WORLD); }
static void neighbors(void) { MPI_Neighbor_alltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, ring); }

static void plan_allreduce(void) {
    MPI_Allreduce_init(out, in, bytes / 8, MPI_DOUBLE, MPI_SUM, WORLD, MPI_INFO_NULL, standing);
}
static void plan_halo(void) {
    MPI_Recv_init(in, bytes, MPI_BYTE, (rank + ranks - 1) % ranks, 0, WORLD, standing);
    MPI_Send_init(out, bytes, MPI_BYTE, (rank + 1) % ranks, 0, WORLD, standing + 1);
}
static void plan_partitions(void) {
    MPI_Precv_init(in, PARTITIONS, bytes / PARTITIONS, MPI_BYTE, (rank + ranks - 1) % ranks, 0, WORLD, MPI_INFO_NULL, standing);
    MPI_Psend_init(out, PARTITIONS, bytes / PARTITIONS, MPI_BYTE, (rank + 1) % ranks, 0, WORLD, MPI_INFO_NULL, standing + 1);
}
static void persistent(void) {
    int count = standing[1] == MPI_REQUEST_NULL ? 1 : 2;
    MPI_Startall(count, standing);
    MPI_Waitall(count, standing, MPI_STATUSES_IGNORE);
}
static void partitioned(void) {
    MPI_Startall(2, standing);
    for (int partition = 0; partition < PARTITIONS; partition++) MPI_Pready(partition, standing[1]);
    MPI_Waitall(2, standing, MPI_STATUSES_IGNORE);
}

static void round_trip(void (*receive)(void)) {
    if (peer >= ranks) return;
    if (rank < peer) MPI_Send(out, bytes, MPI_BYTE, peer, 0, WORLD);
    receive();
    if (rank > peer) MPI_Send(out, bytes, MPI_BYTE, peer, 0, WORLD);
}
static void receive_any(void) { MPI_Recv(in, bytes, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE); }
static void receive_probed(void) {
    MPI_Status status;
    int count;
    MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    MPI_Get_count(&status, MPI_BYTE, &count);
    MPI_Recv(in, count, MPI_BYTE, status.MPI_SOURCE, status.MPI_TAG, WORLD, MPI_STATUS_IGNORE);
}
static void receive_matched(void) {
    MPI_Message message;
    MPI_Mprobe(peer, 0, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, bytes, MPI_BYTE, &message, MPI_STATUS_IGNORE);
}
static void wildcard(void) { round_trip(receive_any); }
static void probe(void) { round_trip(receive_probed); }
static void mprobe(void) { round_trip(receive_matched); }

static void fan_in(void) {
    for (int i = 0; i < BURST * (rank ? 1 : ranks - 1); i++)
        if (rank) MPI_Send(out, bytes, MPI_BYTE, 0, 0, WORLD);
        else receive_any();
    MPI_Barrier(WORLD);
}

/* Each step uses buffers that have left the cache. */
static void cold(void) {
    static char *all;
    static size_t at;
    if (!all) all = memset(malloc(COLD_BYTES / ranks), 1, COLD_BYTES / ranks);
    char *warm[] = {in, out};
    size_t step = 2 * (size_t)bytes + 8192;
    if (at + step > (size_t)COLD_BYTES / ranks) at = 0;
    in = all + at, out = in + step / 2, at += step;
    wildcard();
    in = warm[0], out = warm[1];
}

static void commit_and_free(MPI_Datatype type) {
    MPI_Type_commit(&type);
    MPI_Type_free(&type);
}
static void new_vector(void) {
    MPI_Datatype type;
    MPI_Type_vector(100, 2, 5, MPI_DOUBLE, &type);
    commit_and_free(type);
}
static void new_struct(void) {
    MPI_Datatype type;
    MPI_Type_create_struct(3, (int[]){3, 1, 2}, (MPI_Aint[]){0, 32, 40}, (MPI_Datatype[]){MPI_DOUBLE, MPI_INT, MPI_FLOAT}, &type);
    commit_and_free(type);
}
static void new_subarray(void) {
    MPI_Datatype type;
    MPI_Type_create_subarray(3, (int[]){64, 64, 64}, (int[]){62, 1, 62}, (int[]){1, 1, 1}, MPI_ORDER_C, MPI_DOUBLE, &type);
    commit_and_free(type);
}
static void new_indexed(void) {
    static int lengths[1000], starts[1000];
    for (int i = !lengths[0] ? 0 : 1000; i < 1000; i++) lengths[i] = 1 + i * i % 3, starts[i] = 8 * i + i * i % 5;
    MPI_Datatype type;
    MPI_Type_indexed(1000, lengths, starts, MPI_DOUBLE, &type);
    commit_and_free(type);
}
static void new_duplicate(void) {
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Barrier(comm);
    MPI_Comm_free(&comm);
}
static void new_grid(void) {
    MPI_Comm comm;
    MPI_Cart_create(WORLD, 1, &ranks, (int[]){1}, 0, &comm);
    MPI_Comm_free(&comm);
}
static void new_window(void) {
    MPI_Win window;
    MPI_Win_create(in, 8, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_free(&window);
}
static void new_allocated(void) {
    MPI_Win window;
    void *base;
    MPI_Win_allocate(4096, 1, MPI_INFO_NULL, WORLD, &base, &window);
    MPI_Win_free(&window);
}

static void small_write(void) {
    static int record;
    MPI_File_write_at(file, (MPI_Offset)(record++ % 64 * ranks + rank) * bytes, out, bytes, MPI_BYTE, MPI_STATUS_IGNORE);
}

#define EVERY_SIZE(name) {#name, name, 1 << 30}
#define NO_SIZE(name) {#name, name, 8}
static const struct {
    const char *name;
    void (*step)(void);
    int largest;
    void (*plan)(void);
} cases[] = {
    EVERY_SIZE(gather), EVERY_SIZE(scatter), EVERY_SIZE(gatherv), EVERY_SIZE(scatterv), EVERY_SIZE(allgatherv),
    EVERY_SIZE(alltoallv), EVERY_SIZE(alltoallw), EVERY_SIZE(scan), EVERY_SIZE(exscan), EVERY_SIZE(reduce_scatter),
    EVERY_SIZE(neighbors), EVERY_SIZE(wildcard), EVERY_SIZE(probe), EVERY_SIZE(mprobe), EVERY_SIZE(cold),
    {"fan_in", fan_in, 1 << 18}, {"small_write", small_write, 1 << 15},
    {"persistent_allreduce", persistent, 1 << 30, plan_allreduce}, {"persistent_halo", persistent, 1 << 30, plan_halo},
    NO_SIZE(new_vector), NO_SIZE(new_struct), NO_SIZE(new_subarray), NO_SIZE(new_indexed), NO_SIZE(new_duplicate),
    NO_SIZE(new_grid), NO_SIZE(new_window), NO_SIZE(new_allocated),
    {"partitioned", partitioned, 1 << 30, plan_partitions},
};

/* The slowest rank's seconds for one step. */
static double time_steps(void (*step)(void), long steps) {
    MPI_Barrier(WORLD);
    double seconds = MPI_Wtime();
    for (long i = 0; i < steps; i++) step();
    seconds = MPI_Wtime() - seconds;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    return seconds / steps;
}

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

static double median_step(void (*step)(void), double seconds) {
    double batches[BATCHES];
    time_steps(step, 1);
    long steps = 1 + seconds / BATCHES / time_steps(step, 2);
    for (int batch = 0; batch < BATCHES; batch++) batches[batch] = time_steps(step, steps);
    qsort(batches, BATCHES, sizeof *batches, ascending);
    return batches[BATCHES / 2];
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    if (argc < 3 || ranks > MOST_RANKS) MPI_Abort(WORLD, 2);
    peer = rank ^ 1;
    size_t largest = atoi(argv[1]);
    in = memset(malloc(largest * ranks), 1, largest * ranks), out = memset(malloc(largest * ranks), 1, largest * ranks);
    MPI_Cart_create(WORLD, 1, &ranks, (int[]){1}, 0, &ring);
    MPI_File_open(WORLD, "sweep.dat", MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    for (size_t c = 0; c < sizeof cases / sizeof *cases; c++) {
        int is_wanted = argc == 3;
        for (int i = 3; i < argc; i++) is_wanted |= !strcmp(argv[i], cases[c].name);
        for (bytes = 8; is_wanted && bytes <= cases[c].largest && (size_t)bytes <= largest; bytes *= 8) {
            for (int r = 0; r < ranks; r++) counts[r] = bytes, offsets[r] = r * bytes, types[r] = MPI_BYTE;
            standing[0] = standing[1] = MPI_REQUEST_NULL;
            if (cases[c].plan) cases[c].plan();
            double seconds = median_step(cases[c].step, atof(argv[2]));
            if (rank == 0) printf("%s %d %.4f\n", cases[c].name, bytes, seconds * 1e6), fflush(stdout);
            for (int i = 0; i < 2 && standing[i] != MPI_REQUEST_NULL; i++) MPI_Request_free(standing + i);
        }
    }
    MPI_File_close(&file);
    return MPI_Finalize();
}
