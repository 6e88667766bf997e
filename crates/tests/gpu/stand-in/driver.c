/* A stand-in for libcuda.so.1 with two devices, as strict as the real driver may be:
 * - The processor faults on device memory, and a device reaches only its own, what it has mapped, and pinned memory.
 * - Work is put off until somebody waits for it. That includes cuMemcpyHtoD.
 * - Calls need the right context, and a freed address is the next to be allocated.
 * STAND_IN_NO_PEERS makes it refuse to map memory, STAND_IN_FULL says that none is free, and with STAND_IN_SLOW an
 * event takes seconds. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "stand_in.h"

enum { OK, INVALID_VALUE, NOT_INITIALIZED = 3, INVALID_CONTEXT = 201, NO_PEER_ACCESS = 217, INVALID_HANDLE = 400,
       NOT_READY = 600, ILLEGAL_ADDRESS = 700 };
enum { DEVICES = 2, MOST_ALLOCATIONS = 256, MOST_PARAMETERS = 32 };
enum kind { FREE, DEVICE, POOL, IMPORTED, MANAGED, PINNED };
#define ROOM ((uint64_t)1 << 28)
#define LEGACY_STREAM ((struct stream *)1)

struct work {
    struct work *next;
    struct kernel *kernel; /* Or else a copy, from `staged` if there is any. */
    unsigned blocks, threads;
    uint64_t parameters[MOST_PARAMETERS], to, from, len;
    char staged[];
};
/* Its streams all follow the default stream, so one queue serves them. */
struct context {
    uint64_t serial, queued, done, last_in_default_stream;
    struct work *first, *last;
    int error;
};
struct stream { struct context *context; uint64_t serial; };
struct event { struct stream in; uint64_t position; time_t recorded; int was_asked; };
struct module { struct stream in; struct kernel *kernel; };
struct allocation { enum kind kind; struct context *context; char *bytes; uint64_t size, id; int fd, is_synchronous; };
typedef struct { union { char bytes[64]; struct { int pid, fd; uint64_t size; }; }; } handle;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct context contexts[DEVICES] = {{.serial = 1}, {.serial = 2}};
static struct allocation allocations[MOST_ALLOCATIONS];
static uint64_t arena, serials = DEVICES;
static __thread struct context *stack[16];
static __thread int depth, capture_mode;
static int is_capturing;
#define CURRENT stack[depth]

/* For the tests: kernels launched, handles opened, mappings and allocations alive, and bytes copied to the host. */
static struct { long launches, opens, mappings, allocations, bytes_to_host; } counts;

static void unlock(int *unused) { pthread_mutex_unlock(&mutex); }
#define LOCK \
    __attribute__((cleanup(unlock))) int locked = pthread_mutex_lock(&mutex); \
    if (!arena) return NOT_INITIALIZED
#define ENTER \
    LOCK; \
    if (!CURRENT) return INVALID_CONTEXT
#define REQUIRE_OWN(it) \
    if ((it)->context != CURRENT || (it)->serial != CURRENT->serial) return INVALID_HANDLE

int standInCounts(void *out) { LOCK; memcpy(out, &counts, sizeof counts); return OK; }

static uint64_t start_of(struct allocation *it) { return arena + (it - allocations) * ROOM; }

static struct allocation *find(uint64_t address) {
    if ((address - arena) / ROOM >= MOST_ALLOCATIONS) return NULL;
    struct allocation *it = &allocations[(address - arena) / ROOM];
    return it->kind && address - start_of(it) < it->size ? it : NULL;
}

char *reach(uint64_t address, size_t len) {
    struct allocation *it = find(address);
    if (!it || address - start_of(it) + len > it->size || (it->context != CURRENT && it->kind != MANAGED)) return NULL;
    return it->bytes + (address - start_of(it));
}

static int run_until(uint64_t position) {
    if (is_capturing && capture_mode != 2) DIE("a wait has spoilt the capture of a graph");
    for (struct context *context = CURRENT; context->done < position; context->done++) {
        struct work *work = context->first;
        char *to = reach(work->to, work->len), *from = work->from ? reach(work->from, work->len) : work->staged;
        if (work->kernel ? !run_kernel(work->kernel, work->blocks, work->threads, work->parameters) : !to || !from)
            context->error = ILLEGAL_ADDRESS;
        else if (!work->kernel) memcpy(to, from, work->len);
        context->first = work->next;
        free(work);
    }
    return CURRENT->error;
}

static struct work *enqueue(size_t staged) {
    struct work *work = calloc(1, sizeof *work + staged);
    *(CURRENT->first ? &CURRENT->last->next : &CURRENT->first) = work;
    CURRENT->queued++;
    return CURRENT->last = work;
}

