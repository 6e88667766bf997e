// external32 and a registered representation scale views, convert values and count what a short read found.
// ranks: 1 3
#include "files.h"

static int state, longest_conversion;

/* In the representation "text", an int is six decimal digits. */
static int extent_of(MPI_Datatype datatype, MPI_Aint *extent, void *extra) {
    CHECK(extra == &state);
    *extent = 6;
    return datatype == MPI_INT ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int *element(void *buffer, MPI_Datatype datatype, MPI_Offset index) {
    MPI_Aint lb, extent;
    int bytes;
    MPI_Type_get_extent(datatype, &lb, &extent), MPI_Type_size(datatype, &bytes);
    return (int *)((char *)buffer + index * 4 / bytes * extent + index * 4 % bytes);
}

static int to_text(void *buffer, MPI_Datatype datatype, int count, void *text, MPI_Offset position, void *extra) {
    if (count > longest_conversion) longest_conversion = count;
    for (int i = 0; i < count; i++) {
        char digits[16];
        if (snprintf(digits, sizeof digits, "%06d", *element(buffer, datatype, position + i)) > 6) return MPI_ERR_ARG;
        memcpy((char *)text + 6 * i, digits, 6);
    }
    return MPI_SUCCESS;
}

static int from_text(void *buffer, MPI_Datatype datatype, int count, void *text, MPI_Offset position, void *extra) {
    for (int i = 0; i < count; i++)
        *element(buffer, datatype, position + i) = atoi(memcpy((char[7]){0}, (char *)text + 6 * i, 6));
    return MPI_SUCCESS;
}

/* Each rank sees every size-th element. */
static void deal(MPI_File file, MPI_Datatype item, int bytes, const char *datarep) {
    MPI_Datatype filetype, returned, etype;
    MPI_Aint extent, lb;
    MPI_Offset disp;
    char name[MPI_MAX_DATAREP_STRING];
    MPI_Type_create_subarray(1, &size, (int[]){1}, &rank, MPI_ORDER_C, item, &filetype), MPI_Type_commit(&filetype);
    MPI_File_set_size(file, 0);
    MPI_File_set_view(file, 0, item, filetype, datarep, MPI_INFO_NULL);
    MPI_Type_free(&filetype);
    MPI_File_get_view(file, &disp, &etype, &returned, name);
    CHECK(etype == item && !strcmp(name, datarep));
    MPI_File_get_type_extent(file, returned, &extent);
    CHECK_EQ(extent, size * bytes);
    MPI_Type_get_extent(returned, &lb, &extent);
    CHECK_EQ(extent, size * (item == MPI_INT ? sizeof(int) : sizeof(long)));
    MPI_Type_free(&returned);
}

static void external32(MPI_File file) {
    long values[3] = {rank, -2, 0x01020304}, found[4] = {9, 9, 9, 9};
    unsigned char bytes[4];
    MPI_Status status;
    MPI_Request request;
    MPI_Datatype two;
    int elements;
    deal(file, MPI_LONG, 4, "external32");
    MPI_File_write_all(file, values, 3, MPI_LONG, &status);
    CHECK_EQ(count_of(&status, MPI_LONG), 3);
    CHECK_EQ(stored("converted", bytes, 4, 4 * (2 * size + rank)), 4);
    CHECK(!memcmp(bytes, "\1\2\3\4", 4));
    MPI_Type_contiguous(2, MPI_LONG, &two), MPI_Type_commit(&two);
    MPI_File_iread_at_all(file, 0, found, 2, two, &request), MPI_Type_free(&two);
    MPI_Wait(&request, &status);
    MPI_Get_elements(&status, MPI_LONG, &elements);
    CHECK(elements == 3 && !memcmp(found, values, sizeof values) && found[3] == 9);
}

static void registered(MPI_File file) {
    int values[3] = {rank, 12, 345}, found[6] = {9, 9, 9, 9, 9, 9};
    char text[7] = "";
    MPI_Status status;
    MPI_Datatype two, padded;
    CHECK_EQ(MPI_Register_datarep("text", from_text, to_text, extent_of, &state), MPI_SUCCESS);
    CHECK_ERROR(MPI_Register_datarep("text", from_text, to_text, extent_of, NULL), MPI_ERR_DUP_DATAREP);
    CHECK_ERROR(MPI_Register_datarep("native", from_text, to_text, extent_of, NULL), MPI_ERR_DUP_DATAREP);
    deal(file, MPI_INT, 6, "text");
    MPI_File_write_all(file, values, 3, MPI_INT, &status);
    stored("converted", text, 6, 6 * (2 * size + rank));
    CHECK(!strcmp(text, "000345"));
    MPI_Type_contiguous(2, MPI_INT, &two), MPI_Type_create_resized(two, 0, 12, &padded), MPI_Type_commit(&padded);
    MPI_File_read_at(file, 0, found, 2, padded, &status);
    CHECK(count_of(&status, MPI_INT) == 3 && !memcmp(found, (int[]){rank, 12, 9, 345, 9, 9}, sizeof found));
    MPI_Type_free(&two), MPI_Type_free(&padded);

    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    values[0] = rank == size - 1 ? 1234567 : 0;
    CHECK_FAILURE(MPI_File_write_all(file, values, 1, MPI_INT, &status), MPI_ERR_CONVERSION, "\"text\"");
    CHECK_FAILURE(MPI_File_write(file, values, 1, MPI_FLOAT, &status), MPI_ERR_CONVERSION, "MPI_FLOAT");
    MPI_Register_datarep_c("lazy", MPI_CONVERSION_FN_NULL_C, MPI_CONVERSION_FN_NULL_C, extent_of, &state);
    deal(file, MPI_INT, 6, "lazy");
    CHECK_FAILURE(MPI_File_write(file, values, 3, MPI_INT, &status), MPI_ERR_CONVERSION, "nothing converts");
}

/* Converted in pieces, the last of which meets the end of the file. */
static void long_access(MPI_File file, int bytes, const char *datarep) {
    enum { COUNT = 400001 };
    static int values[COUNT + 9];
    MPI_Status status;
    MPI_Offset position;
    deal(file, MPI_INT, bytes, datarep);
    for (int i = 0; i < COUNT; i++) values[i] = i + rank;
    CHECK_EQ(MPI_File_write(file, values, COUNT, MPI_INT, &status), MPI_SUCCESS);
    MPI_File_get_position(file, &position);
    CHECK(count_of(&status, MPI_INT) == COUNT && position == COUNT && longest_conversion < COUNT / 2);
    MPI_Barrier(WORLD);
    for (int together = 0; together < 2; together++) {
        memset(values, -1, sizeof values);
        (together ? MPI_File_read_at_all : MPI_File_read_at)(file, 0, values, COUNT + 9, MPI_INT, &status);
        CHECK_EQ(count_of(&status, MPI_INT), COUNT);
        for (int i = 0; i < COUNT + 9; i++) CHECK_EQ(values[i], i < COUNT ? i + rank : -1);
    }
}

int main(void) {
    start();
    MPI_File file = open_file("converted", NEW_FILE, MPI_INFO_NULL);
    external32(file);
    registered(file);
    long_access(file, 4, "external32");
    long_access(file, 6, "text");
    MPI_File_close(&file);
    return MPI_Finalize();
}
