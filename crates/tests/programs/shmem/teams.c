// Teams, their contexts, and the collectives on teams and on active sets.
// ranks: 1 2 5
#include <complex.h>

#include "pe.h"

static shmem_team_t team;

#define REDUCE(T, op, value, combine) \
    do { \
        T *source = arena, *dest = source + 2, expected; \
        int pe = 0; \
        for (expected = value, pe = 1; pe < count; pe++) expected = combine; \
        pe = own, source[0] = source[1] = value; \
        CHECK(shmem_##op##_reduce(team, dest, source, 2) == 0 && dest[1] == expected); \
        CHECK(shmem_##op##_reduce(team, source, source, 1) == 0 && source[0] == expected); \
    } while (0)

static void collectives(void *arena) {
    if (team == SHMEM_TEAM_INVALID) return;
    int own = shmem_team_my_pe(team), count = shmem_team_n_pes(team);
    REDUCE(signed char, min, 1 - pe, 1 - pe);
    REDUCE(unsigned, max, -pe, -1u);
    REDUCE(uint16_t, xor, 3 << pe, expected ^ 3 << pe);
    REDUCE(int64_t, and, ~(1L << pe), expected & ~(1L << pe));
    REDUCE(size_t, or, 1 << pe, expected | 1 << pe);
    REDUCE(float, prod, pe + 1.5, expected * (pe + 1.5));
    REDUCE(long double, sum, pe + 0.5, expected + pe + 0.5);
    REDUCE(double complex, prod, pe + I, expected * (pe + I));

    for (int n = 0; n < 10000; n = 20 * n + 3) {
        int *source = arena, *dest = source + ARENA / 8, at = 0;
        for (int i = 0; i < 2 * count * n + count; i++) source[i] = 100 * i + own;
        shmem_broadcast(team, dest, source, n, count - 1);
        for (int i = 0; i < n; i++) CHECK_EQ(dest[i], 100 * i + count - 1);
        shmem_fcollectmem(team, dest, source, n * sizeof(int));
        for (int i = 0; i < count * n; i++) CHECK_EQ(dest[i], 100 * (i % n) + i / n);
        shmem_collect(team, dest, source, n + own);
        for (int pe = 0; pe < count; pe++)
            for (int i = 0; i < n + pe; i++) CHECK_EQ(dest[at++], 100 * i + pe);
        shmem_alltoall(team, dest, source, n);
        for (int i = 0; i < count * n; i++) CHECK_EQ(dest[i], 100 * (own * n + i % n) + i / n);
        memset(dest, 0, 3 * count * n * sizeof(int));
        shmem_alltoalls(team, dest, source, 3, 2, n);
        for (int i = 0; i < count * n; i++) CHECK(dest[3 * i] == 200 * (own * n + i % n) + i / n && !dest[3 * i + 1]);
    }

    shmem_ctx_t context;
    shmem_team_t found;
    CHECK(shmem_team_create_ctx(team, 0, &context) == 0 && shmem_ctx_get_team(context, &found) == 0 && found == team);
    shmem_sync(team);
    shmem_p(context, (int *)arena, rank, (own + 1) % count);
    shmem_ctx_destroy(context);
    shmem_team_sync(team);
    CHECK_EQ(*(int *)arena, shmem_team_translate_pe(team, (own + count - 1) % count, SHMEM_TEAM_WORLD));
}

static void splits(void) {
    shmem_team_config_t config = {3};
    shmem_team_t reversed, row, column;
    CHECK(!shmem_team_split_strided(SHMEM_TEAM_WORLD, size - 1, -1, size, &config, SHMEM_TEAM_NUM_CONTEXTS, &reversed));
    config.num_contexts = 0;
    CHECK(!shmem_team_get_config(reversed, SHMEM_TEAM_NUM_CONTEXTS, &config) && config.num_contexts == 3);
    int place = size - 1 - rank;
    CHECK_EQ(shmem_team_my_pe(reversed), place);
    CHECK(!shmem_team_split_2d(reversed, 3, NULL, 0, &row, NULL, 0, &column));
    CHECK(shmem_team_my_pe(row) == place % 3 && shmem_team_my_pe(column) == place / 3);
    CHECK_EQ(shmem_team_n_pes(column), (size - place % 3 + 2) / 3);
    shmem_team_t teams[] = {SHMEM_TEAM_WORLD, SHMEM_TEAM_SHARED, row, column};
    for (int i = 0; i < 4; i++) team = teams[i], on_both_arenas(collectives);

    CHECK(!shmem_team_split_strided(reversed, 0, 2, (size + 1) / 2, NULL, 0, &team));
    CHECK_EQ(shmem_team_my_pe(team), place % 2 ? -1 : place / 2);
    on_both_arenas(collectives);
    shmem_team_destroy(team), shmem_team_destroy(row), shmem_team_destroy(column);

    CHECK(shmem_team_split_strided(reversed, 0, 1, size + 1, NULL, 0, &team) && team == SHMEM_TEAM_INVALID);
    CHECK(shmem_team_split_strided(team, 0, 1, 1, NULL, 0, &row) && shmem_team_n_pes(row) == -1);
    CHECK(shmem_team_split_2d(reversed, 0, NULL, 0, &row, NULL, 0, &column));
    CHECK_EQ(shmem_team_translate_pe(reversed, size, SHMEM_TEAM_WORLD), -1);
    shmem_ctx_t context;
    CHECK(shmem_team_create_ctx(team, 0, &context) && context == SHMEM_CTX_INVALID);
    for (int i = 0; i < 70000; i++) shmem_team_split_strided(reversed, 0, 1, 1, NULL, 0, &team), shmem_team_destroy(team);
}

/* The even PEs and the odd ones, side by side. */
static void active_sets(void *arena) {
    static long work[SHMEM_REDUCE_MIN_WRKDATA_SIZE + 2], sync[SHMEM_SYNC_SIZE];
    int first = rank % 2, count = (size - first + 1) / 2, own = rank / 2;
    long *source = arena, *dest = source + MOST_PES;
    for (int i = 0; i < MOST_PES; i++) source[i] = 10 * i + own + 1;
    shmem_broadcast64(dest, source, 1, count - 1, first, 1, count, sync);
    CHECK_EQ(*dest, own == count - 1 ? 0 : count);
    shmem_long_sum_to_all(dest, source, 1, first, 1, count, work, sync);
    CHECK_EQ(*dest, count * (count + 1) / 2);
    shmem_collect64(dest, source, 1, first, 1, count, sync);
    CHECK_EQ(dest[count - 1], count);
    shmem_alltoall64(dest, source, 1, first, 1, count, sync);
    CHECK_EQ(dest[count - 1], 10 * own + count);
    shmem_sync(first, 1, count, sync);
    shmem_p(dest, -1, first + (own + 1) % count * 2);
    shmem_barrier(first, 1, count, sync);
    CHECK(*dest == -1 && sync[0] == SHMEM_SYNC_VALUE);
}

int main(void) {
    start_pe(SHMEM_THREAD_SINGLE);
    splits();
    on_both_arenas(active_sets);
    shmem_finalize();
}
