// Writes of every grain, alone and collective, new and repeated, leave the holes of their view as they were.
// ranks: 1 3 8
#include "files.h"

enum { LENGTH = 3 << 19, OLD = 0xee };

static unsigned char content(long place, int pass) { return (place * 7 + pass) % 199; }

/* The file starts with `old_length` bytes. With `gap`, some bytes are in no rank's view. */
static void check_grain(MPI_File file, MPI_Offset start, int block, int gap, long old_length, int is_collective) {
    long period = (long)block * size + gap, count = (block < 64 ? LENGTH / 16 : LENGTH) / period * block;
    long length = count / block * period - gap;
    unsigned char *data = malloc(2 * count), *found = malloc(LENGTH);
    MPI_Datatype every_other;
    MPI_Type_create_resized(MPI_BYTE, 0, 2, &every_other), MPI_Type_commit(&every_other);
    MPI_File_set_size(file, 0);
    MPI_File_set_view(file, start, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL);
    MPI_File_write_all(file, memset(found, OLD, LENGTH), rank ? 0 : old_length, MPI_BYTE, MPI_STATUS_IGNORE);
    interleave(file, start, MPI_BYTE, block, period);

    for (int pass = 0; pass < 3; pass++) {
        int step = pass == 1 ? 2 : 1;
        MPI_Datatype datatype = pass == 1 ? every_other : MPI_BYTE;
        MPI_Status status;
        for (long i = 0; i < count; i++) data[i * step] = content(i / block * period + rank * block + i % block, pass);
        (is_collective ? MPI_File_write_at_all : MPI_File_write_at)(file, 0, data, count, datatype, &status);
        CHECK_EQ(stored("holes.dat", found, LENGTH, start), length > old_length ? length : old_length);
        for (long i = rank; i < length; i += size)
            CHECK_EQ(found[i], i % period < period - gap ? content(i, pass) : i < old_length ? OLD : 0);
        (is_collective ? MPI_File_read_at_all : MPI_File_read_at)(file, 0, found, count, MPI_BYTE, &status);
        CHECK_EQ(count_of(&status, MPI_BYTE), count);
        for (long i = 0; i < count; i++) CHECK_EQ(found[i], data[i * step]);
    }
    MPI_Type_free(&every_other);
    free(data), free(found);
}

int main(void) {
    start();
    MPI_File file = open_file("holes.dat", NEW_FILE, MPI_INFO_NULL);
    int blocks[] = {1, 250, 5000, 70000};
    for (int grain = 0; grain < 4; grain++)
        for (int is_collective = 0; is_collective < 2; is_collective++) {
            check_grain(file, 0, blocks[grain], 3, 100000, is_collective);
            check_grain(file, (5LL << 30) - 12345, blocks[grain], grain % 2 * 9000, 0, is_collective);
        }
    MPI_File_close(&file);
    return MPI_Finalize();
}
