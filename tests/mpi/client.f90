! SPDX-License-Identifier: MIT
! Each collective once through the mpi module, and some through mpi_f08.

subroutine classic(rank, ranks)
  use mpi
  implicit none
  integer, parameter :: n = 20000
  integer, intent(in) :: rank, ranks
  integer :: error, total, counts(ranks), all(ranks)
  double precision :: x(n), y(n)

  x = rank + 1
  call MPI_Allreduce(MPI_IN_PLACE, x, n, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
  if (error /= 0 .or. any(x /= ranks * (ranks + 1) / 2)) error stop 'allreduce'
  x = rank
  call MPI_Reduce(x, y, n, MPI_REAL8, MPI_MAX, 0, MPI_COMM_WORLD, error)
  call MPI_Bcast(y, n, MPI_REAL8, 0, MPI_COMM_WORLD, error)
  if (any(y /= ranks - 1)) error stop 'reduce and bcast'
  call MPI_Allgather(rank, 1, MPI_INTEGER, all, 1, MPI_INTEGER, MPI_COMM_WORLD, error)
  counts = 1
  call MPI_Reduce_scatter(all, total, counts, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  if (total /= rank * ranks) error stop 'allgather and reduce-scatter'
  call MPI_Reduce_scatter_block(all, total, 1, MPI_INTEGER, MPI_MIN, MPI_COMM_WORLD, error)
  if (total /= rank) error stop 'reduce-scatter-block'
  call MPI_Barrier(MPI_COMM_WORLD, error)
end subroutine

program client
  use mpi_f08
  implicit none
  integer :: rank, ranks
  complex :: z

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  call MPI_Barrier(MPI_COMM_WORLD)
  z = (1, 2)
  call MPI_Allreduce(MPI_IN_PLACE, z, 1, MPI_COMPLEX, MPI_SUM, MPI_COMM_WORLD)
  if (z /= ranks * (1, 2)) error stop 'f08 allreduce'
  call classic(rank, ranks)
  call MPI_Finalize()
end program
