// Bad files, modes, views and calls give their classes, with the path, on every rank of a collective call.
// ranks: 2 1 5
// fails fatal: could not open "missing/file": No such file or directory
// fails fatal: MPI_ERR_NO_SUCH_FILE
#include <sys/fsuid.h>
#include <sys/stat.h>

#include "files.h"

static int handled;
static MPI_File handled_file;

static void note_error(MPI_File *file, int *code, ...) { handled++, handled_file = *file; }

static int try_open(const char *name, int amode) {
    MPI_File file;
    int code = MPI_File_open(WORLD, name, amode, MPI_INFO_NULL, &file);
    CHECK(file == MPI_FILE_NULL);
    return code;
}

static void bad_opens(void) {
    char long_name[400] = "";
    CHECK_FAILURE(try_open("missing", MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE, "\"missing\"");
    CHECK_FAILURE(try_open("missing/file", NEW_FILE), MPI_ERR_NO_SUCH_FILE, "\"missing/file\"");
    CHECK_FAILURE(try_open(rank == size - 1 ? "missing" : "data", MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE, "\"missing\"");
    CHECK_FAILURE(try_open("data", NEW_FILE | MPI_MODE_EXCL), MPI_ERR_FILE_EXISTS, "\"data\"");
    CHECK_FAILURE(try_open(".", MPI_MODE_RDONLY), MPI_ERR_BAD_FILE, "\".\"");
    CHECK_ERROR(try_open(memset(long_name, 'x', 399), NEW_FILE), MPI_ERR_BAD_FILE);
    CHECK_FAILURE(MPI_File_delete("missing", MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE, "\"missing\"");

    int amodes[] = {0, MPI_MODE_RDONLY | MPI_MODE_RDWR, MPI_MODE_RDONLY | MPI_MODE_CREATE,
                    MPI_MODE_RDWR | MPI_MODE_SEQUENTIAL, MPI_MODE_RDWR | 1 << 20};
    for (int i = 0; i < 5; i++) CHECK_FAILURE(try_open("data", rank ? MPI_MODE_RDWR : amodes[i]), MPI_ERR_AMODE, "\"data\"");
    if (size > 1) CHECK_ERROR(try_open("data", rank ? MPI_MODE_RDWR : MPI_MODE_RDONLY), MPI_ERR_NOT_SAME);

    // Root gives up its rights over files meanwhile.
    chmod("data", 0);
    int user = setfsuid(65534);
    CHECK_FAILURE(try_open("data", MPI_MODE_RDONLY), MPI_ERR_ACCESS, "\"data\"");
    setfsuid(user);
    chmod("data", 0600);
    MPI_Barrier(WORLD);
}

static void bad_calls(MPI_File file) {
    int data[2] = {0}, is_last = rank == size - 1;
    MPI_Datatype early, loose;
    MPI_Offset bytes;
    MPI_Status *none = MPI_STATUS_IGNORE;
    MPI_Type_create_hindexed_block(1, 1, (MPI_Aint[]){-4}, MPI_INT, &early), MPI_Type_commit(&early);
    MPI_Type_contiguous(2, MPI_INT, &loose);
    CHECK_ERROR(MPI_File_set_view(file, is_last ? -5 : 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL), MPI_ERR_ARG);
    CHECK_ERROR(MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native", MPI_INFO_NULL), MPI_ERR_ARG);
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_INT, is_last ? early : MPI_INT, "native", MPI_INFO_NULL), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_INT, loose, "native", MPI_INFO_NULL), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_INT, MPI_SHORT, "native", MPI_INFO_NULL), MPI_ERR_TYPE);
    CHECK_FAILURE(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "morse", MPI_INFO_NULL), MPI_ERR_UNSUPPORTED_DATAREP, "morse");
    MPI_Type_free(&early), MPI_Type_free(&loose);

    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    CHECK_ERROR(MPI_File_write_at_all(file, is_last ? -1 : 0, data, 1, MPI_INT, none), MPI_ERR_ARG);
    CHECK_ERROR(MPI_File_write_at_all(file, 0, data, is_last ? -1 : 1, MPI_INT, none), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_File_write_ordered(file, is_last ? NULL : data, 1, MPI_INT, none), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_File_write_at(file, 1LL << 62, data, 1, MPI_INT, none), MPI_ERR_ARG);
    CHECK_FAILURE(MPI_File_write(file, data, 5, MPI_BYTE, none), MPI_ERR_TYPE, "5 bytes");
    CHECK_ERROR(MPI_File_seek(file, -1, MPI_SEEK_END), MPI_ERR_ARG);
    CHECK_ERROR(MPI_File_seek_shared(file, -1, MPI_SEEK_SET), MPI_ERR_ARG);
    CHECK_ERROR(MPI_File_set_size(file, -1), MPI_ERR_ARG);
    if (size > 1) CHECK_ERROR(MPI_File_set_size(file, rank), MPI_ERR_NOT_SAME);
    if (size > 1) CHECK_ERROR(MPI_File_set_atomicity(file, rank), MPI_ERR_NOT_SAME);
    CHECK_ERROR(MPI_File_write_all(file, data, is_last ? -1 : 1, MPI_INT, none), MPI_ERR_COUNT);
    if (size > 1) {
        CHECK_FAILURE(is_last ? MPI_File_read_all(file, data, 2, MPI_INT, none) : MPI_File_write_all(file, data, 2, MPI_INT, none),
                      MPI_ERR_NOT_SAME, "reads and rank 0 writes");
        CHECK_ERROR(is_last ? MPI_File_read_ordered(file, data, 2, MPI_INT, none) : MPI_File_write_ordered(file, data, 2, MPI_INT, none),
                    MPI_ERR_NOT_SAME);
    }
    // None of these has moved any data, or a pointer.
    MPI_File_get_size(file, &bytes);
    CHECK_EQ(bytes, 0);
    MPI_File_get_position(file, &bytes);
    CHECK_EQ(bytes, 0);
    MPI_File_get_position_shared(file, &bytes);
    CHECK_EQ(bytes, 0);

    CHECK_FAILURE(MPI_File_read_all_end(file, data, none), MPI_ERR_IO, "no split");
    MPI_File_read_all_begin(file, data, 1, MPI_INT);
    CHECK_FAILURE(MPI_File_write_all_begin(file, data, 1, MPI_INT), MPI_ERR_IO, "MPI_File_read_all_begin");
    CHECK_ERROR(MPI_File_read_at_all_end(file, data, none), MPI_ERR_IO);

    // One rank that has not ended its split access is enough.
    if (!is_last) CHECK_EQ(MPI_File_read_all_end(file, data, none), MPI_SUCCESS);
    CHECK_FAILURE(MPI_File_sync(file), MPI_ERR_IO, "MPI_File_read_all_begin");
    CHECK_FAILURE(MPI_File_close(&file), MPI_ERR_IO, "MPI_File_read_all_begin");
    int begun = MPI_File_write_all_begin(file, data, 1, MPI_INT);
    CHECK_FAILURE(is_last ? begun : MPI_File_write_all_end(file, data, none), MPI_ERR_IO, "MPI_File_read_all_begin");
    if (is_last) CHECK_EQ(MPI_File_read_all_end(file, data, none), MPI_SUCCESS);
}

