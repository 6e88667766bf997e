// Windows tell about themselves, share memory, take many regions, and need few descriptors however many they are.
// ranks: 1 3
// env: VOLLEY_DIRECT_WINDOWS=false
// env: VOLLEY_SINGLE_COPY=false
#include "window.h"

#include <dirent.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

static void *attribute(MPI_Win win, int key) {
    void *value;
    int found;
    MPI_Win_get_attr(win, key, &value, &found);
    CHECK(found);
    return value;
}

static int has_hint(MPI_Win win, const char *key, const char *expected) {
    MPI_Info info;
    char value[64] = "";
    int length = sizeof value, found;
    MPI_Win_get_info(win, &info);
    MPI_Info_get_string(info, key, &length, value, &found);
    MPI_Info_free(&info);
    return !strcmp(value, expected);
}

static void describe(void) {
    int flavors[KINDS] = {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_CREATE,  MPI_WIN_FLAVOR_ALLOCATE,
                          MPI_WIN_FLAVOR_SHARED, MPI_WIN_FLAVOR_DYNAMIC, MPI_WIN_FLAVOR_DYNAMIC};
    for (int kind = 0; kind < KINDS; kind++) {
        Window w = open_window(kind, 40);
        CHECK(attribute(w.win, MPI_WIN_BASE) == (kind < DYNAMIC_HEAP ? w.memory : MPI_BOTTOM));
        CHECK_EQ(*(MPI_Aint *)attribute(w.win, MPI_WIN_SIZE), kind < DYNAMIC_HEAP ? 40 : 0);
        CHECK_EQ(*(int *)attribute(w.win, MPI_WIN_DISP_UNIT), 1);
        CHECK_EQ(*(int *)attribute(w.win, MPI_WIN_CREATE_FLAVOR), flavors[w.kind]);
        CHECK_EQ(*(int *)attribute(w.win, MPI_WIN_MODEL), MPI_WIN_UNIFIED);

        char name[MPI_MAX_OBJECT_NAME];
        int length;
        MPI_Win_set_name(w.win, "halo"), MPI_Win_get_name(w.win, name, &length);
        CHECK(length == 4 && !strcmp(name, "halo"));

        MPI_Info info;
        MPI_Info_create(&info);
        MPI_Info_set(info, "accumulate_ordering", "rar,waw"), MPI_Info_set(info, "no_locks", "perhaps");
        MPI_Win_set_info(w.win, info), MPI_Info_free(&info);
        CHECK(has_hint(w.win, "accumulate_ordering", "rar,waw") && has_hint(w.win, "no_locks", "false"));
        close_window(w);
    }
}

/* Rank r has r integers. */
static void share(const char *apart) {
    MPI_Win win;
    MPI_Info info;
    MPI_Aint bytes, unit;
    int *own, *part, *end = NULL;
    MPI_Info_create(&info), MPI_Info_set(info, "alloc_shared_noncontig", apart);
    MPI_Win_allocate_shared_c(rank * sizeof(int), sizeof(int), info, MPI_COMM_WORLD, &own, &win);
    for (int i = 0; i < rank; i++) own[i] = 10 * rank + i;
    MPI_Win_fence(0, win);
    for (int r = 0; r < size; r++) {
        MPI_Win_shared_query_c(win, r, &bytes, &unit, &part);
        CHECK(bytes == r * sizeof(int) && unit == sizeof(int) && (r == 0 || *apart == 't' || part == end));
        for (int i = 0; i < r; i++) CHECK_EQ(part[i], 10 * r + i);
        end = part + r;
    }
    MPI_Win_shared_query_c(win, MPI_PROC_NULL, &bytes, &unit, &part);
    CHECK(size == 1 ? bytes == 0 : bytes == sizeof(int) && *part == 10);
    MPI_Win_free(&win), MPI_Info_free(&info);
}

