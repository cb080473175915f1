! What each of the three interfaces must do, on any MPI. Compile with -DF77, -DF90 or -DF08.
#ifdef F08
#define HANDLE(kind) type(kind)
#define STATUS(name) type(MPI_Status) :: name
#define SOURCE_OF(status) status%MPI_SOURCE
#else
#define HANDLE(kind) integer
#define STATUS(name) integer :: name(MPI_STATUS_SIZE)
#define SOURCE_OF(status) status(MPI_SOURCE)
#endif
#ifndef FIRST
#define FIRST 1
#endif
#define CHECK(condition) call check(condition, __LINE__)

module portable
#if defined(F08)
  use mpi_f08
#elif defined(F90)
  use mpi
#endif
  implicit none
#ifdef F77
  include 'mpif.h'
#endif
  integer :: rank, ranks, left, right, e
  integer :: deleted = 0, handled = MPI_SUCCESS

contains

  subroutine check(holds, line)
    logical, intent(in) :: holds
    integer, intent(in) :: line
    if (holds) return
    print '(a, i0)', 'failed at line ', line
    call MPI_Abort(MPI_COMM_WORLD, 1, e)
  end subroutine

  subroutine sentinels()
    integer :: total, degree
    logical :: weighted
    HANDLE(MPI_Comm) :: ring
    integer, volatile :: absolute
    integer(MPI_ADDRESS_KIND) :: address(1)
    HANDLE(MPI_Datatype) :: at_address
    total = rank + 1
    call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, e)
    CHECK(total == ranks * (ranks + 1) / 2)

    absolute = 70 + rank
    call MPI_Get_address(absolute, address(1), e)
    call MPI_Type_create_hindexed(1, [1], address, MPI_INTEGER, at_address, e)
    call MPI_Type_commit(at_address, e)
    call MPI_Bcast(MPI_BOTTOM, 1, at_address, 0, MPI_COMM_WORLD, e)
    CHECK(absolute == 70)
    call MPI_Type_free(at_address, e)

    call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, [left], MPI_UNWEIGHTED, 1, [right], &
                                        MPI_UNWEIGHTED, MPI_INFO_NULL, .false., ring, e)
    call MPI_Dist_graph_neighbors_count(ring, total, degree, weighted, e)
    CHECK(degree == 1 .and. .not. weighted)
    CHECK(at_address == MPI_DATATYPE_NULL)
  end subroutine

  subroutine statuses_and_indexes()
    STATUS(status)
    HANDLE(MPI_Request) :: requests(3)
    double precision, asynchronous :: got(4)
    integer :: which, count, places(3)
    requests = MPI_REQUEST_NULL
    call MPI_Irecv(got, 4, MPI_DOUBLE_PRECISION, MPI_ANY_SOURCE, 5, MPI_COMM_WORLD, requests(2), e)
    call MPI_Send([1d0, 2d0, 3d0], 3, MPI_DOUBLE_PRECISION, right, 5, MPI_COMM_WORLD, e)
    call MPI_Waitany(3, requests, which, status, e)
    call MPI_Get_count(status, MPI_DOUBLE_PRECISION, count, e)
    CHECK(which == FIRST + 1 .and. count == 3 .and. SOURCE_OF(status) == left .and. nint(got(3)) == 3)
    CHECK(requests(2) == MPI_REQUEST_NULL)

    call MPI_Ibarrier(MPI_COMM_WORLD, requests(3), e)
    call MPI_Waitsome(3, requests, count, places, MPI_STATUSES_IGNORE, e)
    CHECK(count == 1 .and. places(1) == FIRST + 2)
  end subroutine

  subroutine logicals()
    HANDLE(MPI_Comm) :: grid
    integer :: sizes(2), place(2)
    logical :: periodic(2), all_even
    call MPI_Cart_create(MPI_COMM_WORLD, 2, [ranks, 1], [.true., .false.], .false., grid, e)
    call MPI_Cart_get(grid, 2, sizes, periodic, place, e)
    CHECK(periodic(1) .and. .not. periodic(2) .and. place(1) == rank)
    call MPI_Allreduce(mod(rank, 2) == 0, all_even, 1, MPI_LOGICAL, MPI_LAND, grid, e)
    CHECK(.not. all_even)
    call MPI_Comm_free(grid, e)
  end subroutine

  subroutine strings()
    HANDLE(MPI_Info) :: info
    character(MPI_MAX_OBJECT_NAME) :: name
    character(12) :: value
    integer :: length
    logical :: found
    name = repeat('x', len(name))
    call MPI_Comm_set_name(MPI_COMM_SELF, 'my own   ', e)
    call MPI_Comm_get_name(MPI_COMM_SELF, name, length, e)
    CHECK(name == 'my own' .and. length == 6)
    call MPI_Info_create(info, e)
    call MPI_Info_set(info, '  key ', ' a value  ', e)
    call MPI_Info_get(info, 'key', len(value), value, found, e)
    CHECK(found .and. value == 'a value')
    call MPI_Info_free(info, e)
  end subroutine

  subroutine copy_plus_state(comm, key, state, value, copy, keep, code)
    HANDLE(MPI_Comm) :: comm
    integer :: key, code
    integer(MPI_ADDRESS_KIND) :: state, value, copy
    logical :: keep
    CHECK(comm == MPI_COMM_WORLD .and. key /= MPI_KEYVAL_INVALID)
    copy = value + state
    keep = .true.
    code = MPI_SUCCESS
  end subroutine

  subroutine count_deletion(comm, key, value, state, code)
    HANDLE(MPI_Comm) :: comm
    integer :: key, code
    integer(MPI_ADDRESS_KIND) :: value, state
    CHECK(comm /= MPI_COMM_NULL .and. key /= MPI_KEYVAL_INVALID .and. value > state)
    deleted = deleted + 1
    code = MPI_SUCCESS
  end subroutine

  subroutine attributes()
    integer(MPI_ADDRESS_KIND), parameter :: wide = 2_MPI_ADDRESS_KIND**40
    integer(MPI_ADDRESS_KIND), save :: state = 2
    integer(MPI_ADDRESS_KIND) :: value
    HANDLE(MPI_Comm) :: twin
    integer :: key, plain_key
    logical :: found
    call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, value, found, e)
    CHECK(found .and. value >= 32767 .and. value <= huge(0))
    call MPI_Comm_create_keyval(copy_plus_state, count_deletion, key, state, e)
    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, plain_key, state, e)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, key, wide, e)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, plain_key, -wide, e)
    call MPI_Comm_dup(MPI_COMM_WORLD, twin, e)
    call MPI_Comm_get_attr(twin, key, value, found, e)
    CHECK(found .and. value == wide + 2)
    call MPI_Comm_get_attr(twin, plain_key, value, found, e)
    CHECK(found .and. value == -wide)
    call MPI_Comm_free(twin, e)
    call MPI_Comm_delete_attr(MPI_COMM_WORLD, key, e)
    CHECK(deleted == 2)
  end subroutine

