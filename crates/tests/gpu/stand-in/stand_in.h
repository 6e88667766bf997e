/* Between the stand-in driver and its PTX interpreter. */
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIE(...) (fprintf(stderr, "stand-in libcuda: " __VA_ARGS__), fputc('\n', stderr), abort())

struct kernel;
struct kernel *parse_kernel(const char *text);
int parameter_count(const struct kernel *kernel);
/* Returns 0 if a thread has touched memory that it cannot reach. */
int run_kernel(const struct kernel *kernel, unsigned blocks, unsigned threads, const uint64_t *parameters);

/* Where the current context finds these bytes, or NULL. */
char *reach(uint64_t address, size_t len);
