/* An auditor for the loader (see rtld-audit(7)), which mpirun gives to every rank. When a program asks for an MPI
 * library, by whatever path, it gets the one that lies beside this file. Nothing else is hooked, so calls cost the same.
 *
 * It uses no C library, since an auditor would get a second copy of that. */

#define _GNU_SOURCE
#include <limits.h>
#include <link.h>
#include <stddef.h>

#include "stop.h"

#define OWN_NAME "libvolley_redirect.so"

enum role { C_LIBRARY, CXX_BINDINGS, FORTRAN };

static const struct {
    char asked[32], given[24];
    enum role role;
} LIBRARIES[] = {
    {"libmpi_abi.so.1", "libmpi_abi.so.1", C_LIBRARY},
    {"libmpi.so.12", "libmpi.so.12", C_LIBRARY},
    {"libmpich.so.12", "libmpi.so.12", C_LIBRARY},
    {"libmpi.so.40", "libmpi.so.40", C_LIBRARY},
    {"libmpicxx.so.12", "libmpicxx.so.12", CXX_BINDINGS},
    {"libmpichcxx.so.12", "libmpicxx.so.12", CXX_BINDINGS},
    {"libmpi_cxx.so.40", "libmpi_cxx.so.40", CXX_BINDINGS},
    {"libmpifort_abi.so.1", "libmpifort_abi.so.1", FORTRAN},
    {"libmpifort.so.12", "libmpifort.so.12", FORTRAN},
    {"libmpichfort.so.12", "libmpifort.so.12", FORTRAN},
    {"libmpi_mpifh.so.40", "libmpi_mpifh.so.40", FORTRAN},
    {"libmpi_usempi_ignore_tkr.so.40", "libmpi_mpifh.so.40", FORTRAN},
    {"libmpi_usempif08.so.40", "libmpi_mpifh.so.40", FORTRAN},
};

/* This file's folder, and then the latest answer. The loader holds its lock while it asks and reads. */
static char path[PATH_MAX + sizeof LIBRARIES[0].given];
static size_t folder_length;
/* The bare name libmpi.so means the MPI that the process already has. */
static const char *current = "libmpi.so.12";

/* The rest of `text` after `start`, or null. */
static const char *after(const char *text, const char *start) {
    while (*start)
        if (*text++ != *start++) return NULL;
    return text;
}

static int equal(const char *text, const char *other) {
    const char *rest = after(text, other);
    return rest && !*rest;
}

static void find_folder(const char *list) {
    for (const char *entry = list, *at = list; *at; at++) {
        if (*at == ':') entry = at + 1;
        if (after(at, "/" OWN_NAME) && at - entry < PATH_MAX) {
            while (entry <= at) path[folder_length++] = *entry++;
            return;
        }
    }
}

__attribute__((constructor)) static void start(int count, char **arguments, char **environment) {
    for (; *environment && !folder_length; environment++) {
        const char *list = after(*environment, "LD_AUDIT=");
        if (list) find_folder(list);
    }
}

/* Without this check, such a program would die of an undefined symbol with a mangled name. */
static int uses_cxx_bindings(const struct link_map *object) {
    const char *names = NULL;
    size_t size = 0;
    for (const ElfW(Dyn) *entry = object->l_ld; entry->d_tag != DT_NULL; entry++) {
        /* The loader has relocated the address, unless the section is read-only. */
        ElfW(Addr) address = entry->d_un.d_ptr;
        if (entry->d_tag == DT_STRTAB) names = (const char *)(address < object->l_addr ? address + object->l_addr : address);
        if (entry->d_tag == DT_STRSZ) size = entry->d_un.d_val;
    }
    for (size_t at = 0; at < size; at++)
        if (equal(names + at, "_ZN3MPI10COMM_WORLDE") || after(names + at, "_ZN3MPI4InitE") ||
            after(names + at, "_ZN3MPI11Init_threadE") || after(names + at, "_ZN3MPI20InitializeInterceptsE"))
            return 1;
    return 0;
}

static char *beside(const char *name) {
    for (char *end = path + folder_length; (*end++ = *name++);) continue;
    return path;
}

/* Versions 1 and 2 agree on all that is used here. On AArch64, a loader that knows 2 refuses 1. */
unsigned la_version(unsigned latest) { return latest < 2 ? latest : 2; }

char *la_objsearch(const char *name, uintptr_t *asker, unsigned stage) {
    if (stage != LA_SER_ORIG || !folder_length) return (char *)name;
    const char *file = name;
    for (const char *at = name; *at; at++)
        if (*at == '/') file = at + 1;
    if (equal(file, "libmpi.so")) return beside(current);
    for (size_t index = 0; index < sizeof LIBRARIES / sizeof LIBRARIES[0]; index++) {
        if (!equal(file, LIBRARIES[index].asked)) continue;
        if (LIBRARIES[index].role == C_LIBRARY) current = LIBRARIES[index].given;
        if (LIBRARIES[index].role == CXX_BINDINGS && uses_cxx_bindings((struct link_map *)*asker)) refuse_cxx_bindings();
        return beside(LIBRARIES[index].given);
    }
    return (char *)name;
}
