/* Stands in for the peers' libraries of C++ bindings. Open MPI's mpi.h makes every C++ program refer to these. */

#include "stop.h"

#define REFUSE(symbol) \
    void symbol(void) { refuse_cxx_bindings(); }

REFUSE(_ZN3MPI3Win4FreeEv)
REFUSE(_ZN3MPI4CommC2Ev)
REFUSE(_ZN3MPI8Datatype4FreeEv)
REFUSE(ompi_mpi_cxx_op_intercept)
REFUSE(ompi_op_set_cxx_callback)
