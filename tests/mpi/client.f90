! SPDX-License-Identifier: MIT
! Collectives through the mpi module, and some through mpi_f08.

subroutine classic(rank, ranks)
  use mpi
  implicit none
  integer, parameter :: n = 20000
  integer, intent(in) :: rank, ranks
  integer :: error, total, counts(ranks), all(ranks), places(ranks), types(ranks), other(ranks), i
  logical :: truth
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
  call MPI_Scan(1, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  if (total /= rank + 1) error stop 'scan'
  call MPI_Exscan(1, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  if (rank > 0 .and. total /= rank) error stop 'exscan'
  call MPI_Allreduce(rank == 1, truth, 1, MPI_LOGICAL, MPI_LOR, MPI_COMM_WORLD, error)
  if (.not. truth) error stop 'logical'
  places = [(4 * (ranks - i), i = 1, ranks)]
  types = MPI_INTEGER
  all = rank
  call MPI_Alltoallw(all, counts, places, types, other, counts, places, types, &
                     MPI_COMM_WORLD, error)
  if (any(other /= places / 4)) error stop 'alltoallw'
  call MPI_Sendrecv(rank, 1, MPI_INTEGER, 1 - rank, 0, total, 1, MPI_INTEGER, 1 - rank, 0, &
                    MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
  if (total /= 1 - rank) error stop 'sendrecv'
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
