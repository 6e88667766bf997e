/* The profiler library. Where the engine finds this symbol, it counts from the start and writes the matrices at the end.
 * It needs no other library, so it does no harm in a shell or in mpirun itself. */

const char volley_monitoring_prof = 1;