static int allocate(uint64_t *address, size_t size, enum kind kind, int fd) {
    struct allocation *it = allocations;
    while (it->kind)
        if (++it == allocations + MOST_ALLOCATIONS) DIE("too many allocations");
    if (!size || size > ROOM) return INVALID_VALUE;
    if (fd < 0 && ftruncate(fd = memfd_create("device", MFD_CLOEXEC), size)) DIE("no memory");
    void *place = kind >= MANAGED ? (void *)start_of(it) : NULL;
    char *bytes = mmap(place, size, PROT_READ | PROT_WRITE, MAP_SHARED | (place ? MAP_FIXED : 0), fd, 0);
    *it = (struct allocation){kind, CURRENT, bytes, size, ++serials, fd};
    *address = start_of(it);
    ++*(kind == IMPORTED ? &counts.mappings : &counts.allocations);
    return OK;
}

static void release(struct allocation *it) {
    if (it->kind >= MANAGED) mmap(it->bytes, it->size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    else munmap(it->bytes, it->size);
    close(it->fd);
    --*(it->kind == IMPORTED ? &counts.mappings : &counts.allocations);
    it->kind = FREE;
}

int cuInit(unsigned flags) {
    if (!arena) arena = (uint64_t)mmap(NULL, MOST_ALLOCATIONS * ROOM, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return OK;
}
int cuGetErrorString(int code, const char **text) {
    *text = code == ILLEGAL_ADDRESS ? "an illegal memory access was encountered" : "the call was refused";
    return OK;
}
int cuDeviceGetCount(int *count) { return *count = DEVICES, OK; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, OK; }
int cuDevicePrimaryCtxRetain(struct context **context, int device) { LOCK; return *context = contexts + device, OK; }
int cuDevicePrimaryCtxReset_v2(int device) {
    LOCK;
    for (struct allocation *it = allocations; it < allocations + MOST_ALLOCATIONS; it++)
        if (it->kind && it->context == contexts + device) release(it);
    contexts[device] = (struct context){.serial = ++serials};
    return OK;
}
int cuCtxGetId(struct context *context, uint64_t *id) { LOCK; return *id = context->serial, OK; }
int cuCtxSetCurrent(struct context *context) { return CURRENT = context, OK; }
int cuCtxGetCurrent(struct context **context) { return *context = CURRENT, OK; }
int cuCtxPushCurrent_v2(struct context *context) { return stack[++depth] = context, OK; }
int cuCtxPopCurrent_v2(struct context **context) { return *context = stack[depth--], OK; }

int cuPointerGetAttributes(unsigned count, const int *attributes, void **answers, uint64_t address) {
    LOCK;
    struct allocation *it = find(address);
    for (unsigned i = 0; i < count; i++) {
#define ANSWER(attribute, type, value) case attribute: *(type *)answers[i] = it ? (type)(value) : 0; break
        switch (attributes[i]) {
            ANSWER(1, void *, it->kind == POOL ? NULL : it->context);
            ANSWER(2, unsigned, it->kind == PINNED ? 1 : 2);
            ANSWER(7, uint64_t, it->id);
            ANSWER(8, unsigned, it->kind == MANAGED);
            ANSWER(9, int, it->context - contexts);
            ANSWER(10, unsigned, it->kind == DEVICE);
            ANSWER(11, uint64_t, start_of(it));
            ANSWER(12, uint64_t, it->size);
        default: return INVALID_VALUE;
        }
    }
    return OK;
}
int cuPointerSetAttribute(const unsigned *value, int attribute, uint64_t address) {
    ENTER;
    return attribute == 6 && find(address) ? find(address)->is_synchronous = *value, OK : INVALID_VALUE;
}

int cuMemGetInfo_v2(size_t *free, size_t *total) {
    ENTER;
    *total = ROOM, *free = getenv("STAND_IN_FULL") ? 0 : ROOM;
    return OK;
}
int cuMemAlloc_v2(uint64_t *address, size_t size) { ENTER; return allocate(address, size, DEVICE, -1); }
int cuMemAllocAsync(uint64_t *address, size_t size, void *stream) { ENTER; return allocate(address, size, POOL, -1); }
int cuMemAllocManaged(uint64_t *address, size_t size, unsigned flags) {
    ENTER;
    return allocate(address, size, MANAGED, -1);
}
int cuMemHostAlloc(uint64_t *address, size_t size, unsigned flags) {
    ENTER;
    return allocate(address, size, PINNED, -1);
}
int cuMemFree_v2(uint64_t address) {
    ENTER;
    struct allocation *it = find(address);
    if (!it || start_of(it) != address) DIE("%#lx is freed, but is no allocation", address);
    run_until(CURRENT->queued);
    return release(it), OK;
}
int cuMemFreeHost(uint64_t address) { return cuMemFree_v2(address); }
int cuIpcCloseMemHandle(uint64_t address) { return cuMemFree_v2(address); }

int cuIpcGetMemHandle(handle *out, uint64_t address) {
    ENTER;
    struct allocation *it = find(address);
    if (!it || it->kind != DEVICE || it->context != CURRENT) return INVALID_VALUE;
    return *out = (handle){.pid = getpid(), .fd = it->fd, .size = it->size}, OK;
}
int cuIpcOpenMemHandle_v2(uint64_t *address, handle it, unsigned flags) {
    ENTER;
    if (it.pid == getpid()) return INVALID_CONTEXT;
    if (getenv("STAND_IN_NO_PEERS")) return NO_PEER_ACCESS;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", it.pid, it.fd);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    counts.opens++;
    return fd < 0 ? INVALID_HANDLE : allocate(address, it.size, IMPORTED, fd);
}

static int copy(uint64_t to, uint64_t from, size_t len) {
    int is_staged = !find(from);
    if (!reach(to, len) || !(is_staged || reach(from, len))) return INVALID_VALUE;
    struct work *work = enqueue(is_staged ? len : 0);
    work->to = to, work->from = is_staged ? 0 : from, work->len = len;
    if (is_staged) memcpy(work->staged, (void *)from, len);
    if (find(to)->kind == PINNED) counts.bytes_to_host += len;
    return OK;
}
int cuMemcpyAsync(uint64_t to, uint64_t from, size_t len, struct stream *stream) {
    ENTER;
    REQUIRE_OWN(stream);
    return copy(to, from, len);
}
struct rows { size_t x, y; int memory_type; void *host; uint64_t address; void *array; size_t pitch; };
struct rectangle { struct rows from, to; size_t width, height; };
int cuMemcpy2DAsync_v2(const struct rectangle *it, struct stream *stream) {
    ENTER;
    REQUIRE_OWN(stream);
    int code = it->width && it->from.pitch >= it->width && it->to.pitch >= it->width ? OK : INVALID_VALUE;
    for (size_t row = 0; row < it->height && !code; row++)
        code = copy(it->to.address + row * it->to.pitch, it->from.address + row * it->from.pitch, it->width);
    return code;
}
int cuMemcpyHtoD_v2(uint64_t to, const void *from, size_t len) {
    ENTER;
    int code = copy(to, (uint64_t)from, len);
    CURRENT->last_in_default_stream = CURRENT->queued;
    return code || !find(to)->is_synchronous ? code : run_until(CURRENT->queued);
}
/* It waits for the program's own work only, so it finds out if Volley has left any undone. */
int cuMemcpyDtoH_v2(void *to, uint64_t from, size_t len) {
    ENTER;
    run_until(CURRENT->last_in_default_stream);
    return reach(from, len) ? memcpy(to, reach(from, len), len), OK : INVALID_VALUE;
}

static void *create(size_t size) {
    struct stream *object = calloc(1, size);
    *object = (struct stream){CURRENT, CURRENT->serial};
    return object;
}
int cuStreamCreate(struct stream **stream, unsigned flags) {
    ENTER;
    *stream = create(sizeof **stream);
    return flags ? INVALID_VALUE : OK;
}
int cuStreamSynchronize(struct stream *stream) { ENTER; REQUIRE_OWN(stream); return run_until(CURRENT->queued); }
int cuStreamBeginCapture_v2(struct stream *stream, int mode) { ENTER; return is_capturing = 1, OK; }
int cuStreamEndCapture(struct stream *stream, void **graph) { ENTER; return is_capturing = 0, OK; }
int cuThreadExchangeStreamCaptureMode(int *mode) {
    int former = capture_mode;
    return capture_mode = *mode, *mode = former, OK;
}
int cuStreamQuery(struct stream *stream) {
    ENTER;
    return CURRENT->done < (stream == LEGACY_STREAM ? CURRENT->last_in_default_stream : CURRENT->queued)
        ? NOT_READY : OK;
}
int cuEventCreate(struct event **event, unsigned flags) { ENTER; return *event = create(sizeof **event), OK; }
int cuEventDestroy_v2(struct event *event) { ENTER; REQUIRE_OWN(&event->in); return free(event), OK; }
int cuEventSynchronize(struct event *event) { ENTER; REQUIRE_OWN(&event->in); return run_until(event->position); }
int cuEventQuery(struct event *event) {
    int is_slow = getenv("STAND_IN_SLOW") && time(NULL) < event->recorded + 4;
    return is_slow || event->was_asked++ < 2 ? NOT_READY : cuEventSynchronize(event);
}
int cuEventRecord(struct event *event, struct stream *stream) {
    ENTER;
    REQUIRE_OWN(stream);
    return event->position = CURRENT->queued, event->recorded = time(NULL), OK;
}

int cuModuleLoadData(struct module **module, const char *text) {
    ENTER;
    return (*module = create(sizeof **module))->kernel = parse_kernel(text), OK;
}
int cuModuleGetFunction(struct module **function, struct module *module, const char *name) {
    return *function = module, OK;
}
int cuLaunchKernel(struct module *function, unsigned blocks, unsigned blocks_y, unsigned blocks_z, unsigned threads,
                   unsigned threads_y, unsigned threads_z, unsigned shared, struct stream *stream,
                   uint64_t **parameters, void **extra) {
    ENTER;
    REQUIRE_OWN(stream);
    REQUIRE_OWN(&function->in);
    if (!blocks || !threads) return INVALID_VALUE;
    struct work *work = enqueue(0);
    work->kernel = function->kernel, work->blocks = blocks, work->threads = threads;
    for (int i = 0; i < parameter_count(work->kernel); i++) work->parameters[i] = *parameters[i];
    return counts.launches++, OK;
}
