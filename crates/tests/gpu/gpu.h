/* What the programs on GPU memory share. They load the driver themselves, real or stand-in, and need no CUDA toolkit.
 * Most checks make a call twice, on host memory and on a twin of it, and compare all bytes, gaps too. */
#include <dlfcn.h>
#include <stdint.h>
#include <unistd.h>

#include "../programs/check.h"

static void *driver, *context;
static int device, thread_level = MPI_THREAD_MULTIPLE;

/* All arguments of the driver's functions that are called so are words. */
#define CU(function, ...) \
    do { \
        static int (*call_)(uintptr_t, uintptr_t, uintptr_t, uintptr_t); \
        if (!call_) call_ = dlsym(driver, #function); \
        uintptr_t with_[4] = {__VA_ARGS__}; \
        int code_ = call_(with_[0], with_[1], with_[2], with_[3]); \
        if (code_) FAIL("%s gave %d", #function, code_); \
    } while (0)
#define AT(pointer) ((uintptr_t)(pointer))
#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))
#define WORLD MPI_COMM_WORLD

static inline void use_device(int number) {
    int count;
    CU(cuDeviceGetCount, AT(&count));
    CU(cuDevicePrimaryCtxRetain, AT(&context), device = number % count);
    CU(cuCtxSetCurrent, AT(context));
}

/* As a Python program does, this loads the driver when MPI is already running. */
static inline void start_gpu(void) {
    start_threads(thread_level);
    int word = 0;
    MPI_Bcast(&word, 1, MPI_INT, 0, WORLD);
    CHECK(!dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD));
    if (!(driver = dlopen("libcuda.so.1", RTLD_NOW))) FAIL("%s", dlerror());
    MPI_Bcast(&word, 1, MPI_INT, 0, WORLD);
    CU(cuInit, 0);
    use_device(rank);
}

struct counts { long launches, opens, mappings, allocations, bytes_to_host; };

/* Whether the driver is the stand-in, which counts, and nothing stands in the way of the direct paths. */
static inline int is_counted(void) {
    return dlsym(driver, "standInCounts") && !getenv("STAND_IN_NO_PEERS") && !getenv("STAND_IN_FULL") &&
           !getenv("VOLLEY_CUDA_IPC") && !getenv("VOLLEY_TRANSPORTS");
}

static inline struct counts counts(void) {
    struct counts now = {0};
    if (is_counted()) CU(standInCounts, AT(&now));
    return now;
}

enum kind { DEVICE, HOST, MANAGED, POOL, PINNED, KINDS };

static inline char *allocate(enum kind kind, size_t len) {
    char *memory = kind == HOST ? malloc(len) : NULL;
    if (kind == DEVICE) CU(cuMemAlloc_v2, AT(&memory), len);
    if (kind == MANAGED) CU(cuMemAllocManaged, AT(&memory), len, 1);
    if (kind == POOL) CU(cuMemAllocAsync, AT(&memory), len, 0);
    if (kind == PINNED) CU(cuMemHostAlloc, AT(&memory), len, 0);
    return memory;
}

/* `at[0]` is on the host, and `at[1]` in memory of the kind. */
struct twins { char *at[2]; size_t len; enum kind kind; };

/* Nothing waits for the copy. */
static inline void upload(struct twins it) {
    if (it.kind == HOST || it.kind == PINNED) memcpy(it.at[1], it.at[0], it.len);
    else CU(cuMemcpyHtoD_v2, AT(it.at[1]), AT(it.at[0]), it.len);
}

/* Other bytes each time, and on each rank. As floating-point numbers they are of modest size, with either sign. */
static inline void refill(struct twins it) {
    static __thread uint64_t state;
    state += rank + 1;
    for (size_t i = 0; i < it.len; i++) {
        state = state * 6364136223846793005 + 1442695040888963407;
        it.at[0][i] = i % 2 ? (state >> 56 & 0x81) | 0x3E : state >> 56;
    }
    upload(it);
}

static inline struct twins twins(enum kind kind, size_t len) {
    struct twins it = {{malloc(len), allocate(kind, len)}, len, kind};
    refill(it);
    return it;
}

#define SAME(it) compare_twins(it, __FILE__, __LINE__)
static inline void compare_twins(struct twins it, const char *file, int line) {
    char *copy = malloc(it.len);
    if (it.kind == HOST || it.kind == PINNED) memcpy(copy, it.at[1], it.len);
    else CU(cuMemcpyDtoH_v2, AT(copy), AT(it.at[1]), it.len);
    for (size_t i = memcmp(copy, it.at[0], it.len) ? 0 : it.len; i < it.len; i++)
        if (copy[i] != it.at[0][i]) FAIL("%s:%d: byte %zu of %zu differs in kind %d", file, line, i, it.len, it.kind);
    free(copy);
}

static inline void drop(struct twins it) {
    free(it.at[0]);
    if (it.kind == HOST) free(it.at[1]);
    else if (it.kind == PINNED) CU(cuMemFreeHost, AT(it.at[1]));
    else CU(cuMemFree_v2, AT(it.at[1]));
}

/* Runs a statement for each twin, in which `T(it)` is that twin's address. */
#define BOTH(...) for (int twin_ = 0; twin_ < 2; twin_++) { __VA_ARGS__; }
#define T(it) (it).at[twin_]

static inline MPI_Datatype committed(MPI_Datatype type) { return MPI_Type_commit(&type), type; }

/* `count` blocks of `len` items, with one item between them. */
static inline MPI_Datatype gapped(int count, int len, MPI_Datatype item) {
    MPI_Datatype type;
    MPI_Type_vector(count, len, len + 1, item, &type);
    return committed(type);
}
