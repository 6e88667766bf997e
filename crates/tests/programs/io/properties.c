// Size, mode, group, hints and deletion.
// ranks: 1 4
#include <sys/stat.h>

#include "files.h"

static void check_hint(MPI_File file, const char *key, const char *expected) {
    MPI_Info info;
    char value[64] = "";
    int flag;
    MPI_File_get_info(file, &info), MPI_Info_get_string(info, key, &(int){sizeof value}, value, &flag), MPI_Info_free(&info);
    if (strcmp(value, expected)) FAIL("%s is \"%s\", not \"%s\"", key, value, expected);
}

static MPI_Offset size_of(MPI_File file) {
    MPI_Offset bytes;
    MPI_File_get_size(file, &bytes);
    return bytes;
}

int main(void) {
    start();
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "cb_nodes", "1"), MPI_Info_set(info, "cb_buffer_size", rank ? "1" : " 65536 ");
    MPI_Info_set(info, "striping_unit", "8192"), MPI_Info_set(info, "file_perm", "600"), MPI_Info_set(info, "odd", "1");
    MPI_File file = open_file("ufs:data", NEW_FILE | MPI_MODE_EXCL, info);
    struct stat facts;
    CHECK(!stat("data", &facts) && (facts.st_mode & 0777) == 0600);
    check_hint(file, "cb_nodes", "1"), check_hint(file, "cb_buffer_size", "65536"), check_hint(file, "odd", "");
    MPI_Info_set(info, "striping_unit", "many"), MPI_Info_set(info, "collective_buffering", "false");
    MPI_File_set_info(file, info), MPI_Info_free(&info);
    check_hint(file, "striping_unit", "8192"), check_hint(file, "collective_buffering", "false");
    check_hint(file, "filename", "data");

    MPI_Group group, world;
    int amode, likeness;
    MPI_File_get_amode(file, &amode);
    CHECK_EQ(amode, NEW_FILE | MPI_MODE_EXCL);
    MPI_File_get_group(file, &group), MPI_Comm_group(WORLD, &world), MPI_Group_compare(group, world, &likeness);
    CHECK_EQ(likeness, MPI_IDENT);
    MPI_Group_free(&group), MPI_Group_free(&world);

    char found[3];
    MPI_File_write_at_all(file, 0, "abc", 3, MPI_CHAR, MPI_STATUS_IGNORE), MPI_File_sync(file);
    MPI_File_preallocate(file, 100000);
    CHECK_EQ(size_of(file), 100000);
    CHECK(!stat("data", &facts) && facts.st_blocks * 512 >= 100000);
    MPI_File_preallocate(file, 10), MPI_File_preallocate(file, 0);
    CHECK_EQ(size_of(file), 100000);
    MPI_File_set_size(file, 6LL << 30);
    CHECK_EQ(size_of(file), 6LL << 30);
    MPI_File_set_size(file, 2);
    CHECK(stored("data", found, 3, 0) == 2 && !memcmp(found, "ab", 2));

    // The file is deleted even though its name has come to mean another.
    int folder = open(".", O_RDONLY);
    CHECK(!chdir("/"));
    MPI_File_close(&file);
    CHECK(!fchdir(folder) && access("data", F_OK));
    return MPI_Finalize();
}
