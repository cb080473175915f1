/* Part of mpi.h: the functions that Weft implements, in tables. The library makes its entry points
 * from the same tables.
 *
 * WEFT_MPI(Name, parameters) stands for int MPI_Name(parameters) and PMPI_Name. WEFT_MPI_AS also names
 * the code that serves it. A table with a parameter `c` is read twice, for the int and the _c forms. */
#ifndef WEFT_MPI_FUNCTIONS_H
#define WEFT_MPI_FUNCTIONS_H

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define WEFT_MPI_DECLARE(result, name, \
        ...) result MPI_##name(__VA_ARGS__); result PMPI_##name(__VA_ARGS__);
#define WEFT_MPI_AS(name, code, ...) WEFT_MPI_DECLARE(int, name, __VA_ARGS__)
#define WEFT_MPI(name, ...) WEFT_MPI_AS(name, name, __VA_ARGS__)
#define WEFT_MPI_COUNTED(table) table(, int, int) table(_c, MPI_Count, MPI_Aint)

#define WEFT_MPI_ENVIRONMENT \
    WEFT_MPI(Init, int *argc, char ***argv) \
    WEFT_MPI(Init_thread, int *argc, char ***argv, int required, int *provided) \
    WEFT_MPI(Initialized, int *flag) \
    WEFT_MPI(Finalized, int *flag) \
    WEFT_MPI(Abort, MPI_Comm comm, int code) \
    WEFT_MPI(Query_thread, int *provided) \
    WEFT_MPI(Is_thread_main, int *flag) \
    WEFT_MPI(Get_version, int *version, int *subversion) \
    WEFT_MPI(Get_library_version, char *version, int *length) \
    WEFT_MPI(Get_processor_name, char *name, int *length) \
    WEFT_MPI(Get_hw_resource_info, MPI_Info *info) \
    WEFT_MPI(Alloc_mem, MPI_Aint size, MPI_Info info, void *pointer) \
    WEFT_MPI(Free_mem, void *memory) \
    WEFT_MPI(Get_address, const void *location, MPI_Aint *address) \
    WEFT_MPI(Abi_get_version, int *version, int *subversion) \
    WEFT_MPI(Abi_get_info, MPI_Info *info) \
    WEFT_MPI(Abi_get_fortran_info, MPI_Info *info) \
    WEFT_MPI(Abi_set_fortran_info, MPI_Info info) \
    WEFT_MPI(Abi_get_fortran_booleans, int size, void *yes, void *no, int *is_set) \
    WEFT_MPI(Abi_set_fortran_booleans, int size, void *yes, void *no)

#define WEFT_MPI_ERRORS \
    WEFT_MPI(Comm_create_errhandler, MPI_Comm_errhandler_function *function, MPI_Errhandler *handler) \
    WEFT_MPI(Comm_set_errhandler, MPI_Comm comm, MPI_Errhandler handler) \
    WEFT_MPI(Comm_get_errhandler, MPI_Comm comm, MPI_Errhandler *handler) \
    WEFT_MPI(Comm_call_errhandler, MPI_Comm comm, int code) \
    WEFT_MPI(Errhandler_free, MPI_Errhandler *handler) \
    WEFT_MPI(Error_class, int code, int *error_class) \
    WEFT_MPI(Error_string, int code, char *text, int *length) \
    WEFT_MPI(Add_error_class, int *error_class) \
    WEFT_MPI(Add_error_code, int error_class, int *code) \
    WEFT_MPI(Add_error_string, int code, const char *text) \
    WEFT_MPI_AS(Remove_error_class, Remove_error_code, int error_class) \
    WEFT_MPI(Remove_error_code, int code) \
    WEFT_MPI(Remove_error_string, int code)

#define WEFT_MPI_INFO \
    WEFT_MPI(Info_create, MPI_Info *info) \
    WEFT_MPI(Info_create_env, int argc, char *argv[], MPI_Info *info) \
    WEFT_MPI(Info_dup, MPI_Info info, MPI_Info *copy) \
    WEFT_MPI(Info_free, MPI_Info *info) \
    WEFT_MPI(Info_set, MPI_Info info, const char *key, const char *value) \
    WEFT_MPI(Info_delete, MPI_Info info, const char *key) \
    WEFT_MPI(Info_get, MPI_Info info, const char *key, int length, char *value, int *found) \
    WEFT_MPI(Info_get_string, MPI_Info info, const char *key, int *capacity, char *value, int *found) \
    WEFT_MPI(Info_get_valuelen, MPI_Info info, const char *key, int *length, int *found) \
    WEFT_MPI(Info_get_nkeys, MPI_Info info, int *count) \
    WEFT_MPI(Info_get_nthkey, MPI_Info info, int n, char *key)