static void wrong_modes(void) {
    MPI_File file, stale;
    MPI_Errhandler handler;
    MPI_Request request;
    char byte = 0;
    MPI_File_create_errhandler(note_error, &handler), MPI_File_set_errhandler(MPI_FILE_NULL, handler);
    MPI_Errhandler_free(&handler);
    MPI_File_open(WORLD, "data", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
    CHECK_FAILURE(MPI_File_write(file, &byte, 1, MPI_CHAR, MPI_STATUS_IGNORE), MPI_ERR_READ_ONLY, "\"data\"");
    MPI_File_iwrite_all(file, &byte, 1, MPI_CHAR, &request);
    CHECK_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_READ_ONLY);
    CHECK_ERROR(MPI_File_set_size(file, 0), MPI_ERR_READ_ONLY);
    CHECK(handled == 3 && handled_file == file);
    stale = file, MPI_File_close(&file);
    CHECK_ERROR(MPI_File_sync(stale), MPI_ERR_FILE);
    CHECK(handled == 4 && handled_file == MPI_FILE_NULL);

    MPI_File_open(WORLD, "data", MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    CHECK_FAILURE(MPI_File_read_shared(file, &byte, 1, MPI_CHAR, MPI_STATUS_IGNORE), MPI_ERR_ACCESS, "\"data\"");
    CHECK_ERROR(MPI_File_write_at(file, 0, &byte, 1, MPI_CHAR, MPI_STATUS_IGNORE), MPI_ERR_UNSUPPORTED_OPERATION);
    MPI_File_close(&file);
}

int main(int argc, char **argv) {
    start();
    if (argc > 1) MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL), try_open("missing/file", NEW_FILE);
    MPI_File file;
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    bad_calls(file);
    MPI_File_close(&file);
    bad_opens();
    wrong_modes();
    return MPI_Finalize();
}
