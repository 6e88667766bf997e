/* What the programs on files share. */
#include <fcntl.h>
#include <unistd.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD
#define NEW_FILE (MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE)

/* The file's errors are fatal. */
static inline MPI_File open_file(const char *name, int amode, MPI_Info info) {
    MPI_File file;
    CHECK_EQ(MPI_File_open(WORLD, name, amode, info, &file), MPI_SUCCESS);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    return file;
}

/* Each rank sees one block of `length` items in every `period` items, after those of the lower ranks. */
static inline void interleave(MPI_File file, MPI_Offset start, MPI_Datatype item, int length, int period) {
    MPI_Datatype block, filetype;
    int bytes;
    MPI_Type_size(item, &bytes);
    MPI_Type_contiguous(length, item, &block);
    MPI_Type_create_resized(block, 0, (MPI_Aint)period * bytes, &filetype);
    MPI_Type_commit(&filetype);
    MPI_File_set_view(file, start + (MPI_Offset)rank * length * bytes, item, filetype, "native", MPI_INFO_NULL);
    MPI_Type_free(&block), MPI_Type_free(&filetype);
}

/* Reads the file past MPI, after all ranks have got here, and returns the number of bytes. */
static inline long stored(const char *name, void *bytes, long length, MPI_Offset at) {
    MPI_Barrier(WORLD);
    int fd = open(name, O_RDONLY);
    long found = pread(fd, bytes, length, at);
    close(fd);
    MPI_Barrier(WORLD);
    return found;
}

static inline int count_of(MPI_Status *status, MPI_Datatype datatype) {
    int count;
    MPI_Get_count(status, datatype, &count);
    return count;
}

/* The call must return an error of this class, whose text holds `text`. */
#define CHECK_FAILURE(call, expected, text) \
    do { \
        char message_[MPI_MAX_ERROR_STRING]; \
        int code_ = (call), length_; \
        CHECK_ERROR(code_, expected); \
        MPI_Error_string(code_, message_, &length_); \
        if (!strstr(message_, text)) FAIL("%s gave \"%s\"", #call, message_); \
    } while (0)
