! What only Weft's mpi_f08 is asked for: sections, large counts, tools, and a part in C.
subroutine MPI_Barrier_f08(comm, ierror)
  use mpi_f08, only: MPI_Comm, PMPI_Barrier
  type(MPI_Comm), intent(in) :: comm
  integer, optional :: ierror
  integer :: barriers
  common /tool/ barriers
  barriers = barriers + 1
  call PMPI_Barrier(comm, ierror)
end subroutine

program modern
  use, intrinsic :: iso_c_binding
  use mpi_f08
  use mpi_f08_ext
  implicit none
  interface
    integer(c_int) function read_in_c(comm, key, status) bind(c)
      import
      integer(c_int), value :: comm, key
      type(MPI_Status) :: status
    end function
  end interface
  integer, asynchronous :: sent(4, 6), got(4, 6)
  integer :: rank, ranks, left, right, i, key, barriers
  integer(MPI_COUNT_KIND) :: count
  type(MPI_Request) :: requests(2)
  type(MPI_Status) :: status
  common /tool/ barriers

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  left = modulo(rank - 1, ranks)
  right = modulo(rank + 1, ranks)
  if (.not. MPI_SUBARRAYS_SUPPORTED) error stop 'sections are not promised'

  sent = reshape([(100 * rank + i, i = 1, 24)], shape(sent))
  got = -1
  call MPI_Irecv(got(3, 6:1:-1), 6, MPI_INTEGER, left, 0, MPI_COMM_WORLD, requests(1))
  call MPI_Isend(sent(1:3:2, 1:5:2), 6, MPI_INTEGER, right, 0, MPI_COMM_WORLD, requests(2))
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
  if (any(got(3, :) /= 100 * left + [19, 17, 11, 9, 3, 1]) .or. any(got(2, :) /= -1)) error stop 'a row'

  got = -1
  call MPI_Iallreduce(sent(2, :), got(4, :), 5, MPI_INTEGER, MPI_MIN, MPI_COMM_WORLD, requests(1))
  call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
  if (any(got(4, :) /= [2, 6, 10, 14, 18, -1])) error stop 'a reduction into a row'

  call MPI_Sendrecv(sent, 24_MPI_COUNT_KIND, MPI_INTEGER, right, 7, got, 24_MPI_COUNT_KIND, MPI_INTEGER, &
                    left, 7, MPI_COMM_WORLD, status)
  call MPI_Get_count(status, MPI_INTEGER, count)
  if (count /= 24) error stop 'a large count'

  call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, key, 0_MPI_ADDRESS_KIND)
  call MPI_Comm_set_attr(MPI_COMM_WORLD, key, 500_MPI_ADDRESS_KIND)
  if (read_in_c(MPI_COMM_WORLD%MPI_VAL, key, status) /= 507) error stop 'C sees other values'

  block
    type(MPI_Comm), asynchronous :: survivors
    type(MPI_Request) :: request
    i = 2 + rank
    call MPIX_Comm_agree(MPI_COMM_SELF, i)
    call MPIX_Comm_ishrink(MPI_COMM_WORLD, survivors, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call MPI_Comm_size(survivors, left)
    if (i /= 2 + rank .or. left /= ranks) error stop 'the survivors disagree'
  end block

  barriers = 0
  call MPI_Barrier(MPI_COMM_WORLD)
  if (barriers /= 1) error stop 'the tool was passed by'
  if (rank == 0) print '(a)', 'passed'
  call MPI_Finalize()
end program
