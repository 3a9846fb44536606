program hello
  use mpi
  implicit none
  integer :: rank, total, error

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Allreduce(rank, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  print '(I0, " ", I0)', rank, total
  call MPI_Finalize(error)
end program hello
