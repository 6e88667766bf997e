// The symmetric heap under a seeded mix of requests, up to exhaustion. The test asks for 1 MiB.
// ranks: 1 3
#include "pe.h"

enum { HEAP = 1 << 20, BLOCKS = 24 };

int main(void) {
    setenv("SHMEM_SYMMETRIC_SIZE", "1024k", 1);
    start_pe(SHMEM_THREAD_SINGLE);
    CHECK(!shmem_malloc(0) && !shmem_malloc(HEAP + 1) && !shmem_malloc(SIZE_MAX) && !shmem_align(48, 8));
    CHECK(!shmem_calloc(SIZE_MAX / 2 + 2, 2) && !shmem_calloc(0, 8));

    char *blocks[BLOCKS] = {0};
    size_t lens[BLOCKS] = {0};
    int refusals = 0;
    srand(1);
    for (int step = 0; step < 400; step++) {
        int i = rand() % BLOCKS, how = rand() % 4;
        size_t len = 1 + rand() % (1 << (4 + rand() % 16)), alignment = 1 << rand() % 15, kept = 0;
        for (size_t at = 0; at < lens[i]; at++) CHECK_EQ(blocks[i][at], i + 1);
        if (how > 0) shmem_free(blocks[i]), blocks[i] = NULL, lens[i] = 0;
        char *block = how == 0   ? shmem_realloc(blocks[i], len)
                      : how == 1 ? shmem_calloc(len, 1)
                      : how == 2 ? shmem_align(alignment, len)
                                 : shmem_malloc_with_hints(len, SHMEM_MALLOC_ATOMICS_REMOTE);
        if (!block) {
            refusals++;
            continue;
        }
        CHECK_EQ((uintptr_t)block % (how == 2 ? alignment : 16), 0);
        for (kept = how == 1 ? len : lens[i] < len ? lens[i] : len; kept--;) CHECK_EQ(block[kept], how ? 0 : i + 1);
        memset(block, i + 1, len - 1), blocks[i] = block, lens[i] = len;
        shmem_sync_all();
        shmem_p(block + len - 1, i + 1, next);
        shmem_barrier_all();
    }
    CHECK(refusals > 0);
    for (int i = 0; i < BLOCKS; i++) CHECK(!shmem_realloc(blocks[i], 0));

    /* All is free again, and a PE that asks for less than the others stays in step. */
    char *all = shmalloc(rank ? 1 : HEAP);
    CHECK(all && !shmem_malloc(1));
    shmem_p(all + HEAP - 1, 9, next);
    shmem_finalize();
    CHECK_EQ(all[HEAP - 1], 9);
}
