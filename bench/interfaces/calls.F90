! calls.c in Fortran. Compile with -DINTERFACE=mpi or -DINTERFACE=mpi_f08, or with neither for mpif.h.
program timing
#ifdef INTERFACE
  use INTERFACE
  implicit none
#else
  implicit none
  include 'mpif.h'
#endif
  integer, parameter :: batches = 60, bytes_in_a_batch = 8 * 2**20, most_calls_in_a_batch = 2000
  double precision, allocatable :: in(:), out(:)
  double precision :: start, middle, pingpong, allreduce
  integer :: rank, argument, count, calls, batch, i, e
  character(20) :: text

  call MPI_Init(e)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  do argument = 1, command_argument_count()
    call get_command_argument(argument, text)
    read (text, *) count
    count = count / 8
    calls = min(bytes_in_a_batch / 8 / count + 1, most_calls_in_a_batch)
    out = [(i, i = 1, count)]
    in = out
    pingpong = huge(start)
    allreduce = huge(start)
    do batch = 1, batches
      call MPI_Barrier(MPI_COMM_WORLD, e)
      start = MPI_Wtime()
      do i = 1, calls
        if (rank == 0) call MPI_Send(out, count, MPI_DOUBLE_PRECISION, 1, 0, MPI_COMM_WORLD, e)
        call MPI_Recv(in, count, MPI_DOUBLE_PRECISION, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, e)
        if (rank == 1) call MPI_Send(out, count, MPI_DOUBLE_PRECISION, 0, 0, MPI_COMM_WORLD, e)
      end do
      middle = MPI_Wtime()
      do i = 1, calls
        call MPI_Allreduce(out, in, count, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, e)
      end do
      allreduce = min(allreduce, MPI_Wtime() - middle)
      pingpong = min(pingpong, middle - start)
    end do
    if (rank == 0) print *, pingpong / calls / 2 * 1d6, allreduce / calls * 1d6
  end do
  call MPI_Finalize(e)
end program
