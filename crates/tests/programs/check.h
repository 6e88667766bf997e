/* What the self-checking programs share. A failed check prints its place and ends the job. */
#ifndef CHECK_H
#define CHECK_H

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* In MPI_COMM_WORLD, after start(). */
static int rank, size;

#define FAIL(...) \
    (fprintf(stderr, "%s:%d: rank %d of %d: ", __FILE__, __LINE__, rank, size), fprintf(stderr, __VA_ARGS__), \
     fputc('\n', stderr), exit(1))

#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s is false", #condition))

/* Compares two integers. */
#define CHECK_EQ(actual, expected) \
    do { \
        long long actual_ = (long long)(actual), expected_ = (long long)(expected); \
        if (actual_ != expected_) FAIL("%s is %lld, not %lld", #actual, actual_, expected_); \
    } while (0)

/* The call must return an error of this class. It needs return_errors(), or the like for its object. */
#define CHECK_ERROR(call, expected) \
    do { \
        int class_; \
        MPI_Error_class((call), &class_); \
        if (class_ != (expected)) FAIL("%s gave class %d, not %s", #call, class_, #expected); \
    } while (0)

static inline void start_threads(int level) {
    int provided;
    MPI_Init_thread(NULL, NULL, level, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    CHECK(provided >= level);
}

static inline void start(void) { start_threads(MPI_THREAD_SINGLE); }

static inline void return_errors(void) {
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
}

#endif
