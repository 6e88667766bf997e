/* One-sided calls with a GPU's memory as the origin, as the window, and as both. */
#include "gpu.h"

enum { LONG = 18000, LEN = LONG * 10 };
enum flavor { CREATED, DYNAMIC, ALLOCATED };

static void check(enum flavor flavor, enum kind window_kind, enum kind origin_kind) {
    struct twins memory = twins(window_kind, LEN), origin = twins(origin_kind, LEN), result = twins(origin_kind, LEN),
        own = memory;
    int next = (rank + 1) % size;
    MPI_Win wins[2];
    MPI_Aint starts[2] = {0}, address;
    BOTH(if (flavor == CREATED) MPI_Win_create(T(memory), LEN, 1, MPI_INFO_NULL, WORLD, &wins[twin_]));
    BOTH(if (flavor == ALLOCATED) MPI_Win_allocate(LEN, 1, MPI_INFO_NULL, WORLD, &T(memory), &wins[twin_]));
    BOTH(if (flavor == DYNAMIC) {
        MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &wins[twin_]);
        MPI_Win_attach(wins[twin_], T(memory), LEN);
        MPI_Get_address(T(memory), &address);
        MPI_Sendrecv(&address, 1, MPI_AINT, (rank + size - 1) % size, 0, &starts[twin_], 1, MPI_AINT, next, 0, WORLD,
            MPI_STATUS_IGNORE);
    });
#define TARGET next, starts[twin_]
#define WIN wins[twin_]
#define EPOCH(call) \
    refill(memory); \
    BOTH(MPI_Win_fence(0, WIN); call; MPI_Win_fence(0, WIN)); \
    SAME(memory), SAME(result)
    MPI_Datatype L = MPI_LONG;
    for (int n = 10; n <= LONG; n *= LONG / 10) {
        MPI_Datatype strided = gapped(n / 10, 10, L);
        EPOCH(MPI_Put(T(origin), n, L, TARGET, n, L, WIN));
        EPOCH(MPI_Get(T(result), n, L, TARGET, n, L, WIN));
        EPOCH(MPI_Put(T(origin), n, L, TARGET, 1, strided, WIN));
        EPOCH(MPI_Get(T(result), 1, strided, TARGET, 1, strided, WIN));
        EPOCH(MPI_Accumulate(T(origin), n, L, TARGET, n, L, MPI_SUM, WIN));
        EPOCH(MPI_Get_accumulate(T(origin), n, L, T(result), n, L, TARGET, 1, strided, MPI_MAX, WIN));
        EPOCH(MPI_Get_accumulate(T(origin), n, L, T(result), n, L, TARGET, n, L, MPI_REPLACE, WIN));
    }
    EPOCH(MPI_Fetch_and_op(T(origin), T(result), L, TARGET, MPI_SUM, WIN));
    EPOCH(MPI_Fetch_and_op(NULL, T(result), L, TARGET, MPI_NO_OP, WIN));
    EPOCH(MPI_Get(T(result), 1, L, TARGET, 1, L, WIN); MPI_Win_fence(0, WIN);
          MPI_Compare_and_swap(T(origin), T(result), T(result) + 8, L, TARGET, WIN));
    BOTH(MPI_Win_fence(MPI_MODE_NOSUCCEED, WIN); MPI_Win_free(&WIN));
    drop(own), drop(origin), drop(result);
}

/* Origins on the host and on GPUs add to one counter, while its owner is outside MPI. */
static void atomic_across_routes(void) {
    enum { ROUNDS = 100 };
    struct twins counter = twins(DEVICE, 8), one = twins(rank % 2 ? DEVICE : HOST, 8);
    *(long *)counter.at[0] = 0, *(long *)one.at[0] = 1;
    upload(counter), upload(one);
    MPI_Win win;
    MPI_Win_create(counter.at[1], 8, 1, MPI_INFO_NULL, WORLD, &win);
    MPI_Win_lock_all(0, win);
    for (int i = 0; rank && i < ROUNDS; i++)
        MPI_Accumulate(one.at[1], 1, MPI_LONG, 0, 0, 1, MPI_LONG, MPI_SUM, win), MPI_Win_flush(0, win);
    for (long seen = 0; !rank && seen != ROUNDS * (size - 1); usleep(1000))
        CU(cuMemcpyDtoH_v2, AT(&seen), AT(counter.at[1]), 8);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
}

int main(void) {
    start_gpu();
    struct counts before = counts();
    check(CREATED, DEVICE, DEVICE);
    CHECK(!is_counted() || size == 1 || counts().opens > before.opens);
    check(CREATED, DEVICE, HOST), check(CREATED, HOST, DEVICE), check(CREATED, rank % 2 ? MANAGED : POOL, DEVICE);
    check(DYNAMIC, DEVICE, DEVICE), check(ALLOCATED, HOST, DEVICE);
    atomic_across_routes();
    MPI_Finalize();
}
