// The ABI of Open MPI 4 and 5. See standard.hpp for what the names mean.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#pragma GCC visibility push(default)
// This moves no field. Fortran's statuses are arrays of int, and so may be used in place.
#pragma pack(push, 4)
#define OMPI_SKIP_MPICXX
#define OMPI_OMIT_MPI1_COMPAT_DECLS 1
#include <mpi.h>
#pragma pack(pop)

// The header makes errors of the names that MPI-3 removed, which old binaries still import.
#undef MPI_Address
#undef MPI_Errhandler_create
#undef MPI_Errhandler_get
#undef MPI_Errhandler_set
#undef MPI_Type_extent
#undef MPI_Type_hindexed
#undef MPI_Type_hvector
#undef MPI_Type_lb
#undef MPI_Type_struct
#undef MPI_Type_ub
#undef MPI_LB
#undef MPI_UB

// What version 5 added.
#if OMPI_MAJOR_VERSION < 5
using MPI_Session = struct ompi_instance_t *;
using MPI_Session_errhandler_function = void(MPI_Session *, int *, ...);
struct MPI_F08_status;
#define MPI_SESSION_NULL OMPI_PREDEFINED_GLOBAL(MPI_Session, ompi_mpi_instance_null)
#define MPI_ERRORS_ABORT OMPI_PREDEFINED_GLOBAL(MPI_Errhandler, ompi_mpi_errors_abort)
enum { MPI_COMM_TYPE_HW_UNGUIDED = 12, MPI_COMM_TYPE_HW_GUIDED };
enum { MPI_MAX_PSET_NAME_LEN = 512, MPI_MAX_STRINGTAG_LEN = 1024 };
#define MPI_ERR_PROC_ABORTED 74
#define MPI_ERR_PROC_FAILED 75
#define MPI_ERR_PROC_FAILED_PENDING 76
#define MPI_ERR_REVOKED 77
#define MPI_ERR_SESSION 78
#define MPI_ERR_VALUE_TOO_LARGE 79
#endif

#ifndef MPIX_ERR_REVOKED
#define MPIX_ERR_PROC_FAILED MPI_ERR_PROC_FAILED
#define MPIX_ERR_PROC_FAILED_PENDING MPI_ERR_PROC_FAILED_PENDING
#define MPIX_ERR_REVOKED MPI_ERR_REVOKED
#endif

// What neither has, and the shared code names.
#define MPI_BUFFER_AUTOMATIC ((void *)4)
#define MPI_ERR_ERRHANDLER 80
#define MPI_ERR_ABI 83
enum { MPI_COMM_TYPE_RESOURCE_GUIDED = 14 };
using MPI_User_function_c = void(void *, void *, MPI_Count *, MPI_Datatype *);
using MPI_Datarep_conversion_function_c = int(void *, MPI_Datatype, MPI_Count, void *, MPI_Offset,
                                              void *);
using MPI_T_event_instance = struct ompi_event_instance_t *;
using MPI_T_event_registration = struct ompi_event_registration_t *;
enum MPI_T_cb_safety : int;
enum MPI_T_source_order : int;
using MPI_T_event_cb_function = void(MPI_T_event_instance, MPI_T_event_registration, MPI_T_cb_safety,
                                     void *);
using MPI_T_event_free_cb_function = void(MPI_T_event_registration, MPI_T_cb_safety, void *);
using MPI_T_event_dropped_cb_function = void(MPI_Count, MPI_T_event_registration, int, MPI_T_cb_safety,
                                             void *);

extern "C" {
// Objects that the header has only in some builds.
extern struct ompi_predefined_instance_t ompi_mpi_instance_null;
extern ompi_predefined_errhandler_t ompi_mpi_errors_abort, ompi_mpi_errors_throw_exceptions;
extern ompi_predefined_datatype_t ompi_mpi_lb, ompi_mpi_ub, ompi_mpi_complex4, ompi_mpi_logical16,
    ompi_mpi_short_float, ompi_mpi_c_short_float_complex;

#include "include/weft_mpi_extensions.h"
#include "include/weft_mpi_functions.h"
}
#pragma GCC visibility pop

#define WEFT_OPENMPI_TYPE(name) OMPI_PREDEFINED_GLOBAL(MPI_Datatype, ompi_mpi_##name)
#undef MPI_INTEGER16
#undef MPI_REAL2
#undef MPI_COMPLEX4
#undef MPI_LOGICAL16
#define MPI_INTEGER16 WEFT_OPENMPI_TYPE(integer16)
#define MPI_REAL2 WEFT_OPENMPI_TYPE(real2)
#define MPI_COMPLEX4 WEFT_OPENMPI_TYPE(complex4)
#define MPI_LOGICAL16 WEFT_OPENMPI_TYPE(logical16)
#define MPI_LB WEFT_OPENMPI_TYPE(lb)
#define MPI_UB WEFT_OPENMPI_TYPE(ub)
#define MPIX_C_FLOAT16 WEFT_OPENMPI_TYPE(short_float)
#define MPIX_C_SHORT_FLOAT_COMPLEX WEFT_OPENMPI_TYPE(c_short_float_complex)

namespace weft::mpi {

inline constexpr int abi_version = -1, abi_subversion = -1;
inline constexpr const char *abi_name = "Open MPI's ABI";

/// A predefined handle is the address of an object of 512 bytes or more. An executable has its own copy
/// of those that it names, so they lie anywhere.
inline uint8_t slot_of(const void *handle) { return reinterpret_cast<uintptr_t>(handle) / 512; }

/// In the order of their numbers in Fortran.
template <class Handle> std::span<const Handle> predefined_handles();

inline bool was_cancelled(const MPI_Status &status) { return status._cancelled; }
inline uint64_t status_size(const MPI_Status &status) { return status._ucount; }

inline void set_hidden(MPI_Status &status, uint64_t size, bool cancelled) {
    status._ucount = size;
    status._cancelled = cancelled;
}

} // namespace weft::mpi
