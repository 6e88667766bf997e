// Each mistake ends the job with a message that names the call.
// ranks: 2
// not over TCP: only the runs that fail do anything
// fails early: shmem_malloc failed
// fails early: not initialized yet
// fails size: SHMEM_SYMMETRIC_SIZE cannot be 'lots'
// fails vast: no room for a symmetric heap
// fails stack: shmem_long_p failed
// fails stack: is not a symmetric address
// fails pe: shmem_long_atomic_inc failed
// fails pe: pe is 512, but the number of PEs is 2
// fails negative: pe is -1
// fails long: run past the end of symmetric memory
// fails stride: run past the end of symmetric memory
// fails const: is read-only
// fails relocated: is read-only
// fails odd: is not aligned
// fails null: source is NULL
// fails twice: or is already freed
// fails reduce: shmem_long_sum_reduce failed
// fails root: PE_root is 2
// fails team: has been destroyed
// fails context: the context is SHMEM_CTX_INVALID
// fails set: this PE is not in the active set
// fails cmp: cmp is 17
// fails relock: holds the lock already
// fails unlock: does not hold the lock
// Either PE may be first to see that they disagree, and each names both sides.
// fails leave: exit
// fails leave: called a barrier
// fails late: already finalized
// fails exit: shmem_global_exit was called with the status 3
#include "pe.h"

static const long constant = 1;
static const long *const relocated = &constant;
static long global, sync[SHMEM_SYNC_SIZE];

int main(int argc, char **argv) {
#define ON(word) if (argc > 1 && !strcmp(argv[1], word))
    ON("early") shmem_malloc(8);
    ON("size") setenv("SHMEM_SYMMETRIC_SIZE", "lots", 1);
    ON("vast") setenv("SHMEM_SYMMETRIC_SIZE", "9999999T", 1);
    start_pe(SHMEM_THREAD_SINGLE);
    long *block = shmem_malloc(64), local = 0;
    shmem_team_t team;
    ON("stack") shmem_long_p(&local, 1, next);
    ON("pe") shmem_long_atomic_inc(block, 512);
    ON("negative") shmem_long_g(block, -1);
    ON("long") shmem_long_put(block, block, 1L << 40, next);
    ON("stride") shmem_long_iget(block, block, 1, 1L << 40, 2, next);
    ON("const") shmem_long_p((long *)&constant, 1, next);
    ON("relocated") shmem_long_p((long *)&relocated, 1, next);
    ON("odd") shmem_long_atomic_inc((long *)((char *)block + 4), next);
    ON("null") shmem_long_put(&global, NULL, 1, next);
    ON("twice") shmem_free(block), shmem_free(block);
    ON("reduce") shmem_long_sum_reduce(SHMEM_TEAM_WORLD, block, &local, 1);
    ON("root") shmem_long_broadcast(SHMEM_TEAM_WORLD, block, block, 1, 2);
    ON("team") shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 2, NULL, 0, &team), shmem_team_destroy(team), shmem_sync(team);
    ON("context") shmem_p(SHMEM_CTX_INVALID, block, 1, next);
    ON("set") shmem_barrier(0, 0, 1, sync);
    ON("cmp") shmem_long_test(block, 17, 0);
    ON("relock") shmem_set_lock(&global), shmem_set_lock(&global);
    ON("unlock") shmem_clear_lock(&global);
    ON("leave") if (rank == 0) return 0;
    ON("exit") if (rank == 0) shmem_global_exit(3);
    shmem_barrier_all();
    shmem_finalize();
    ON("late") shmem_long_p(block, 1, next);
}