#define WEFT_MPI_KEYED(Kind, Handle, create, free, set, get, erase) \
    WEFT_MPI_AS(create, create_key<Kind>, MPI_##Kind##_copy_attr_function *on_copy, \
        MPI_##Kind##_delete_attr_function *on_delete, int *key, void *state) \
    WEFT_MPI_AS(free, free_key<Kind>, int *key) \
    WEFT_MPI_AS(set, set_attribute<Kind>, Handle object, int key, void *value) \
    WEFT_MPI_AS(get, get_attribute<Kind>, Handle object, int key, void *value, int *found) \
    WEFT_MPI_AS(erase, delete_attribute<Kind>, Handle object, int key)
#define WEFT_MPI_ATTRIBUTES \
    WEFT_MPI_KEYED(Comm, MPI_Comm, Comm_create_keyval, Comm_free_keyval, Comm_set_attr, \
        Comm_get_attr, Comm_delete_attr) \
    WEFT_MPI_KEYED(Type, MPI_Datatype, Type_create_keyval, Type_free_keyval, Type_set_attr, \
        Type_get_attr, Type_delete_attr) \
    WEFT_MPI_KEYED(Comm, MPI_Comm, Keyval_create, Keyval_free, Attr_put, Attr_get, Attr_delete)

#define WEFT_MPI_GROUPS \
    WEFT_MPI(Group_size, MPI_Group group, int *size) \
    WEFT_MPI(Group_rank, MPI_Group group, int *rank) \
    WEFT_MPI(Group_translate_ranks, MPI_Group from, int n, const int ranks[], MPI_Group to, \
        int translated[]) \
    WEFT_MPI(Group_compare, MPI_Group a, MPI_Group b, int *result) \
    WEFT_MPI(Group_union, MPI_Group a, MPI_Group b, MPI_Group *result) \
    WEFT_MPI(Group_intersection, MPI_Group a, MPI_Group b, MPI_Group *result) \
    WEFT_MPI(Group_difference, MPI_Group a, MPI_Group b, MPI_Group *result) \
    WEFT_MPI(Group_incl, MPI_Group group, int n, const int ranks[], MPI_Group *result) \
    WEFT_MPI(Group_excl, MPI_Group group, int n, const int ranks[], MPI_Group *result) \
    WEFT_MPI_AS(Group_range_incl, Group_incl, MPI_Group group, int n, int ranges[][3], MPI_Group *result) \
    WEFT_MPI_AS(Group_range_excl, Group_excl, MPI_Group group, int n, int ranges[][3], MPI_Group *result) \
    WEFT_MPI(Group_free, MPI_Group *group)

#define WEFT_MPI_COMMUNICATORS \
    WEFT_MPI(Comm_rank, MPI_Comm comm, int *rank) \
    WEFT_MPI(Comm_size, MPI_Comm comm, int *size) \
    WEFT_MPI(Comm_remote_size, MPI_Comm comm, int *size) \
    WEFT_MPI(Comm_test_inter, MPI_Comm comm, int *flag) \
    WEFT_MPI(Comm_group, MPI_Comm comm, MPI_Group *group) \
    WEFT_MPI(Comm_remote_group, MPI_Comm comm, MPI_Group *group) \
    WEFT_MPI(Comm_compare, MPI_Comm a, MPI_Comm b, int *result) \
    WEFT_MPI(Comm_set_name, MPI_Comm comm, const char *name) \
    WEFT_MPI(Comm_get_name, MPI_Comm comm, char *name, int *length) \
    WEFT_MPI(Comm_set_info, MPI_Comm comm, MPI_Info info) \
    WEFT_MPI(Comm_get_info, MPI_Comm comm, MPI_Info *info) \
    WEFT_MPI(Comm_dup, MPI_Comm comm, MPI_Comm *copy) \
    WEFT_MPI(Comm_dup_with_info, MPI_Comm comm, MPI_Info info, MPI_Comm *copy) \
    WEFT_MPI(Comm_idup, MPI_Comm comm, MPI_Comm *copy, MPI_Request *request) \
    WEFT_MPI(Comm_idup_with_info, MPI_Comm comm, MPI_Info info, MPI_Comm *copy, MPI_Request *request) \
    WEFT_MPI(Comm_split, MPI_Comm comm, int color, int key, MPI_Comm *part) \
    WEFT_MPI(Comm_split_type, MPI_Comm comm, int kind, int key, MPI_Info info, MPI_Comm *part) \
    WEFT_MPI(Comm_create, MPI_Comm comm, MPI_Group group, MPI_Comm *part) \
    WEFT_MPI(Comm_create_group, MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *part) \
    WEFT_MPI(Comm_create_from_group, MPI_Group group, const char *tag, MPI_Info info, \
        MPI_Errhandler handler, MPI_Comm *comm) \
    WEFT_MPI(Intercomm_create, MPI_Comm comm, int leader, MPI_Comm bridge, int remote_leader, \
        int tag, MPI_Comm *inter) \
    WEFT_MPI(Intercomm_create_from_groups, MPI_Group local, int leader, MPI_Group remote, \
        int remote_leader, const char *tag, MPI_Info info, MPI_Errhandler handler, MPI_Comm *inter) \
    WEFT_MPI(Intercomm_merge, MPI_Comm inter, int high, MPI_Comm *merged) \
    WEFT_MPI(Comm_free, MPI_Comm *comm) \
    WEFT_MPI(Comm_disconnect, MPI_Comm *comm) \
    WEFT_MPI(Comm_get_parent, MPI_Comm *parent)

#define WEFT_MPI_TOPOLOGIES \
    WEFT_MPI(Topo_test, MPI_Comm comm, int *kind) \
    WEFT_MPI(Dims_create, int nodes, int ndims, int dims[]) \
    WEFT_MPI(Cart_create, MPI_Comm comm, int ndims, const int dims[], const int periods[], \
        int reorder, MPI_Comm *grid) \
    WEFT_MPI(Cart_map, MPI_Comm comm, int ndims, const int dims[], const int periods[], int *rank) \
    WEFT_MPI(Cart_sub, MPI_Comm comm, const int keep[], MPI_Comm *grid) \
    WEFT_MPI(Cartdim_get, MPI_Comm comm, int *ndims) \
    WEFT_MPI(Cart_get, MPI_Comm comm, int capacity, int dims[], int periods[], int coords[]) \
    WEFT_MPI(Cart_rank, MPI_Comm comm, const int coords[], int *rank) \
    WEFT_MPI(Cart_coords, MPI_Comm comm, int rank, int capacity, int coords[]) \
    WEFT_MPI(Cart_shift, MPI_Comm comm, int direction, int distance, int *source, int *dest) \
    WEFT_MPI(Graph_create, MPI_Comm comm, int nodes, const int ends[], const int edges[], \
        int reorder, MPI_Comm *graph) \
    WEFT_MPI(Graph_map, MPI_Comm comm, int nodes, const int ends[], const int edges[], int *rank) \
    WEFT_MPI(Graphdims_get, MPI_Comm comm, int *nodes, int *edges) \
    WEFT_MPI(Graph_get, MPI_Comm comm, int max_nodes, int max_edges, int ends[], int edges[]) \
    WEFT_MPI(Graph_neighbors_count, MPI_Comm comm, int rank, int *count) \
    WEFT_MPI(Graph_neighbors, MPI_Comm comm, int rank, int capacity, int neighbors[]) \
    WEFT_MPI(Dist_graph_create, MPI_Comm comm, int n, const int sources[], const int degrees[], \
        const int dests[], const int *weights, MPI_Info info, int reorder, MPI_Comm *graph) \
    WEFT_MPI(Dist_graph_create_adjacent, MPI_Comm comm, int indegree, const int sources[], \
        const int *source_weights, int outdegree, const int dests[], const int *dest_weights, \
        MPI_Info info, int reorder, MPI_Comm *graph) \
    WEFT_MPI(Dist_graph_neighbors_count, MPI_Comm comm, int *indegree, int *outdegree, int *weighted) \
    WEFT_MPI(Dist_graph_neighbors, MPI_Comm comm, int max_in, int sources[], int *source_weights, \
        int max_out, int dests[], int *dest_weights)

#define WEFT_MPI_DYNAMIC \
    WEFT_MPI(Comm_spawn, const char *command, char *argv[], int ranks, MPI_Info info, int root, \
        MPI_Comm comm, MPI_Comm *children, int codes[]) \
    WEFT_MPI(Comm_spawn_multiple, int count, char *commands[], char **argvs[], const int ranks[], \
        const MPI_Info infos[], int root, MPI_Comm comm, MPI_Comm *children, int codes[]) \
    WEFT_MPI(Open_port, MPI_Info info, char *port) \
    WEFT_MPI(Close_port, const char *port) \
    WEFT_MPI_AS(Comm_accept, meet<weft_comm_accept>, const char *port, MPI_Info info, int root, \
        MPI_Comm comm, MPI_Comm *inter) \
    WEFT_MPI_AS(Comm_connect, meet<weft_comm_connect>, const char *port, MPI_Info info, int root, \
        MPI_Comm comm, MPI_Comm *inter) \
    WEFT_MPI(Comm_join, int fd, MPI_Comm *inter) \
    WEFT_MPI(Publish_name, const char *service, MPI_Info info, const char *port) \
    WEFT_MPI(Unpublish_name, const char *service, MPI_Info info, const char *port) \
    WEFT_MPI(Lookup_name, const char *service, MPI_Info info, char *port)

/* `Bytes` is a distance in bytes: MPI_Aint, or MPI_Count in the _c forms. */
#define WEFT_MPI_TYPE_CONSTRUCTORS(c, Count, Bytes) \
    WEFT_MPI_AS(Type_contiguous##c, Type_contiguous, Count count, MPI_Datatype old, \
        MPI_Datatype *type) \
    WEFT_MPI_AS(Type_vector##c, Type_vector, Count count, Count length, Count stride, \
        MPI_Datatype old, MPI_Datatype *type) \
    WEFT_MPI_AS(Type_create_hvector##c, Type_create_hvector, Count count, Count length, \
        Bytes stride, MPI_Datatype old, MPI_Datatype *type) \
    WEFT_MPI_AS(Type_indexed##c, Type_indexed, Count count, const Count lengths[], \
        const Count offsets[], MPI_Datatype old, MPI_Datatype *type) \
    WEFT_MPI_AS(Type_create_hindexed##c, Type_create_hindexed, Count count, const Count lengths[], \
        const Bytes offsets[], MPI_Datatype old, MPI_Datatype *type) \
    WEFT_MPI_AS(Type_create_indexed_block##c, Type_create_indexed_block, Count count, Count length, \
        const Count offsets[], MPI_Datatype old, MPI_Datatype *type) \
    WEFT_MPI_AS(Type_create_hindexed_block##c, Type_create_hindexed_block, Count count, \
        Count length, const Bytes offsets[], MPI_Datatype old, MPI_Datatype *type) \
    WEFT_MPI_AS(Type_create_struct##c, Type_create_struct, Count count, const Count lengths[], \
        const Bytes offsets[], const MPI_Datatype olds[], MPI_Datatype *type) \
    WEFT_MPI_AS(Type_create_subarray##c, Type_create_subarray, int ndims, const Count sizes[], \
        const Count subsizes[], const Count starts[], int order, MPI_Datatype old, \
        MPI_Datatype *type) \
    WEFT_MPI_AS(Type_create_darray##c, Type_create_darray, int size, int rank, int ndims, \
        const Count sizes[], const int distributions[], const int blocks[], const int grid[], \
        int order, MPI_Datatype old, MPI_Datatype *type) \
    WEFT_MPI_AS(Type_create_resized##c, Type_create_resized<Count>, MPI_Datatype old, Bytes lb, \
        Bytes extent, MPI_Datatype *type)
#define WEFT_MPI_DERIVED_TYPES \
    WEFT_MPI_TYPE_CONSTRUCTORS(, int, MPI_Aint) \
    WEFT_MPI_TYPE_CONSTRUCTORS(_c, MPI_Count, MPI_Count) \
    WEFT_MPI(Type_dup, MPI_Datatype old, MPI_Datatype *type)

#define WEFT_MPI_PREDEFINED_TYPES \
    WEFT_MPI(Type_match_size, int type_class, int size, MPI_Datatype *type) \
    WEFT_MPI(Type_create_f90_integer, int range, MPI_Datatype *type) \
    WEFT_MPI(Type_create_f90_real, int precision, int range, MPI_Datatype *type) \
    WEFT_MPI(Type_create_f90_complex, int precision, int range, MPI_Datatype *type) \
    WEFT_MPI(Type_get_value_index, MPI_Datatype value, MPI_Datatype index, MPI_Datatype *pair)

#define WEFT_MPI_TYPE_SIZES(c, Count, Bytes) \
    WEFT_MPI_AS(Type_size##c, Type_size, MPI_Datatype type, Count *size) \
    WEFT_MPI_AS(Type_get_extent##c, Type_get_extent, MPI_Datatype type, Bytes *lb, Bytes *extent) \
    WEFT_MPI_AS(Type_get_true_extent##c, Type_get_true_extent, MPI_Datatype type, Bytes *lb, \
        Bytes *extent) \
    WEFT_MPI_AS(Get_elements##c, Get_elements, const MPI_Status *status, MPI_Datatype type, \
        Count *count) \
    WEFT_MPI_AS(Status_set_elements##c, Status_set_elements, MPI_Status *status, MPI_Datatype type, \
        Count count)
#define WEFT_MPI_TYPES \
    WEFT_MPI_TYPE_SIZES(, int, MPI_Aint) \
    WEFT_MPI_TYPE_SIZES(_c, MPI_Count, MPI_Count) \
    WEFT_MPI_TYPE_SIZES(_x, MPI_Count, MPI_Count) \
    WEFT_MPI(Get_count, const MPI_Status *status, MPI_Datatype type, int *count) \
    WEFT_MPI_AS(Get_count_c, Get_count, const MPI_Status *status, MPI_Datatype type, \
        MPI_Count *count) \
    WEFT_MPI(Type_commit, MPI_Datatype *type) \
    WEFT_MPI(Type_free, MPI_Datatype *type) \
    WEFT_MPI(Type_set_name, MPI_Datatype type, const char *name) \
    WEFT_MPI(Type_get_name, MPI_Datatype type, char *name, int *length) \
    WEFT_MPI(Type_get_envelope, MPI_Datatype type, int *integers, int *addresses, int *types, \
        int *combiner) \
    WEFT_MPI(Type_get_envelope_c, MPI_Datatype type, MPI_Count *integers, MPI_Count *addresses, \
        MPI_Count *counts, MPI_Count *types, int *combiner) \
    WEFT_MPI(Type_get_contents, MPI_Datatype type, int max_integers, int max_addresses, \
        int max_types, int integers[], MPI_Aint addresses[], MPI_Datatype types[]) \
    WEFT_MPI(Type_get_contents_c, MPI_Datatype type, MPI_Count max_integers, \
        MPI_Count max_addresses, MPI_Count max_counts, MPI_Count max_types, int integers[], \
        MPI_Aint addresses[], MPI_Count counts[], MPI_Datatype types[])

#define WEFT_MPI_PACKERS(c, Count, Bytes) \
    WEFT_MPI_AS(Pack##c, Pack, const void *data, Count count, MPI_Datatype type, void *packed, \
        Count size, Count *position, MPI_Comm comm) \
    WEFT_MPI_AS(Unpack##c, Unpack, const void *packed, Count size, Count *position, void *data, \
        Count count, MPI_Datatype type, MPI_Comm comm) \
    WEFT_MPI_AS(Pack_size##c, Pack_size, Count count, MPI_Datatype type, MPI_Comm comm, Count *size) \
    WEFT_MPI_AS(Pack_external##c, Pack_external, const char *format, const void *data, Count count, \
        MPI_Datatype type, void *packed, Bytes size, Bytes *position) \
    WEFT_MPI_AS(Unpack_external##c, Unpack_external, const char *format, const void *packed, \
        Bytes size, Bytes *position, void *data, Count count, MPI_Datatype type) \
    WEFT_MPI_AS(Pack_external_size##c, Pack_external_size, const char *format, Count count, \
        MPI_Datatype type, Bytes *size)
#define WEFT_MPI_PACKING WEFT_MPI_PACKERS(, int, MPI_Aint) WEFT_MPI_PACKERS(_c, MPI_Count, MPI_Count)

/* A send mode in its blocking, nonblocking and persistent forms. */
#define WEFT_MPI_SEND(Name, Iname, mode, c, Count) \
    WEFT_MPI_AS(Name##c, Send<Mode::mode>, const void *data, Count count, MPI_Datatype type, \
        int dest, int tag, MPI_Comm comm) \
    WEFT_MPI_AS(Iname##c, Isend<Mode::mode>, const void *data, Count count, MPI_Datatype type, \
        int dest, int tag, MPI_Comm comm, MPI_Request *request) \
    WEFT_MPI_AS(Name##_init##c, Send_init<Mode::mode>, const void *data, Count count, \
        MPI_Datatype type, int dest, int tag, MPI_Comm comm, MPI_Request *request)
#define WEFT_MPI_TRANSFERS(c, Count, Offset) \
    WEFT_MPI_SEND(Send, Isend, standard, c, Count) \
    WEFT_MPI_SEND(Rsend, Irsend, standard, c, Count) \
    WEFT_MPI_SEND(Ssend, Issend, synchronous, c, Count) \
    WEFT_MPI_SEND(Bsend, Ibsend, buffered, c, Count) \
    WEFT_MPI_AS(Recv##c, Recv, void *data, Count count, MPI_Datatype type, int source, int tag, \
        MPI_Comm comm, MPI_Status *status) \
    WEFT_MPI_AS(Irecv##c, Isend<Mode::receive>, \
        void *data, Count count, MPI_Datatype type, int source, int tag, \
        MPI_Comm comm, MPI_Request *request) \
    WEFT_MPI_AS(Recv_init##c, Send_init<Mode::receive>, \
        void *data, Count count, MPI_Datatype type, int source, \
        int tag, MPI_Comm comm, MPI_Request *request) \
    WEFT_MPI_AS(Mrecv##c, Mrecv, void *data, Count count, MPI_Datatype type, MPI_Message *message, \
        MPI_Status *status) \
    WEFT_MPI_AS(Imrecv##c, Imrecv, void *data, Count count, MPI_Datatype type, \
        MPI_Message *message, MPI_Request *request) \
    WEFT_MPI_AS(Sendrecv##c, Sendrecv, const void *send, Count send_count, MPI_Datatype send_type, \
        int dest, int send_tag, void *recv, Count recv_count, MPI_Datatype recv_type, int source, \
        int recv_tag, MPI_Comm comm, MPI_Status *status) \
    WEFT_MPI_AS(Isendrecv##c, Sendrecv, const void *send, Count send_count, \
        MPI_Datatype send_type, int dest, int send_tag, void *recv, Count recv_count, \
        MPI_Datatype recv_type, int source, int recv_tag, MPI_Comm comm, MPI_Request *request) \
    WEFT_MPI_AS(Sendrecv_replace##c, Sendrecv_replace, void *data, Count count, MPI_Datatype type, \
        int dest, int send_tag, int source, int recv_tag, MPI_Comm comm, MPI_Status *status) \
    WEFT_MPI_AS(Isendrecv_replace##c, Sendrecv_replace, void *data, Count count, \
        MPI_Datatype type, int dest, int send_tag, int source, int recv_tag, MPI_Comm comm, \
        MPI_Request *request)
#define WEFT_MPI_POINT_TO_POINT \
    WEFT_MPI_COUNTED(WEFT_MPI_TRANSFERS) \
    WEFT_MPI(Probe, int source, int tag, MPI_Comm comm, MPI_Status *status) \
    WEFT_MPI(Iprobe, int source, int tag, MPI_Comm comm, int *found, MPI_Status *status) \
    WEFT_MPI(Mprobe, int source, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status) \
    WEFT_MPI(Improbe, int source, int tag, MPI_Comm comm, int *found, MPI_Message *message, \
        MPI_Status *status)

#define WEFT_MPI_ATTACHMENTS(c, Count, Offset) \
    WEFT_MPI_AS(Buffer_attach##c, Buffer_attach, void *memory, Count size) \
    WEFT_MPI_AS(Buffer_detach##c, Buffer_detach, void *pointer, Count *size) \
    WEFT_MPI_AS(Comm_attach_buffer##c, Comm_attach_buffer, MPI_Comm comm, void *memory, Count size) \
    WEFT_MPI_AS(Comm_detach_buffer##c, Comm_detach_buffer, MPI_Comm comm, void *pointer, Count *size)
#define WEFT_MPI_SEND_BUFFERS \
    WEFT_MPI_COUNTED(WEFT_MPI_ATTACHMENTS) \
    WEFT_MPI(Buffer_iflush, MPI_Request *request) \
    WEFT_MPI(Comm_flush_buffer, MPI_Comm comm) \
    WEFT_MPI(Comm_iflush_buffer, MPI_Comm comm, MPI_Request *request)

#define WEFT_MPI_REQUESTS \
    WEFT_MPI(Start, MPI_Request *request) \
    WEFT_MPI(Startall, int count, MPI_Request requests[]) \
    WEFT_MPI(Cancel, MPI_Request *request) \
    WEFT_MPI(Request_free, MPI_Request *request) \
    WEFT_MPI(Grequest_start, MPI_Grequest_query_function *on_query, \
        MPI_Grequest_free_function *on_free, MPI_Grequest_cancel_function *on_cancel, void *state, \
        MPI_Request *request) \
    WEFT_MPI(Grequest_complete, MPI_Request request) \
    WEFT_MPI(Test_cancelled, const MPI_Status *status, int *flag) \
    WEFT_MPI(Status_set_cancelled, MPI_Status *status, int flag) \
    WEFT_MPI_AS(Status_get_source, get_field<&MPI_Status::MPI_SOURCE>, const MPI_Status *status, \
        int *source) \
    WEFT_MPI_AS(Status_get_tag, get_field<&MPI_Status::MPI_TAG>, const MPI_Status *status, int *tag) \
    WEFT_MPI_AS(Status_get_error, get_field<&MPI_Status::MPI_ERROR>, const MPI_Status *status, \
        int *code) \
    WEFT_MPI_AS(Status_set_source, set_field<&MPI_Status::MPI_SOURCE>, MPI_Status *status, \
        int source) \
    WEFT_MPI_AS(Status_set_tag, set_field<&MPI_Status::MPI_TAG>, MPI_Status *status, int tag) \
    WEFT_MPI_AS(Status_set_error, set_field<&MPI_Status::MPI_ERROR>, MPI_Status *status, int code)

#define WEFT_MPI_COMPLETION \
    WEFT_MPI(Wait, MPI_Request *request, MPI_Status *status) \
    WEFT_MPI(Waitany, int count, MPI_Request requests[], int *index, MPI_Status *status) \
    WEFT_MPI(Waitall, int count, MPI_Request requests[], MPI_Status *statuses) \
    WEFT_MPI(Waitsome, int count, MPI_Request requests[], int *done, int indices[], \
        MPI_Status *statuses) \
    WEFT_MPI(Test, MPI_Request *request, int *done, MPI_Status *status) \
    WEFT_MPI_AS(Testany, test_any, int count, MPI_Request requests[], int *index, int *done, \
        MPI_Status *status) \
    WEFT_MPI_AS(Testall, test_all, int count, MPI_Request requests[], int *done, \
        MPI_Status *statuses) \
    WEFT_MPI_AS(Testsome, test_some, int count, MPI_Request requests[], int *done, int indices[], \
        MPI_Status *statuses) \
    WEFT_MPI(Request_get_status, MPI_Request request, int *done, MPI_Status *status) \
    WEFT_MPI_AS(Request_get_status_any, test_any, int count, const MPI_Request requests[], \
        int *index, int *done, MPI_Status *status) \
    WEFT_MPI_AS(Request_get_status_all, test_all, int count, const MPI_Request requests[], \
        int *done, MPI_Status *statuses) \
    WEFT_MPI_AS(Request_get_status_some, test_some, int count, const MPI_Request requests[], \
        int *done, int indices[], MPI_Status *statuses)

#define WEFT_MPI_OPERATORS \
    WEFT_MPI(Op_create, MPI_User_function *function, int commutative, MPI_Op *op) \
    WEFT_MPI_AS(Op_create_c, Op_create, MPI_User_function_c *function, int commutative, MPI_Op *op) \
    WEFT_MPI(Op_commutative, MPI_Op op, int *commutative) \
    WEFT_MPI(Op_free, MPI_Op *op)

/* A collective in its blocking, nonblocking and persistent forms. */
#define WEFT_MPI_COLLECTIVE(Name, Iname, c, ...) \
    WEFT_MPI_AS(Name##c, Name, __VA_ARGS__) \
    WEFT_MPI_AS(Iname##c, Name, __VA_ARGS__, MPI_Request *request) \
    WEFT_MPI_AS(Name##_init##c, Name, __VA_ARGS__, MPI_Info info, MPI_Request *request)

/* A side of a collective: equal parts, parts of their own size, or of their own type too. */
#define WEFT_MPI_EQUAL(side, Count) void *side, Count side##_count, MPI_Datatype side##_type
#define WEFT_MPI_V(side, Count, Offset) \
    void *side, const Count side##_counts[], const Offset side##_offsets[], MPI_Datatype side##_type
#define WEFT_MPI_W(side, Count, Offset) \
    void *side, const Count side##_counts[], const Offset side##_offsets[], \
        const MPI_Datatype side##_types[]

#define WEFT_MPI_MOVEMENTS(c, Count, Offset) \
    WEFT_MPI_COLLECTIVE(Bcast, Ibcast, c, WEFT_MPI_EQUAL(data, Count), int root, MPI_Comm comm) \
    WEFT_MPI_COLLECTIVE(Gather, Igather, c, const WEFT_MPI_EQUAL(send, Count), WEFT_MPI_EQUAL(recv, \
        Count), int root, MPI_Comm comm) \
    WEFT_MPI_COLLECTIVE(Gatherv, Igatherv, c, const WEFT_MPI_EQUAL(send, Count), WEFT_MPI_V(recv, \
        Count, Offset), int root, MPI_Comm comm) \
    WEFT_MPI_COLLECTIVE(Scatter, Iscatter, c, const WEFT_MPI_EQUAL(send, Count), \
        WEFT_MPI_EQUAL(recv, Count), int root, MPI_Comm comm) \
    WEFT_MPI_COLLECTIVE(Scatterv, Iscatterv, c, const WEFT_MPI_V(send, Count, Offset), \
        WEFT_MPI_EQUAL(recv, Count), int root, MPI_Comm comm) \
    WEFT_MPI_COLLECTIVE(Allgather, Iallgather, c, const WEFT_MPI_EQUAL(send, Count), \
        WEFT_MPI_EQUAL(recv, Count), MPI_Comm comm) \
    WEFT_MPI_COLLECTIVE(Allgatherv, Iallgatherv, c, const WEFT_MPI_EQUAL(send, Count), \
        WEFT_MPI_V(recv, Count, Offset), MPI_Comm comm) \
    WEFT_MPI_COLLECTIVE(Alltoall, Ialltoall, c, const WEFT_MPI_EQUAL(send, Count), \
        WEFT_MPI_EQUAL(recv, Count), MPI_Comm comm) \
    WEFT_MPI_COLLECTIVE(Alltoallv, Ialltoallv, c, const WEFT_MPI_V(send, Count, Offset), \
        WEFT_MPI_V(recv, Count, Offset), MPI_Comm comm) \
    WEFT_MPI_COLLECTIVE(Alltoallw, Ialltoallw, c, const WEFT_MPI_W(send, Count, Offset), \
        WEFT_MPI_W(recv, Count, Offset), MPI_Comm comm)
#define WEFT_MPI_COLLECTIVES \
    WEFT_MPI_COLLECTIVE(Barrier, Ibarrier, , MPI_Comm comm) \
    WEFT_MPI_COUNTED(WEFT_MPI_MOVEMENTS)

#define WEFT_MPI_REDUCTIONS(c, Count, Offset) \
    WEFT_MPI_AS(Reduce_local##c, Reduce_local, const void *in, void *inout, Count count, \
        MPI_Datatype type, MPI_Op op) \
    WEFT_MPI_COLLECTIVE(Reduce, Ireduce, c, const void *send, void *recv, Count count, \
        MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm) \
    WEFT_MPI_COLLECTIVE(Allreduce, Iallreduce, c, const void *send, void *recv, Count count, \
        MPI_Datatype type, MPI_Op op, MPI_Comm comm) \
    WEFT_MPI_COLLECTIVE(Scan, Iscan, c, const void *send, void *recv, Count count, \
        MPI_Datatype type, MPI_Op op, MPI_Comm comm) \
    WEFT_MPI_COLLECTIVE(Exscan, Iexscan, c, const void *send, void *recv, Count count, \
        MPI_Datatype type, MPI_Op op, MPI_Comm comm) \
    WEFT_MPI_COLLECTIVE(Reduce_scatter, Ireduce_scatter, c, const void *send, void *recv, \
        const Count counts[], MPI_Datatype type, MPI_Op op, MPI_Comm comm) \
    WEFT_MPI_COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block, c, const void *send, \
        void *recv, Count count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)

#define WEFT_MPI_NEIGHBORHOODS(c, Count, Offset) \
    WEFT_MPI_COLLECTIVE(Neighbor_allgather, Ineighbor_allgather, c, const WEFT_MPI_EQUAL(send, \
        Count), WEFT_MPI_EQUAL(recv, Count), MPI_Comm comm) \
    WEFT_MPI_COLLECTIVE(Neighbor_allgatherv, Ineighbor_allgatherv, c, const WEFT_MPI_EQUAL(send, \
        Count), WEFT_MPI_V(recv, Count, Offset), MPI_Comm comm) \
    WEFT_MPI_COLLECTIVE(Neighbor_alltoall, Ineighbor_alltoall, c, const WEFT_MPI_EQUAL(send, \
        Count), WEFT_MPI_EQUAL(recv, Count), MPI_Comm comm) \
    WEFT_MPI_COLLECTIVE(Neighbor_alltoallv, Ineighbor_alltoallv, c, const WEFT_MPI_V(send, Count, \
        Offset), WEFT_MPI_V(recv, Count, Offset), MPI_Comm comm) \
    WEFT_MPI_COLLECTIVE(Neighbor_alltoallw, Ineighbor_alltoallw, c, const WEFT_MPI_W(send, Count, \
        MPI_Aint), WEFT_MPI_W(recv, Count, MPI_Aint), MPI_Comm comm)

/* The parentheses keep out macros of these names, which MPICH's header has. */
#define WEFT_MPI_CONVERT(result, name, \
        parameter) result (MPI_##name)(parameter); result (PMPI_##name)(parameter);
#define WEFT_MPI_HANDLE(Kind, Handle) \
    WEFT_MPI_CONVERT(int, Kind##_toint, Handle) WEFT_MPI_CONVERT(Handle, Kind##_fromint, int) \
    WEFT_MPI_CONVERT(MPI_Fint, Kind##_c2f, Handle) WEFT_MPI_CONVERT(Handle, Kind##_f2c, MPI_Fint)
#define WEFT_MPI_HANDLES \
    WEFT_MPI_HANDLE(Comm, MPI_Comm) WEFT_MPI_HANDLE(Errhandler, MPI_Errhandler) \
    WEFT_MPI_HANDLE(File, MPI_File) WEFT_MPI_HANDLE(Group, MPI_Group) WEFT_MPI_HANDLE(Info, MPI_Info) \
    WEFT_MPI_HANDLE(Message, MPI_Message) WEFT_MPI_HANDLE(Op, MPI_Op) \
    WEFT_MPI_HANDLE(Request, MPI_Request) WEFT_MPI_HANDLE(Session, MPI_Session) \
    WEFT_MPI_HANDLE(Type, MPI_Datatype) WEFT_MPI_HANDLE(Win, MPI_Win) \
    WEFT_MPI_AS(Status_c2f, copy_status, const MPI_Status *status, MPI_Fint *integers) \
    WEFT_MPI_AS(Status_f2c, copy_status, const MPI_Fint *integers, MPI_Status *status)

WEFT_MPI_ENVIRONMENT WEFT_MPI_ERRORS WEFT_MPI_INFO WEFT_MPI_ATTRIBUTES WEFT_MPI_HANDLES
WEFT_MPI_GROUPS WEFT_MPI_COMMUNICATORS WEFT_MPI_TOPOLOGIES WEFT_MPI_DYNAMIC
WEFT_MPI_PREDEFINED_TYPES WEFT_MPI_DERIVED_TYPES WEFT_MPI_TYPES WEFT_MPI_PACKING
WEFT_MPI_POINT_TO_POINT WEFT_MPI_SEND_BUFFERS WEFT_MPI_REQUESTS WEFT_MPI_COMPLETION
WEFT_MPI_OPERATORS WEFT_MPI_COLLECTIVES
WEFT_MPI_COUNTED(WEFT_MPI_REDUCTIONS) WEFT_MPI_COUNTED(WEFT_MPI_NEIGHBORHOODS)

WEFT_MPI_DECLARE(int, Finalize, void)
WEFT_MPI_DECLARE(int, Buffer_flush, void)
WEFT_MPI_DECLARE(int, Pcontrol, int level, ...)
WEFT_MPI_DECLARE(double, Wtime, void)
WEFT_MPI_DECLARE(double, Wtick, void)
WEFT_MPI_DECLARE(MPI_Aint, Aint_add, MPI_Aint address, MPI_Aint offset)
WEFT_MPI_DECLARE(MPI_Aint, Aint_diff, MPI_Aint a, MPI_Aint b)
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */

#endif