#ifdef F08
  subroutine take_larger(in_pointer, inout_pointer, count, datatype)
    use, intrinsic :: iso_c_binding
    type(c_ptr), value :: in_pointer, inout_pointer
    integer, pointer :: in(:), inout(:)
#else
  subroutine take_larger(in, inout, count, datatype)
    integer :: in(*), inout(*)
#endif
    integer :: count
    HANDLE(MPI_Datatype) :: datatype
#ifdef F08
    call c_f_pointer(in_pointer, in, [count])
    call c_f_pointer(inout_pointer, inout, [count])
#endif
    CHECK(datatype == MPI_INTEGER)
    inout(:count) = max(in(:count), inout(:count))
  end subroutine

  subroutine note_error(comm, code)
    HANDLE(MPI_Comm) :: comm
    integer :: code, status
    CHECK(comm == MPI_COMM_WORLD)
    call MPI_Error_class(code, handled, status)
  end subroutine

  subroutine callbacks()
    HANDLE(MPI_Op) :: op
    HANDLE(MPI_Errhandler) :: handler
    integer :: largest(2)
    call MPI_Op_create(take_larger, .true., op, e)
    call MPI_Allreduce([rank, -rank], largest, 2, MPI_INTEGER, op, MPI_COMM_WORLD, e)
    CHECK(all(largest == [ranks - 1, 0]))
    call MPI_Op_free(op, e)

    call MPI_Comm_create_errhandler(note_error, handler, e)
    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler, e)
    call MPI_Send(largest, 1, MPI_INTEGER, ranks, 0, MPI_COMM_WORLD, e)
    CHECK(handled == MPI_ERR_RANK)
    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL, e)
    call MPI_Errhandler_free(handler, e)
  end subroutine

  subroutine windows_and_files()
    HANDLE(MPI_Win) :: window
    HANDLE(MPI_File) :: file
    integer, asynchronous :: exposed(1), mine(1)
    integer :: bytes, stored(1)
    mine = rank
#ifdef F77
    bytes = 4 ! MPICH's mpif.h lacks MPI_Sizeof.
#else
    call MPI_Sizeof(exposed, bytes, e)
#endif
    call MPI_Win_create(exposed, int(bytes, MPI_ADDRESS_KIND), bytes, MPI_INFO_NULL, MPI_COMM_WORLD, &
                        window, e)
    call MPI_Win_fence(0, window, e)
    call MPI_Put(mine, 1, MPI_INTEGER, right, 0_MPI_ADDRESS_KIND, 1, MPI_INTEGER, window, e)
    call MPI_Win_fence(0, window, e)
    CHECK(exposed(1) == left)
    call MPI_Win_free(window, e)

    call MPI_File_open(MPI_COMM_WORLD, 'ranks.bin  ', MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file, e)
    call MPI_File_write_at_all(file, 4_MPI_OFFSET_KIND * rank, mine, 1, MPI_INTEGER, MPI_STATUS_IGNORE, e)
    call MPI_Barrier(MPI_COMM_WORLD, e)
    call MPI_File_read_at(file, 4_MPI_OFFSET_KIND * right, stored, 1, MPI_INTEGER, MPI_STATUS_IGNORE, e)
    CHECK(stored(1) == right)
    call MPI_File_close(file, e)
  end subroutine

end module

program main
  use portable
  implicit none
  character(MPI_MAX_LIBRARY_VERSION_STRING) :: version
  integer :: length
  call MPI_Init(e)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  call PMPI_Comm_size(MPI_COMM_WORLD, ranks, e)
  left = modulo(rank - 1, ranks)
  right = modulo(rank + 1, ranks)
  CHECK(MPI_Wtick() > 0)
  call sentinels()
  call statuses_and_indexes()
  call logicals()
  call strings()
  call attributes()
  call callbacks()
  call windows_and_files()
  call MPI_Get_library_version(version, length, e)
  if (rank == 0) print '(a, a)', 'passed on ', version(:4)
  call MPI_Finalize(e)
end program
