/* Part of mpi.h: the functions that Weft does not implement. They exist so that programs which name
 * them compile and load. Each raises MPI_ERR_UNSUPPORTED_OPERATION, on its `comm` if it has one. */
#ifndef WEFT_MPI_UNSUPPORTED_H
#define WEFT_MPI_UNSUPPORTED_H

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define WEFT_MPI_HANDLERS(Kind) \
    WEFT_MPI(Kind##_create_errhandler, MPI_##Kind##_errhandler_function *, MPI_Errhandler *) \
    WEFT_MPI(Kind##_set_errhandler, MPI_##Kind, MPI_Errhandler) \
    WEFT_MPI(Kind##_get_errhandler, MPI_##Kind, MPI_Errhandler *) \
    WEFT_MPI(Kind##_call_errhandler, MPI_##Kind, int)

#define WEFT_MPI_ACCESS(Name, Rname, c, ...) \
    WEFT_MPI(Name##c, __VA_ARGS__, MPI_Win) WEFT_MPI(Rname##c, __VA_ARGS__, MPI_Win, MPI_Request *)
#define WEFT_MPI_WINDOW_DATA(c, Count, Offset) \
    WEFT_MPI_ACCESS(Put, Rput, c, const void *, Count, MPI_Datatype, int, MPI_Aint, Count, \
        MPI_Datatype) \
    WEFT_MPI_ACCESS(Get, Rget, c, void *, Count, MPI_Datatype, int, MPI_Aint, Count, \
        MPI_Datatype) \
    WEFT_MPI_ACCESS(Accumulate, Raccumulate, c, const void *, Count, MPI_Datatype, int, \
        MPI_Aint, Count, MPI_Datatype, MPI_Op) \
    WEFT_MPI_ACCESS(Get_accumulate, Rget_accumulate, c, const void *, Count, MPI_Datatype, \
        void *, Count, MPI_Datatype, int, MPI_Aint, Count, MPI_Datatype, MPI_Op) \
    WEFT_MPI(Win_create##c, void *, MPI_Aint, Offset, MPI_Info, MPI_Comm comm, MPI_Win *) \
    WEFT_MPI(Win_allocate##c, MPI_Aint, Offset, MPI_Info, MPI_Comm comm, void *, MPI_Win *) \
    WEFT_MPI(Win_allocate_shared##c, MPI_Aint, Offset, MPI_Info, MPI_Comm comm, void *, MPI_Win *) \
    WEFT_MPI(Win_shared_query##c, MPI_Win, int, MPI_Aint *, Offset *, void *)
#define WEFT_MPI_ONE_SIDED \
    WEFT_MPI_COUNTED(WEFT_MPI_WINDOW_DATA) WEFT_MPI_HANDLERS(Win) \
    WEFT_MPI_KEYED(Win, MPI_Win, Win_create_keyval, Win_free_keyval, Win_set_attr, Win_get_attr, \
        Win_delete_attr) \
    WEFT_MPI(Compare_and_swap, const void *, const void *, void *, MPI_Datatype, int, MPI_Aint, \
        MPI_Win) \
    WEFT_MPI(Fetch_and_op, const void *, void *, MPI_Datatype, int, MPI_Aint, MPI_Op, MPI_Win) \
    WEFT_MPI(Win_create_dynamic, MPI_Info, MPI_Comm comm, MPI_Win *) WEFT_MPI(Win_free, MPI_Win *) \
    WEFT_MPI(Win_attach, MPI_Win, void *, MPI_Aint) WEFT_MPI(Win_detach, MPI_Win, const void *) \
    WEFT_MPI(Win_fence, int, MPI_Win) WEFT_MPI(Win_sync, MPI_Win) \
    WEFT_MPI(Win_start, MPI_Group, int, MPI_Win) WEFT_MPI(Win_complete, MPI_Win) \
    WEFT_MPI(Win_post, MPI_Group, int, MPI_Win) WEFT_MPI(Win_wait, MPI_Win) \
    WEFT_MPI(Win_test, MPI_Win, int *) WEFT_MPI(Win_get_group, MPI_Win, MPI_Group *) \
    WEFT_MPI(Win_lock, int, int, int, MPI_Win) WEFT_MPI(Win_unlock, int, MPI_Win) \
    WEFT_MPI(Win_lock_all, int, MPI_Win) WEFT_MPI(Win_unlock_all, MPI_Win) \
    WEFT_MPI(Win_flush, int, MPI_Win) WEFT_MPI(Win_flush_all, MPI_Win) \
    WEFT_MPI(Win_flush_local, int, MPI_Win) WEFT_MPI(Win_flush_local_all, MPI_Win) \
    WEFT_MPI(Win_set_info, MPI_Win, MPI_Info) WEFT_MPI(Win_get_info, MPI_Win, MPI_Info *) \
    WEFT_MPI(Win_set_name, MPI_Win, const char *) WEFT_MPI(Win_get_name, MPI_Win, char *, int *)

/* `verb` is read or write. */
#define WEFT_MPI_FILE_DATA(verb, c, ...) \
    WEFT_MPI(File_##verb##c, MPI_File, __VA_ARGS__, MPI_Status *) \
    WEFT_MPI(File_##verb##_all##c, MPI_File, __VA_ARGS__, MPI_Status *) \
    WEFT_MPI(File_##verb##_shared##c, MPI_File, __VA_ARGS__, MPI_Status *) \
    WEFT_MPI(File_##verb##_ordered##c, MPI_File, __VA_ARGS__, MPI_Status *) \
    WEFT_MPI(File_##verb##_at##c, MPI_File, MPI_Offset, __VA_ARGS__, MPI_Status *) \
    WEFT_MPI(File_##verb##_at_all##c, MPI_File, MPI_Offset, __VA_ARGS__, MPI_Status *) \
    WEFT_MPI(File_i##verb##c, MPI_File, __VA_ARGS__, MPI_Request *) \
    WEFT_MPI(File_i##verb##_all##c, MPI_File, __VA_ARGS__, MPI_Request *) \
    WEFT_MPI(File_i##verb##_shared##c, MPI_File, __VA_ARGS__, MPI_Request *) \
    WEFT_MPI(File_i##verb##_at##c, MPI_File, MPI_Offset, __VA_ARGS__, MPI_Request *) \
    WEFT_MPI(File_i##verb##_at_all##c, MPI_File, MPI_Offset, __VA_ARGS__, MPI_Request *) \
    WEFT_MPI(File_##verb##_all_begin##c, MPI_File, __VA_ARGS__) \
    WEFT_MPI(File_##verb##_ordered_begin##c, MPI_File, __VA_ARGS__) \
    WEFT_MPI(File_##verb##_at_all_begin##c, MPI_File, MPI_Offset, __VA_ARGS__)
#define WEFT_MPI_FILE_ACCESS(verb, Pointer) \
    WEFT_MPI_FILE_DATA(verb, , Pointer, int, MPI_Datatype) \
    WEFT_MPI_FILE_DATA(verb, _c, Pointer, MPI_Count, MPI_Datatype) \
    WEFT_MPI(File_##verb##_all_end, MPI_File, Pointer, MPI_Status *) \
    WEFT_MPI(File_##verb##_ordered_end, MPI_File, Pointer, MPI_Status *) \
    WEFT_MPI(File_##verb##_at_all_end, MPI_File, Pointer, MPI_Status *)
#define WEFT_MPI_FILES \
    WEFT_MPI_FILE_ACCESS(read, void *) WEFT_MPI_FILE_ACCESS(write, const void *) \
    WEFT_MPI_HANDLERS(File) \
    WEFT_MPI(File_open, MPI_Comm comm, const char *, int, MPI_Info, MPI_File *) \
    WEFT_MPI(File_close, MPI_File *) WEFT_MPI(File_delete, const char *, MPI_Info) \
    WEFT_MPI(File_sync, MPI_File) WEFT_MPI(File_preallocate, MPI_File, MPI_Offset) \
    WEFT_MPI(File_get_amode, MPI_File, int *) WEFT_MPI(File_get_group, MPI_File, MPI_Group *) \
    WEFT_MPI(File_set_atomicity, MPI_File, int) WEFT_MPI(File_get_atomicity, MPI_File, int *) \
    WEFT_MPI(File_set_info, MPI_File, MPI_Info) WEFT_MPI(File_get_info, MPI_File, MPI_Info *) \
    WEFT_MPI(File_set_size, MPI_File, MPI_Offset) WEFT_MPI(File_get_size, MPI_File, MPI_Offset *) \
    WEFT_MPI(File_set_view, MPI_File, MPI_Offset, MPI_Datatype, MPI_Datatype, const char *, MPI_Info) \
    WEFT_MPI(File_get_view, MPI_File, MPI_Offset *, MPI_Datatype *, MPI_Datatype *, char *) \
    WEFT_MPI(File_seek, MPI_File, MPI_Offset, int) \
    WEFT_MPI(File_seek_shared, MPI_File, MPI_Offset, int) \
    WEFT_MPI(File_get_position, MPI_File, MPI_Offset *) \
    WEFT_MPI(File_get_position_shared, MPI_File, MPI_Offset *) \
    WEFT_MPI(File_get_byte_offset, MPI_File, MPI_Offset, MPI_Offset *) \
    WEFT_MPI(File_get_type_extent, MPI_File, MPI_Datatype, MPI_Aint *) \
    WEFT_MPI(File_get_type_extent_c, MPI_File, MPI_Datatype, MPI_Count *) \
    WEFT_MPI(Register_datarep, const char *, MPI_Datarep_conversion_function *, \
        MPI_Datarep_conversion_function *, MPI_Datarep_extent_function *, void *) \
    WEFT_MPI(Register_datarep_c, const char *, MPI_Datarep_conversion_function_c *, \
        MPI_Datarep_conversion_function_c *, MPI_Datarep_extent_function *, void *)

#define WEFT_MPI_SESSIONS \
    WEFT_MPI_HANDLERS(Session) \
    WEFT_MPI(Session_init, MPI_Info, MPI_Errhandler, MPI_Session *) \
    WEFT_MPI(Session_finalize, MPI_Session *) \
    WEFT_MPI(Session_get_info, MPI_Session, MPI_Info *) \
    WEFT_MPI(Session_get_num_psets, MPI_Session, MPI_Info, int *) \
    WEFT_MPI(Session_get_nth_pset, MPI_Session, MPI_Info, int, int *, char *) \
    WEFT_MPI(Session_get_pset_info, MPI_Session, const char *, MPI_Info *) \
    WEFT_MPI(Session_attach_buffer, MPI_Session, void *, int) \
    WEFT_MPI(Session_attach_buffer_c, MPI_Session, void *, MPI_Count) \
    WEFT_MPI(Session_detach_buffer, MPI_Session, void *, int *) \
    WEFT_MPI(Session_detach_buffer_c, MPI_Session, void *, MPI_Count *) \
    WEFT_MPI(Session_flush_buffer, MPI_Session) \
    WEFT_MPI(Session_iflush_buffer, MPI_Session, MPI_Request *) \
    WEFT_MPI(Group_from_session_pset, MPI_Session, const char *, MPI_Group *)

#define WEFT_MPI_PARTITIONED \
    WEFT_MPI(Psend_init, const void *, int, MPI_Count, MPI_Datatype, int, int, MPI_Comm comm, \
        MPI_Info, MPI_Request *) \
    WEFT_MPI(Precv_init, void *, int, MPI_Count, MPI_Datatype, int, int, MPI_Comm comm, MPI_Info, \
        MPI_Request *) \
    WEFT_MPI(Pready, int, MPI_Request) WEFT_MPI(Pready_range, int, int, MPI_Request) \
    WEFT_MPI(Pready_list, int, const int *, MPI_Request) WEFT_MPI(Parrived, MPI_Request, int, int *)

#define WEFT_MPI_TOOL_INDEX(kind, ...) \
    WEFT_MPI(T_##kind##_get_num, int *) WEFT_MPI(T_##kind##_get_index, const char *, __VA_ARGS__)
#define WEFT_MPI_PVAR(verb) WEFT_MPI(T_pvar_##verb, MPI_T_pvar_session, MPI_T_pvar_handle)
#define WEFT_MPI_TOOLS \
    WEFT_MPI(T_init_thread, int, int *) WEFT_MPI(T_finalize, void) \
    WEFT_MPI_TOOL_INDEX(category, int *) WEFT_MPI_TOOL_INDEX(cvar, int *) \
    WEFT_MPI_TOOL_INDEX(event, int *) WEFT_MPI_TOOL_INDEX(pvar, int, int *) \
    WEFT_MPI(T_enum_get_info, MPI_T_enum, int *, char *, int *) \
    WEFT_MPI(T_enum_get_item, MPI_T_enum, int, int *, char *, int *) \
    WEFT_MPI(T_category_get_info, int, char *, int *, char *, int *, int *, int *, int *) \
    WEFT_MPI(T_category_changed, int *) WEFT_MPI(T_category_get_categories, int, int, int *) \
    WEFT_MPI(T_category_get_cvars, int, int, int *) WEFT_MPI(T_category_get_pvars, int, int, int *) \
    WEFT_MPI(T_category_get_events, int, int, int *) WEFT_MPI(T_category_get_num_events, int, int *) \
    WEFT_MPI(T_cvar_get_info, int, char *, int *, int *, MPI_Datatype *, MPI_T_enum *, char *, \
        int *, int *, int *) \
    WEFT_MPI(T_cvar_handle_alloc, int, void *, MPI_T_cvar_handle *, int *) \
    WEFT_MPI(T_cvar_handle_free, MPI_T_cvar_handle *) \
    WEFT_MPI(T_cvar_read, MPI_T_cvar_handle, void *) \
    WEFT_MPI(T_cvar_write, MPI_T_cvar_handle, const void *) \
    WEFT_MPI(T_pvar_get_info, int, char *, int *, int *, int *, MPI_Datatype *, MPI_T_enum *, \
        char *, int *, int *, int *, int *, int *) \
    WEFT_MPI(T_pvar_session_create, MPI_T_pvar_session *) \
    WEFT_MPI(T_pvar_session_free, MPI_T_pvar_session *) \
    WEFT_MPI(T_pvar_handle_alloc, MPI_T_pvar_session, int, void *, MPI_T_pvar_handle *, int *) \
    WEFT_MPI(T_pvar_handle_free, MPI_T_pvar_session, MPI_T_pvar_handle *) \
    WEFT_MPI_PVAR(start) WEFT_MPI_PVAR(stop) WEFT_MPI_PVAR(reset) \
    WEFT_MPI(T_pvar_read, MPI_T_pvar_session, MPI_T_pvar_handle, void *) \
    WEFT_MPI(T_pvar_readreset, MPI_T_pvar_session, MPI_T_pvar_handle, void *) \
    WEFT_MPI(T_pvar_write, MPI_T_pvar_session, MPI_T_pvar_handle, const void *) \
    WEFT_MPI(T_event_get_info, int, char *, int *, int *, MPI_Datatype *, MPI_Aint *, int *, \
        MPI_T_enum *, MPI_Info *, char *, int *, int *) \
    WEFT_MPI(T_event_handle_alloc, int, void *, MPI_Info, MPI_T_event_registration *) \
    WEFT_MPI(T_event_handle_free, MPI_T_event_registration, void *, MPI_T_event_free_cb_function *) \
    WEFT_MPI(T_event_handle_set_info, MPI_T_event_registration, MPI_Info) \
    WEFT_MPI(T_event_handle_get_info, MPI_T_event_registration, MPI_Info *) \
    WEFT_MPI(T_event_register_callback, MPI_T_event_registration, MPI_T_cb_safety, MPI_Info, \
        void *, MPI_T_event_cb_function *) \
    WEFT_MPI(T_event_callback_set_info, MPI_T_event_registration, MPI_T_cb_safety, MPI_Info) \
    WEFT_MPI(T_event_callback_get_info, MPI_T_event_registration, MPI_T_cb_safety, MPI_Info *) \
    WEFT_MPI(T_event_set_dropped_handler, MPI_T_event_registration, \
        MPI_T_event_dropped_cb_function *) \
    WEFT_MPI(T_event_read, MPI_T_event_instance, int, void *) \
    WEFT_MPI(T_event_copy, MPI_T_event_instance, void *) \
    WEFT_MPI(T_event_get_source, MPI_T_event_instance, int *) \
    WEFT_MPI(T_event_get_timestamp, MPI_T_event_instance, MPI_Count *) \
    WEFT_MPI(T_source_get_num, int *) WEFT_MPI(T_source_get_timestamp, int, MPI_Count *) \
    WEFT_MPI(T_source_get_info, int, char *, int *, char *, int *, MPI_T_source_order *, \
        MPI_Count *, MPI_Count *, MPI_Info *)

#define WEFT_MPI_UNSUPPORTED \
    WEFT_MPI_ONE_SIDED WEFT_MPI_FILES WEFT_MPI_SESSIONS WEFT_MPI_PARTITIONED WEFT_MPI_TOOLS

WEFT_MPI_UNSUPPORTED
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */

#endif
