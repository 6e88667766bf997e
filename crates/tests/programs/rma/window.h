/* Windows over every kind of memory, so that each test covers each route. */
#include "check.h"

enum { HEAP, ALLOC_MEM, ALLOCATED, SHARED, DYNAMIC_HEAP, DYNAMIC_ALLOC_MEM, KINDS };

/* With MIXED set, odd ranks use messages only, as if they were on other nodes. */
__attribute__((constructor)) static void mix_routes(void) {
    if (getenv("MIXED") && atoi(getenv("PMI_RANK")) % 2) setenv("VOLLEY_DIRECT_WINDOWS", "false", 1);
}

typedef struct {
    int kind;
    MPI_Win win;
    char *memory;
    MPI_Aint *start; /* by rank: the displacement of its first byte */
} Window;

/* False over TCP. */
static inline int world_shares_memory(void) {
    MPI_Comm node;
    int sharers;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &sharers), MPI_Comm_free(&node);
    return sharers == size;
}

/* Zeroed, with displacements in bytes, and ready for use on all ranks. */
static inline Window open_window(int kind, MPI_Aint bytes) {
    if (kind == SHARED && !world_shares_memory()) kind = ALLOCATED;
    Window w = {kind, MPI_WIN_NULL, NULL, calloc(size, sizeof(MPI_Aint))};
    MPI_Aint own = 0;
    if (kind == HEAP || kind == DYNAMIC_HEAP) w.memory = malloc(bytes);
    if (kind == ALLOC_MEM || kind == DYNAMIC_ALLOC_MEM) MPI_Alloc_mem(bytes, MPI_INFO_NULL, &w.memory);
    if (kind == ALLOCATED) {
        MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &w.memory, &w.win);
    } else if (kind == SHARED) {
        MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &w.memory, &w.win);
    } else if (kind < ALLOCATED) {
        MPI_Win_create(w.memory, bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &w.win);
    } else {
        MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &w.win);
        MPI_Win_attach(w.win, w.memory, bytes);
        MPI_Get_address(w.memory, &own);
    }
    memset(w.memory, 0, bytes);
    MPI_Allgather(&own, 1, MPI_AINT, w.start, 1, MPI_AINT, MPI_COMM_WORLD);
    return w;
}

static inline void close_window(Window w) {
    MPI_Win_free(&w.win);
    CHECK(w.win == MPI_WIN_NULL);
    if (w.kind == HEAP || w.kind == DYNAMIC_HEAP) free(w.memory);
    if (w.kind == ALLOC_MEM || w.kind == DYNAMIC_ALLOC_MEM) MPI_Free_mem(w.memory);
    free(w.start);
}
