/* What libmpi_abi.so.1 holds besides its jumps. */

void volley_standard_load(void);

__attribute__((constructor)) static void load(void) { volley_standard_load(); }
