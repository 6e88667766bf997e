// A file that another program keeps truncating raises no signal in a rank that writes small blocks to it.
// ranks: 2
#include <pthread.h>
#include <stdatomic.h>

#include "files.h"

enum { LENGTH = 1 << 18 };
static atomic_int has_finished;

static void *keep_truncating(void *unused) {
    while (!has_finished) CHECK(!truncate("shaky", 0)), usleep(300);
    return NULL;
}

int main(void) {
    start_threads(MPI_THREAD_FUNNELED);
    static char data[LENGTH], found[LENGTH];
    MPI_File file = open_file("shaky", NEW_FILE, MPI_INFO_NULL);
    interleave(file, 0, MPI_BYTE, 512, 512 * size);
    pthread_t other;
    pthread_create(&other, NULL, keep_truncating, NULL);
    for (int turn = 0; turn < 100; turn++) MPI_File_write_at(file, 0, data, LENGTH, MPI_BYTE, MPI_STATUS_IGNORE);
    has_finished = 1;
    pthread_join(other, NULL);
    MPI_Barrier(WORLD);
    MPI_File_write_at(file, 0, memset(data, rank + 1, LENGTH), LENGTH, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, 0, found, LENGTH, MPI_BYTE, MPI_STATUS_IGNORE);
    CHECK(!memcmp(data, found, LENGTH));
    MPI_File_close(&file);
    return MPI_Finalize();
}
