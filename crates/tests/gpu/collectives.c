/* Collectives on short and long data, with all ranks or only some on GPUs. */
#include "gpu.h"

enum { LONG = 33000 };

/* It is not commutative, and would fault on device memory. */
static void twice_plus(void *in, void *inout, int *len, MPI_Datatype *type) {
    for (int i = 0; i < *len; i++) ((uint64_t *)inout)[i] += 2 * ((uint64_t *)in)[i];
}

#define RUN(call) \
    do { \
        BOTH(call); \
        SAME(in), SAME(out); \
    } while (0)

static void all(MPI_Comm comm, enum kind kind, int n) {
    struct twins in = twins(kind, size * n * 10 + 80), out = twins(kind, in.len);
    int root = size - 1, counts[size], places[size];
    for (int i = 0; i < size; i++) counts[i] = n, places[i] = (size - 1 - i) * n;
    MPI_Datatype strided = gapped(n / 10, 10, MPI_DOUBLE), D = MPI_DOUBLE;
    MPI_Request request;
    MPI_Op op;
    MPI_Op_create(twice_plus, 0, &op);

    RUN(MPI_Reduce(T(in), T(out), n, D, MPI_SUM, root, comm));
    RUN(MPI_Allreduce(T(in), T(out), n, D, MPI_SUM, comm));
    RUN(MPI_Bcast(T(out), size * n, D, root, comm));
    RUN(MPI_Allgather(T(in), n, D, T(out), n, D, comm));
    RUN(MPI_Alltoall(T(in), n, D, T(out), n, D, comm));
    RUN(MPI_Alltoall(MPI_IN_PLACE, 0, D, T(out), n, D, comm));
    RUN(MPI_Gather(T(in), n, D, T(out), n, D, root, comm));
    RUN(MPI_Gatherv(T(in), n, D, T(out), counts, places, D, root, comm));
    RUN(MPI_Scatter(T(in), 1, strided, T(out), n, D, 0, comm));
    RUN(MPI_Alltoallv(T(in), counts, places, D, T(out), counts, places, D, comm));
    RUN(MPI_Allreduce(MPI_IN_PLACE, T(out), 1, strided, MPI_MAX, comm));
    RUN(MPI_Reduce(T(in), T(out), n, D, MPI_MIN, 0, comm));
    RUN(MPI_Reduce_scatter_block(T(in), T(out), n / 2, D, MPI_SUM, comm));
    RUN(MPI_Exscan(T(in), T(out), n, D, MPI_SUM, comm));
    RUN(MPI_Allreduce(T(in), T(out), n, MPI_UINT64_T, op, comm));
    RUN(MPI_Ibcast(T(out), 1, strided, 0, comm, &request); MPI_Wait(&request, MPI_STATUS_IGNORE));
    RUN(MPI_Allreduce_init(T(in), T(out), n, D, MPI_PROD, comm, MPI_INFO_NULL, &request); MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE); MPI_Request_free(&request));
    drop(in), drop(out);
}

static void between_groups(void) {
    MPI_Comm half, inter;
    MPI_Comm_split(WORLD, rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, !(rank % 2), 0, &inter);
    struct twins in = twins(DEVICE, 8 * LONG), out = twins(DEVICE, in.len);
    RUN(MPI_Allreduce(T(in), T(out), LONG, MPI_DOUBLE, MPI_SUM, inter));
    drop(in), drop(out);
}

static void stays_on_the_gpus(void) {
    struct twins in = twins(DEVICE, 8 * LONG), out = twins(DEVICE, in.len);
    struct counts before = counts();
    RUN(MPI_Allreduce(T(in), T(out), LONG, MPI_DOUBLE, MPI_SUM, WORLD));
    CHECK_EQ(counts().bytes_to_host, before.bytes_to_host);
    drop(in), drop(out);
}

/* Whichever operation and rank first brings long data on a GPU, the ranks go on choosing alike. */
static void first_use(int first, int owner) {
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    for (int i = 0; i < 10; i++) MPI_Barrier(comm);
    struct twins in = twins(rank == owner ? DEVICE : HOST, size * 8 * LONG), out = twins(in.kind, in.len);
    for (int step = first; step < first + 4; step++) {
        if (step % 6 == 0) RUN(MPI_Bcast(T(out), LONG, MPI_DOUBLE, 0, comm));
        if (step % 6 == 1) RUN(MPI_Reduce(T(in), T(out), LONG, MPI_DOUBLE, MPI_SUM, 0, comm));
        if (step % 6 == 3) RUN(MPI_Gather(T(in), LONG, MPI_DOUBLE, T(out), LONG, MPI_DOUBLE, 0, comm));
        if (step % 6 == 4) RUN(MPI_Scatter(T(in), LONG, MPI_DOUBLE, T(out), LONG, MPI_DOUBLE, 0, comm));
        if (step % 6 == 5) RUN(MPI_Reduce_scatter_block(T(in), T(out), LONG, MPI_DOUBLE, MPI_SUM, comm));
        if (step % 6 == 2) RUN(MPI_Allgather(T(in), LONG, MPI_DOUBLE, T(out), LONG, MPI_DOUBLE, comm));
    }
    MPI_Comm_free(&comm);
    drop(in), drop(out);
}

int main(void) {
    start_gpu();
    for (int i = 0; i < 12; i++) first_use(i / 2, i % 2);
    all(WORLD, DEVICE, 10);
    all(WORLD, DEVICE, LONG);
    stays_on_the_gpus();
    all(WORLD, (enum kind[]){HOST, MANAGED, POOL}[rank % 3], LONG);
    if (size > 1) between_groups();
    MPI_Finalize();
}
