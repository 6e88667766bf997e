// In atomic mode nobody sees a part of a write, whether it comes from another rank or from another thread.
// ranks: 1 3
#include <pthread.h>

#include "files.h"

enum { BLOCKS = 20, BLOCK = 500, TURNS = 150 };
static MPI_File file;

static void *write_and_read(void *thread) {
    int *data = malloc(BLOCKS * BLOCK * sizeof(int));
    for (int turn = 0; turn < TURNS; turn++) {
        for (int i = 0; i < BLOCKS * BLOCK; i++) data[i] = (turn * size + rank) * 2 + (thread != NULL);
        MPI_File_write_at(file, 0, data, BLOCKS * BLOCK, MPI_INT, MPI_STATUS_IGNORE);
        MPI_File_read_at(file, 0, data, BLOCKS * BLOCK, MPI_INT, MPI_STATUS_IGNORE);
        for (int i = 0; i < BLOCKS * BLOCK; i++) CHECK_EQ(data[i], data[0]);
    }
    free(data);
    return NULL;
}

int main(void) {
    start_threads(MPI_THREAD_MULTIPLE);
    int flag;
    file = open_file("atomic.dat", NEW_FILE, MPI_INFO_NULL);
    MPI_File_get_atomicity(file, &flag);
    CHECK(!flag);
    MPI_File_set_atomicity(file, 1);
    MPI_File_get_atomicity(file, &flag);
    CHECK(flag);
    // All ranks get the same view.
    interleave(file, (size - rank) * BLOCK * sizeof(int), MPI_INT, BLOCK, 5 * BLOCK);
    pthread_t other;
    pthread_create(&other, NULL, write_and_read, &flag);
    write_and_read(NULL);
    pthread_join(other, NULL);
    MPI_File_close(&file);
    return MPI_Finalize();
}