/* One put reaches all the regions by absolute addresses, and one more crosses from a region into its neighbour. */
static void attach_many(void) {
    enum { REGIONS = 300 };
    static int cells[2 * REGIONS], values[REGIONS];
    MPI_Aint places[REGIONS], start;
    MPI_Datatype scattered;
    MPI_Win win;
    int next = (rank + 1) % size;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    for (int i = 0; i < REGIONS; i++) MPI_Win_attach(win, &cells[2 * (i * 7 % REGIONS)], sizeof(int));
    MPI_Win_attach(win, &cells[1], sizeof(int));
    MPI_Get_address(cells, &start);
    MPI_Sendrecv_replace(&start, 1, MPI_AINT, (rank + size - 1) % size, 0, next, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < REGIONS; i++) values[i] = i + 1, places[i] = start + 2 * i * sizeof(int);
    MPI_Type_create_hindexed_block(REGIONS, 1, places, MPI_INT, &scattered), MPI_Type_commit(&scattered);
    MPI_Win_fence(0, win);
    CHECK_EQ(MPI_Put_c(values, REGIONS, MPI_INT, next, 0, 1, scattered, win), MPI_SUCCESS);
    CHECK_EQ(MPI_Win_fence(0, win), MPI_SUCCESS);
    CHECK_EQ(MPI_Put(values, 2, MPI_INT, next, start, 2, MPI_INT, win), MPI_SUCCESS);
    CHECK_EQ(MPI_Win_fence(0, win), MPI_SUCCESS);
    MPI_Win_detach(win, &cells[REGIONS]);
    MPI_Win_fence(0, win);
    int code = MPI_Accumulate(values, REGIONS, MPI_INT, next, 0, 1, scattered, MPI_SUM, win);
    int late_code = MPI_Win_fence(0, win);
    CHECK_ERROR(code ? code : late_code, MPI_ERR_RMA_RANGE);
    for (int i = 0; i < 2 * REGIONS; i++) CHECK_EQ(cells[i], i == 1 ? 2 : i % 2 ? 0 : i / 2 + 1);
    MPI_Type_free(&scattered), MPI_Win_free(&win);
}

static int descriptors(void) {
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

static void allocate_many(void) {
    enum { BLOCKS = 20000, WINDOWS = 1500, LARGE = 32 << 20 };
    static int *blocks[BLOCKS], *parts[WINDOWS];
    static MPI_Win windows[WINDOWS];
    int before = descriptors();
    for (int i = 0; i < BLOCKS; i++) MPI_Alloc_mem(4 + i % 2000, MPI_INFO_NULL, &blocks[i]), *blocks[i] = i;
    for (int i = 0; i < WINDOWS; i++) {
        MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &parts[i], &windows[i]);
        MPI_Win_lock(MPI_LOCK_SHARED, (rank + 1) % size, 0, windows[i]);
        MPI_Put(blocks[i], 1, MPI_INT, (rank + 1) % size, 0, 1, MPI_INT, windows[i]);
        MPI_Win_unlock((rank + 1) % size, windows[i]);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(descriptors() < before + 10);
    for (int i = 0; i < WINDOWS; i++) {
        CHECK_EQ(*parts[i], i);
        MPI_Win_free(&windows[i]);
    }
    for (int i = 0; i < BLOCKS; i++) {
        CHECK_EQ(*blocks[i], i);
        MPI_Free_mem(blocks[i]);
    }

    /* A large block is aligned as asked, and its pages go back to the kernel. */
    MPI_Info info;
    char *large;
    unsigned char resident = 0;
    MPI_Info_create(&info), MPI_Info_set(info, "mpi_minimum_memory_alignment", "1048576");
    MPI_Alloc_mem(LARGE, info, &large), MPI_Info_free(&info);
    CHECK_EQ((uintptr_t)large % 1048576, 0);
    large[LARGE / 2] = 1;
    MPI_Free_mem(large);
    mincore(large + LARGE / 2, 1, &resident);
    CHECK_EQ(resident & 1, 0);
}

int main(void) {
    start();
    describe();
    if (world_shares_memory()) share("false"), share("true");
    attach_many();
    allocate_many();
    return MPI_Finalize();
}
