// The shared pointer hands out each place once, even while rank 0 stays outside MPI, and orders ordered accesses.
// ranks: 1 2 5
// env: VOLLEY_DIRECT_WINDOWS=false
#include <sys/stat.h>

#include "files.h"

enum { RECORDS = 50 };

static MPI_Offset shared_position(MPI_File file) {
    MPI_Offset position;
    MPI_File_get_position_shared(file, &position);
    MPI_Barrier(WORLD);
    return position;
}

int main(void) {
    start();
    MPI_File file = open_file("log", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    struct stat facts;
    while (rank == 0 && !stat("log", &facts) && facts.st_size < (size - 1) * RECORDS * (long)sizeof(int)) usleep(100);
    for (int record = rank * RECORDS; record < (rank + 1) * RECORDS; record++) {
        MPI_Request request = MPI_REQUEST_NULL;
        if (record % 2) MPI_File_write_shared(file, &record, 1, MPI_INT, MPI_STATUS_IGNORE);
        else MPI_File_iwrite_shared(file, &record, 1, MPI_INT, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    int pair[2] = {rank, -rank}, total = size * RECORDS, record, *seen = calloc(total, sizeof(int));
    MPI_File_write_ordered(file, pair, 2, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_write_ordered_begin(file, pair, rank % 2, MPI_INT), MPI_File_write_ordered_end(file, pair, MPI_STATUS_IGNORE);
    CHECK_EQ(shared_position(file), total + 2 * size + size / 2);

    MPI_File_seek_shared(file, 0, MPI_SEEK_SET);
    for (int i = 0; i < RECORDS; i++) MPI_File_read_shared(file, &record, 1, MPI_INT, MPI_STATUS_IGNORE), seen[record]++;
    MPI_Allreduce(MPI_IN_PLACE, seen, total, MPI_INT, MPI_SUM, WORLD);
    for (int i = 0; i < total; i++) CHECK_EQ(seen[i], 1);
    pair[0] = pair[1] = 99;
    MPI_File_read_ordered_begin(file, pair, 2, MPI_INT), MPI_File_read_ordered_end(file, pair, MPI_STATUS_IGNORE);
    CHECK(pair[0] == rank && pair[1] == -rank);
    MPI_File_seek_shared(file, -1, MPI_SEEK_END), MPI_File_seek_shared(file, -1, MPI_SEEK_CUR);
    CHECK_EQ(shared_position(file), total + 2 * size + size / 2 - 2);
    MPI_File_close(&file);

    MPI_Offset end = (total + 2 * size + size / 2) * sizeof(int), disp;
    MPI_Datatype etype, filetype;
    char datarep[MPI_MAX_DATAREP_STRING];
    file = open_file("log", MPI_MODE_WRONLY | MPI_MODE_APPEND | MPI_MODE_SEQUENTIAL | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL);
    MPI_File_write_ordered(file, "x", 1, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "internal", MPI_INFO_NULL);
    MPI_File_get_view(file, &disp, &etype, &filetype, datarep);
    CHECK(disp == end + size && etype == MPI_INT && filetype == MPI_INT && !strcmp(datarep, "internal"));
    MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    CHECK_EQ(stored("log", &record, sizeof record, disp + rank * sizeof(int)), sizeof record);
    CHECK_EQ(record, rank);
    MPI_File_close(&file);
    free(seen);
    return MPI_Finalize();
}
