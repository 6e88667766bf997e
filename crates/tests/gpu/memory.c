/* What Volley says of its support, and what it keeps of memory that comes and goes. */
#include <mpi-ext.h>

#include "gpu.h"

enum { LEN = 3 << 20 };

static void exchange(struct twins out, struct twins in) {
    BOTH(MPI_Sendrecv(T(out), out.len, MPI_BYTE, (rank + 1) % size, 0, T(in), in.len, MPI_BYTE, MPI_ANY_SOURCE, 0,
        WORLD, MPI_STATUS_IGNORE));
    SAME(in);
}

static void tells(int is_supported) {
    char kinds[MPI_MAX_INFO_VAL];
    int flag, len = sizeof kinds;
    MPI_Info info;
    MPI_Comm_get_info(WORLD, &info);
    MPI_Info_get_string(info, "mpi_memory_alloc_kinds", &len, kinds, &flag);
    CHECK(flag && !!strstr(kinds, "cuda") == is_supported);
    CHECK_EQ(MPIX_Query_cuda_support(), is_supported);
    CHECK(MPIX_GPU_query_support(MPIX_GPU_SUPPORT_CUDA, &flag) == MPI_SUCCESS && flag == is_supported);
    CHECK(MPIX_GPU_query_support(MPIX_GPU_SUPPORT_HIP, &flag) == MPI_SUCCESS && !flag);
    CHECK_EQ(MPIX_GPU_query_support(77, &flag), MPI_ERR_ARG);
}

/* Before MPI has started. */
static void obeys_a_tool(void) {
    MPI_T_cvar_handle handle;
    int index, count;
    CHECK(dlopen("libcuda.so.1", RTLD_NOW));
    MPI_T_init_thread(MPI_THREAD_SINGLE, &count);
    MPI_T_cvar_get_index("cuda", &index);
    MPI_T_cvar_handle_alloc(index, NULL, &handle, &count);
    for (int is_on = 0; is_on < 2; is_on++) {
        CHECK_EQ(MPI_T_cvar_write(handle, &is_on), MPI_SUCCESS);
        CHECK_EQ(MPIX_Query_cuda_support(), is_on);
    }
}

static void reuses_addresses(void) {
    struct twins in = twins(DEVICE, LEN);
    for (int round = 0; round < 6; round++) {
        struct twins out = twins(DEVICE, round % 3 ? LEN : 100000);
        struct counts before = counts();
        exchange(out, in), refill(out), exchange(out, in);
        if (is_counted()) {
            CHECK_EQ(counts().opens, before.opens + 1);
            CHECK_EQ(counts().bytes_to_host, before.bytes_to_host);
        }
        drop(out);
    }
    drop(in);
}

/* With no further MPI call, all that Volley has mapped or allocated is given back, which spoils no graph. */
static void gives_back(void) {
    struct twins out = twins(POOL, LEN), in = twins(DEVICE, LEN);
    struct counts before = counts();
    exchange(out, in);
    CHECK_EQ(counts().bytes_to_host, before.bytes_to_host);
    drop(out), drop(in);
    if (!is_counted()) return;
    void *stream, *graph;
    int mode = 0;
    CU(cuThreadExchangeStreamCaptureMode, AT(&mode));
    CHECK_EQ(mode, 0);
    CU(cuStreamCreate, AT(&stream), 0);
    CU(cuStreamBeginCapture_v2, AT(stream), 0);
    while (counts().mappings || counts().allocations) usleep(10000);
    CU(cuStreamEndCapture, AT(stream), AT(&graph));
}

static void survives_a_reset(void) {
    for (int round = 0; round < 2; round++) {
        struct twins out = twins(DEVICE, LEN), in = twins(DEVICE, LEN);
        exchange(out, in);
        BOTH(MPI_Sendrecv_replace(T(in), 1, gapped(10, 2, MPI_INT), 0, 0, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE));
        MPI_Barrier(WORLD);
        CU(cuDevicePrimaryCtxReset_v2, device);
        use_device(rank);
    }
}

int main(int argc, char **argv) {
    const char *word = argc > 1 ? argv[1] : "";
    CHECK(MPIX_CUDA_AWARE_SUPPORT);
    if (!strcmp(word, "absent")) return start(), tells(0), MPI_Finalize();
    if (!strcmp(word, "written")) return obeys_a_tool(), 0;
    thread_level = MPI_THREAD_SINGLE;
    start_gpu();
    tells(strcmp(word, "off") != 0);
    if (!strcmp(word, "overrun"))
        MPI_Sendrecv_replace(allocate(DEVICE, 100), 200, MPI_BYTE, 0, 0, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    if (!strcmp(word, "slow")) exchange(twins(DEVICE, LEN), twins(rank ? DEVICE : HOST, LEN));
    if (!*word) reuses_addresses(), gives_back(), survives_a_reset();
    MPI_Finalize();
}
