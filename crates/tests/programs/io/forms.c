// Every form of reading and writing moves the same data, counts it, and stops at the end of the file.
// ranks: 1 2 5
#include "files.h"

enum { BLOCK = 3, COUNT = 600, FORMS = 14 };

#define EVERY_FORM(verb) \
    static int verb##_in_form(MPI_File file, int form, MPI_Offset at, int *data, int count) { \
        MPI_Status status; \
        MPI_Request request = MPI_REQUEST_NULL; \
        MPI_Offset position; \
        MPI_File_seek(file, form % 2 ? at : 7, MPI_SEEK_SET); \
        switch (form) { \
        case 0: MPI_File_##verb##_at(file, at, data, count, MPI_INT, &status); break; \
        case 1: MPI_File_##verb(file, data, count, MPI_INT, &status); break; \
        case 2: MPI_File_##verb##_at_all(file, at, data, count, MPI_INT, &status); break; \
        case 3: MPI_File_##verb##_all(file, data, count, MPI_INT, &status); break; \
        case 4: MPI_File_i##verb##_at(file, at, data, count, MPI_INT, &request); break; \
        case 5: MPI_File_i##verb(file, data, count, MPI_INT, &request); break; \
        case 6: MPI_File_i##verb##_at_all(file, at, data, count, MPI_INT, &request); break; \
        case 7: MPI_File_i##verb##_all(file, data, count, MPI_INT, &request); break; \
        case 8: MPI_File_##verb##_at_all_begin(file, at, data, count, MPI_INT); break; \
        case 9: MPI_File_##verb##_all_begin(file, data, count, MPI_INT); break; \
        case 10: MPI_File_##verb##_at_c(file, at, data, count, MPI_INT, &status); break; \
        case 11: MPI_File_##verb##_all_c(file, data, count, MPI_INT, &status); break; \
        case 12: MPI_File_i##verb##_at_all_c(file, at, data, count, MPI_INT, &request); break; \
        case 13: MPI_File_i##verb##_c(file, data, count, MPI_INT, &request); break; \
        } \
        MPI_File_get_position(file, &position); \
        CHECK_EQ(position, form % 2 ? at + count : 7); \
        if (form == 8) MPI_File_##verb##_at_all_end(file, data, &status); \
        if (form == 9) MPI_File_##verb##_all_end(file, data, &status); \
        if (request != MPI_REQUEST_NULL) MPI_Wait(&request, &status); \
        return count_of(&status, MPI_INT); \
    }
EVERY_FORM(read)
EVERY_FORM(write)

/* The index in the file of this rank's int. */
static int place(int index) { return (index / BLOCK * size + rank) * BLOCK + index % BLOCK; }

static void overlapping_requests(MPI_File file) {
    enum { REQUESTS = 6, EACH = COUNT / REQUESTS };
    MPI_Request requests[REQUESTS];
    int data[COUNT], found[COUNT];
    for (int i = 0; i < COUNT; i++) data[i] = -place(i);
    for (int i = 0; i < REQUESTS; i++) MPI_File_iwrite_at_all(file, i * EACH, data + i * EACH, EACH, MPI_INT, &requests[i]);
    for (int i = 0; i < REQUESTS; i++) MPI_Wait(&requests[(REQUESTS - i + rank) % REQUESTS], MPI_STATUS_IGNORE);
    MPI_File_read_at(file, 0, found, COUNT, MPI_INT, MPI_STATUS_IGNORE);
    CHECK(!memcmp(data, found, sizeof data));
}

int main(void) {
    start();
    MPI_File file = open_file("forms.dat", NEW_FILE, MPI_INFO_NULL);
    interleave(file, 0, MPI_INT, BLOCK, BLOCK * size);
    int data[COUNT], *whole = calloc(COUNT * size, sizeof(int));
    for (int form = 0; form < FORMS; form++) {
        MPI_File_set_size(file, 0);
        for (int i = 0; i < COUNT; i++) data[i] = place(i) + form;
        // The last rank writes nothing at first, and alone afterwards.
        int is_last = rank == size - 1;
        CHECK_EQ(write_in_form(file, form, 0, data, is_last ? 0 : COUNT), is_last ? 0 : COUNT);
        CHECK_EQ(write_in_form(file, form, 0, data, is_last ? COUNT : 0), is_last ? COUNT : 0);
        CHECK_EQ(stored("forms.dat", whole, COUNT * size * sizeof(int), 0), COUNT * size * sizeof(int));
        for (int i = 0; i < COUNT * size; i++) CHECK_EQ(whole[i], i + form);

        int kept = COUNT * size / 2 + 1, expected = 0;
        MPI_File_set_size(file, kept * sizeof(int));
        while (place(10 + expected) < kept) expected++;
        memset(data, -1, sizeof data);
        CHECK_EQ(read_in_form(file, form, 10, data, COUNT), expected);
        for (int i = 0; i < COUNT; i++) CHECK_EQ(data[i], i < expected ? place(10 + i) + form : -1);
        CHECK_EQ(read_in_form(file, form, 10 * COUNT, data, COUNT), 0);

        MPI_Offset position, byte;
        MPI_File_seek(file, 0, MPI_SEEK_END), MPI_File_seek(file, -2, MPI_SEEK_CUR);
        MPI_File_get_position(file, &position), MPI_File_get_byte_offset(file, position, &byte);
        CHECK_EQ(position, 8 + expected);
        CHECK_EQ(byte, place(8 + expected) * sizeof(int));
    }
    overlapping_requests(file);
    free(whole);
    MPI_File_close(&file);
    CHECK(file == MPI_FILE_NULL && access("forms.dat", F_OK));
    return MPI_Finalize();
}
