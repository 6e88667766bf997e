// Puts and gets of every shape, on every route.
// ranks: 1 2 3
// env: VOLLEY_SINGLE_COPY=false
// env: VOLLEY_DIRECT_WINDOWS=false
#include "pe.h"

static const int constant[] = {3, 1, 4};
static int initialized = 7;

#define TYPED(T) \
    do { \
        T *data = arena, mine[5], got[5] = {0}; \
        for (int i = 0; i < 5; i++) mine[i] = 10 * rank + i + 1; \
        wipe(arena, 32 * sizeof(T)); \
        shmem_p(data, mine[0], next); \
        shmem_put(data + 1, mine + 1, 1, next); \
        shmem_put_nbi(context, data + 2, mine + 2, 3, next); \
        shmem_iput(data + 8, mine, 3, 2, 3, next); \
        shmem_iput(context, data + 31, mine, -1, 1, 5, next); \
        shmem_barrier_all(); \
        for (int i = 0; i < 5; i++) CHECK(data[i] == 10 * previous + i + 1 && data[31 - i] == data[i]); \
        for (int i = 5; i < 27; i++) CHECK(data[i] == (i == 8 || i == 11 || i == 14 ? data[(i - 8) / 3 * 2] : 0)); \
        CHECK(shmem_g((const T *)data + 3, next) == mine[3] && shmem_g(context, data, next) == mine[0]); \
        shmem_get(got, data, 2, next); \
        shmem_get_nbi(got + 2, data + 2, 3, next); \
        shmem_quiet(); \
        for (int i = 0; i < 5; i++) CHECK(got[i] == mine[i]); \
        shmem_iget(got, data + 8, 1, 3, 3, next); \
        CHECK(got[1] == mine[2] && got[2] == mine[4] && got[3] == mine[3]); \
    } while (0)

static void types(void *arena) {
    shmem_ctx_t context;
    CHECK_EQ(shmem_ctx_create(SHMEM_CTX_PRIVATE, &context), 0);
    TYPED(char);
    TYPED(unsigned short);
    TYPED(float);
    TYPED(size_t);
    TYPED(long double);
    shmem_ctx_destroy(context);
}

static void lengths(void *arena) {
    static unsigned char own[ARENA];
    unsigned char *data = arena;
    for (size_t len = 0; len < ARENA - 2; len += 1 + (len < 10 ? 0 : len)) {
        wipe(arena, len + 2);
        for (size_t i = 0; i < len; i++) own[i] = i % 251 + rank;
        shmem_putmem(data + 1, own, len, next);
        memset(own, 0, len);
        shmem_barrier_all();
        CHECK(data[0] == 0 && data[len + 1] == 0);
        shmem_getmem(own, data + 1, len, next);
        for (size_t i = 0; i < len; i++) {
            CHECK_EQ(data[i + 1], (i % 251 + previous) % 256);
            CHECK_EQ(own[i], (i % 251 + rank) % 256);
        }
    }
    shmem_put128(NULL, NULL, 0, next);
}

/* The data and the flag take different routes, and the flag must never be first. */
static void order(void *arena) {
    enum { COUNT = 3000 };
    static uint64_t global_flag;
    static long own[COUNT];
    uint64_t *heap_flag = shmem_calloc(1, sizeof *heap_flag);
    long *data = arena;
    wipe(&global_flag, sizeof global_flag);
    for (uint64_t round = 1; round <= 40; round++) {
        uint64_t *flag = round % 2 ? heap_flag : &global_flag;
        for (int i = 0; i < COUNT; i++) own[i] = round;
        switch (round / 2 % 3) {
        case 0: shmem_put_signal(data, own, COUNT, flag, round, SHMEM_SIGNAL_SET, next); break;
        case 1: shmem_put64_signal_nbi(data, own, COUNT, flag, 2, SHMEM_SIGNAL_ADD, next); break;
        default: shmem_iput(data, own, 2, 1, COUNT, next), shmem_fence(), shmem_p(flag, round, next);
        }
        uint64_t seen = shmem_signal_wait_until(flag, SHMEM_CMP_GE, round);
        CHECK(seen == shmem_signal_fetch(flag) && seen == round);
        for (int i = 0; i < COUNT; i += 2) CHECK_EQ(data[i], round);
        shmem_barrier_all();
    }
    shmem_free(heap_flag);
}

static void pointers(void) {
    long *block = shmem_calloc(1, sizeof *block), on_stack = 0;
    CHECK(shmem_ptr(block, rank) == block && shmem_ptr(&initialized, rank) == &initialized);
    CHECK(!shmem_ptr(&on_stack, rank) && !shmem_ptr(block, size) && !shmem_ptr(block, -1));
    CHECK(shmem_addr_accessible(block, next) && shmem_addr_accessible(constant, next));
    CHECK(!shmem_addr_accessible(&on_stack, next) && !shmem_addr_accessible(block, size));
    CHECK(shmem_pe_accessible(next) && !shmem_pe_accessible(size) && !shmem_pe_accessible(-1));
    long *theirs = shmem_ptr(block, next);
    CHECK_EQ(theirs != NULL, shmem_team_translate_pe(SHMEM_TEAM_WORLD, next, SHMEM_TEAM_SHARED) >= 0);
    CHECK_EQ(theirs != NULL, size == 1 || !(getenv("VOLLEY_DIRECT_WINDOWS") || getenv("VOLLEY_TRANSPORTS") || getenv("OMPI_MCA_btl")));
    if (theirs) *theirs = 5, shmem_wait_until(block, SHMEM_CMP_EQ, 5);
    CHECK(shmem_g(constant + 2, next) == 4 && shmem_int_g(&initialized, next) == 7);
}

int main(void) {
    start_pe(SHMEM_THREAD_SINGLE);
    on_both_arenas(types);
    on_both_arenas(lengths);
    on_both_arenas(order);
    pointers();
    shmem_finalize();
}
