/* The callbacks and functions of MPI, which no ABI changes. Programs include mpi.h. */

typedef void MPI_User_function(void* invec, void* inoutvec, int* len, MPI_Datatype* datatype);
typedef void MPI_User_function_c(void* invec, void* inoutvec, MPI_Count* len, MPI_Datatype* datatype);
typedef int MPI_Grequest_query_function(void* extra_state, MPI_Status* status);
typedef int MPI_Grequest_free_function(void* extra_state);
typedef int MPI_Grequest_cancel_function(void* extra_state, int complete);
typedef int MPI_Copy_function(MPI_Comm comm, int keyval, void* extra_state, void* value_in, void* value_out,
                              int* flag);
typedef int MPI_Delete_function(MPI_Comm comm, int keyval, void* value, void* extra_state);
typedef int MPI_Comm_copy_attr_function(MPI_Comm comm, int keyval, void* extra_state, void* value_in,
                                        void* value_out, int* flag);
typedef int MPI_Comm_delete_attr_function(MPI_Comm comm, int keyval, void* value, void* extra_state);
typedef int MPI_Type_copy_attr_function(MPI_Datatype datatype, int keyval, void* extra_state, void* value_in,
                                        void* value_out, int* flag);
typedef int MPI_Type_delete_attr_function(MPI_Datatype datatype, int keyval, void* value, void* extra_state);
typedef int MPI_Win_copy_attr_function(MPI_Win win, int keyval, void* extra_state, void* value_in,
                                       void* value_out, int* flag);
typedef int MPI_Win_delete_attr_function(MPI_Win win, int keyval, void* value, void* extra_state);
typedef int MPI_Datarep_extent_function(MPI_Datatype datatype, MPI_Aint* extent, void* extra_state);
typedef int MPI_Datarep_conversion_function(void* userbuf, MPI_Datatype datatype, int count, void* filebuf,
                                            MPI_Offset position, void* extra_state);
typedef int MPI_Datarep_conversion_function_c(void* userbuf, MPI_Datatype datatype, MPI_Count count,
                                              void* filebuf, MPI_Offset position, void* extra_state);
typedef void MPI_Comm_errhandler_function(MPI_Comm* comm, int* error_code, ...);
typedef void MPI_File_errhandler_function(MPI_File* file, int* error_code, ...);
typedef void MPI_Win_errhandler_function(MPI_Win* win, int* error_code, ...);
typedef void MPI_Session_errhandler_function(MPI_Session* session, int* error_code, ...);
typedef void MPI_T_event_cb_function(MPI_T_event_instance event_instance,
                                     MPI_T_event_registration event_registration, MPI_T_cb_safety cb_safety,
                                     void* user_data);
typedef void MPI_T_event_free_cb_function(MPI_T_event_registration event_registration,
                                          MPI_T_cb_safety cb_safety, void* user_data);
typedef void MPI_T_event_dropped_cb_function(MPI_Count count, MPI_T_event_registration event_registration,
                                             int source_index, MPI_T_cb_safety cb_safety, void* user_data);
typedef MPI_Comm_errhandler_function MPI_Comm_errhandler_fn;
typedef MPI_File_errhandler_function MPI_File_errhandler_fn;
typedef MPI_Win_errhandler_function MPI_Win_errhandler_fn;
typedef MPI_Session_errhandler_function MPI_Session_errhandler_fn;
typedef MPI_Comm_errhandler_function MPI_Handler_function;

/* Every function also has a profiling name. */
#define WEFT_MPI_DECLARE(type, name, ...) type MPI_##name(__VA_ARGS__), PMPI_##name(__VA_ARGS__);
#define WEFT_MPI_FUNCTION(name, ...) WEFT_MPI_DECLARE(int, name, __VA_ARGS__)
#define WEFT_MPI_HANDLE(type, name)                   \
  WEFT_MPI_FUNCTION(name##_toint, type handle)        \
  WEFT_MPI_DECLARE(type, name##_fromint, int number)  \
  WEFT_MPI_DECLARE(MPI_Fint, name##_c2f, type handle) \
  WEFT_MPI_DECLARE(type, name##_f2c, MPI_Fint number)
#define WEFT_MPI_COLLECTIVE(name, nonblocking_name, ...)              \
  WEFT_MPI_SIZED(name, __VA_ARGS__)                                   \
  WEFT_MPI_SIZED(nonblocking_name, __VA_ARGS__, MPI_Request* request) \
  WEFT_MPI_SIZED(name##_init, __VA_ARGS__, MPI_Info info, MPI_Request* request)

/* The environment */
WEFT_MPI_FUNCTION(Abi_get_fortran_booleans, int logical_size, void* logical_true, void* logical_false,
                  int* is_set)
WEFT_MPI_FUNCTION(Abi_get_fortran_info, MPI_Info* info)
WEFT_MPI_FUNCTION(Abi_get_info, MPI_Info* info)
WEFT_MPI_FUNCTION(Abi_get_version, int* abi_major, int* abi_minor)
WEFT_MPI_FUNCTION(Abi_set_fortran_booleans, int logical_size, void* logical_true, void* logical_false)
WEFT_MPI_FUNCTION(Abi_set_fortran_info, MPI_Info info)
WEFT_MPI_FUNCTION(Abort, MPI_Comm comm, int errorcode)
WEFT_MPI_FUNCTION(Alloc_mem, MPI_Aint size, MPI_Info info, void* baseptr)
WEFT_MPI_FUNCTION(Finalize, void)
WEFT_MPI_FUNCTION(Finalized, int* flag)
WEFT_MPI_FUNCTION(Free_mem, void* base)
WEFT_MPI_FUNCTION(Get_hw_resource_info, MPI_Info* hw_info)
WEFT_MPI_FUNCTION(Get_library_version, char* version, int* resultlen)
WEFT_MPI_FUNCTION(Get_processor_name, char* name, int* resultlen)
WEFT_MPI_FUNCTION(Get_version, int* version, int* subversion)
WEFT_MPI_FUNCTION(Init, int* argc, char*** argv)
WEFT_MPI_FUNCTION(Init_thread, int* argc, char*** argv, int required, int* provided)
WEFT_MPI_FUNCTION(Initialized, int* flag)
WEFT_MPI_FUNCTION(Is_thread_main, int* flag)
WEFT_MPI_FUNCTION(Pcontrol, int level, ...)
WEFT_MPI_FUNCTION(Query_thread, int* provided)
WEFT_MPI_DECLARE(double, Wtick, void)
WEFT_MPI_DECLARE(double, Wtime, void)

/* Errors */
WEFT_MPI_FUNCTION(Add_error_class, int* errorclass)
WEFT_MPI_FUNCTION(Add_error_code, int errorclass, int* errorcode)
WEFT_MPI_FUNCTION(Add_error_string, int errorcode, const char* string)
WEFT_MPI_FUNCTION(Comm_call_errhandler, MPI_Comm comm, int errorcode)
WEFT_MPI_FUNCTION(Comm_create_errhandler, MPI_Comm_errhandler_function* comm_errhandler_fn,
                  MPI_Errhandler* errhandler)
WEFT_MPI_FUNCTION(Comm_get_errhandler, MPI_Comm comm, MPI_Errhandler* errhandler)
WEFT_MPI_FUNCTION(Comm_set_errhandler, MPI_Comm comm, MPI_Errhandler errhandler)
WEFT_MPI_FUNCTION(Errhandler_free, MPI_Errhandler* errhandler)
WEFT_MPI_FUNCTION(Error_class, int errorcode, int* errorclass)
WEFT_MPI_FUNCTION(Error_string, int errorcode, char* string, int* resultlen)
WEFT_MPI_FUNCTION(Remove_error_class, int errorclass)
WEFT_MPI_FUNCTION(Remove_error_code, int errorcode)
WEFT_MPI_FUNCTION(Remove_error_string, int errorcode)
WEFT_MPI_FUNCTION(Win_call_errhandler, MPI_Win win, int errorcode)
WEFT_MPI_FUNCTION(Win_create_errhandler, MPI_Win_errhandler_function* win_errhandler_fn,
                  MPI_Errhandler* errhandler)
WEFT_MPI_FUNCTION(Win_get_errhandler, MPI_Win win, MPI_Errhandler* errhandler)
WEFT_MPI_FUNCTION(Win_set_errhandler, MPI_Win win, MPI_Errhandler errhandler)

/* Requests, probes and statuses */
WEFT_MPI_FUNCTION(Buffer_flush, void)
WEFT_MPI_FUNCTION(Buffer_iflush, MPI_Request* request)
WEFT_MPI_FUNCTION(Cancel, MPI_Request* request)
WEFT_MPI_FUNCTION(Comm_flush_buffer, MPI_Comm comm)
WEFT_MPI_FUNCTION(Comm_iflush_buffer, MPI_Comm comm, MPI_Request* request)
WEFT_MPI_FUNCTION(Grequest_complete, MPI_Request request)
WEFT_MPI_FUNCTION(Grequest_start, MPI_Grequest_query_function* query_fn, MPI_Grequest_free_function* free_fn,
                  MPI_Grequest_cancel_function* cancel_fn, void* extra_state, MPI_Request* request)
WEFT_MPI_FUNCTION(Improbe, int source, int tag, MPI_Comm comm, int* flag, MPI_Message* message,
                  MPI_Status* status)
WEFT_MPI_FUNCTION(Iprobe, int source, int tag, MPI_Comm comm, int* flag, MPI_Status* status)
WEFT_MPI_FUNCTION(Mprobe, int source, int tag, MPI_Comm comm, MPI_Message* message, MPI_Status* status)
WEFT_MPI_FUNCTION(Probe, int source, int tag, MPI_Comm comm, MPI_Status* status)
WEFT_MPI_FUNCTION(Request_free, MPI_Request* request)
WEFT_MPI_FUNCTION(Request_get_status, MPI_Request request, int* flag, MPI_Status* status)
WEFT_MPI_FUNCTION(Request_get_status_all, int count, const MPI_Request requests[], int* flag,
                  MPI_Status* statuses)
WEFT_MPI_FUNCTION(Request_get_status_any, int count, const MPI_Request requests[], int* indx, int* flag,
                  MPI_Status* status)
WEFT_MPI_FUNCTION(Request_get_status_some, int incount, const MPI_Request requests[], int* outcount,
                  int indices[], MPI_Status* statuses)
WEFT_MPI_FUNCTION(Start, MPI_Request* request)
WEFT_MPI_FUNCTION(Startall, int count, MPI_Request requests[])
WEFT_MPI_FUNCTION(Status_get_error, const MPI_Status* status, int* error)
WEFT_MPI_FUNCTION(Status_get_source, const MPI_Status* status, int* source)
WEFT_MPI_FUNCTION(Status_get_tag, const MPI_Status* status, int* tag)
WEFT_MPI_FUNCTION(Status_set_cancelled, MPI_Status* status, int flag)
WEFT_MPI_FUNCTION(Status_set_error, MPI_Status* status, int error)
WEFT_MPI_FUNCTION(Status_set_source, MPI_Status* status, int source)
WEFT_MPI_FUNCTION(Status_set_tag, MPI_Status* status, int tag)
WEFT_MPI_FUNCTION(Test, MPI_Request* request, int* flag, MPI_Status* status)
WEFT_MPI_FUNCTION(Test_cancelled, const MPI_Status* status, int* flag)
WEFT_MPI_FUNCTION(Testall, int count, MPI_Request requests[], int* flag, MPI_Status* statuses)
WEFT_MPI_FUNCTION(Testany, int count, MPI_Request requests[], int* indx, int* flag, MPI_Status* status)
WEFT_MPI_FUNCTION(Testsome, int incount, MPI_Request requests[], int* outcount, int indices[],
                  MPI_Status* statuses)
WEFT_MPI_FUNCTION(Wait, MPI_Request* request, MPI_Status* status)
WEFT_MPI_FUNCTION(Waitall, int count, MPI_Request requests[], MPI_Status* statuses)
WEFT_MPI_FUNCTION(Waitany, int count, MPI_Request requests[], int* indx, MPI_Status* status)
WEFT_MPI_FUNCTION(Waitsome, int incount, MPI_Request requests[], int* outcount, int indices[],
                  MPI_Status* statuses)

/* Datatypes */
WEFT_MPI_FUNCTION(Get_address, const void* location, MPI_Aint* address)
WEFT_MPI_FUNCTION(Get_elements_x, const MPI_Status* status, MPI_Datatype datatype, MPI_Count* count)
WEFT_MPI_FUNCTION(Status_set_elements_x, MPI_Status* status, MPI_Datatype datatype, MPI_Count count)
WEFT_MPI_FUNCTION(Type_commit, MPI_Datatype* datatype)
WEFT_MPI_FUNCTION(Type_create_f90_complex, int p, int r, MPI_Datatype* newtype)
WEFT_MPI_FUNCTION(Type_create_f90_integer, int r, MPI_Datatype* newtype)
WEFT_MPI_FUNCTION(Type_create_f90_real, int p, int r, MPI_Datatype* newtype)
WEFT_MPI_FUNCTION(Type_create_keyval, MPI_Type_copy_attr_function* type_copy_attr_fn,
                  MPI_Type_delete_attr_function* type_delete_attr_fn, int* type_keyval, void* extra_state)
WEFT_MPI_FUNCTION(Type_delete_attr, MPI_Datatype datatype, int type_keyval)
WEFT_MPI_FUNCTION(Type_dup, MPI_Datatype oldtype, MPI_Datatype* newtype)
WEFT_MPI_FUNCTION(Type_free, MPI_Datatype* datatype)
WEFT_MPI_FUNCTION(Type_free_keyval, int* type_keyval)
WEFT_MPI_FUNCTION(Type_get_attr, MPI_Datatype datatype, int type_keyval, void* attribute_val, int* flag)
WEFT_MPI_FUNCTION(Type_get_contents, MPI_Datatype datatype, int max_integers, int max_addresses,
                  int max_datatypes, int integers[], MPI_Aint addresses[], MPI_Datatype datatypes[])
WEFT_MPI_FUNCTION(Type_get_contents_c, MPI_Datatype datatype, MPI_Count max_integers, MPI_Count max_addresses,
                  MPI_Count max_large_counts, MPI_Count max_datatypes, int integers[], MPI_Aint addresses[],
                  MPI_Count large_counts[], MPI_Datatype datatypes[])
WEFT_MPI_FUNCTION(Type_get_envelope, MPI_Datatype datatype, int* num_integers, int* num_addresses,
                  int* num_datatypes, int* combiner)
WEFT_MPI_FUNCTION(Type_get_envelope_c, MPI_Datatype datatype, MPI_Count* num_integers,
                  MPI_Count* num_addresses, MPI_Count* num_large_counts, MPI_Count* num_datatypes,
                  int* combiner)
WEFT_MPI_FUNCTION(Type_get_extent_x, MPI_Datatype datatype, MPI_Count* lb, MPI_Count* extent)
WEFT_MPI_FUNCTION(Type_get_name, MPI_Datatype datatype, char* type_name, int* resultlen)
WEFT_MPI_FUNCTION(Type_get_true_extent_x, MPI_Datatype datatype, MPI_Count* true_lb, MPI_Count* true_extent)
WEFT_MPI_FUNCTION(Type_get_value_index, MPI_Datatype value_type, MPI_Datatype index_type,
                  MPI_Datatype* pair_type)
WEFT_MPI_FUNCTION(Type_match_size, int typeclass, int size, MPI_Datatype* datatype)
WEFT_MPI_FUNCTION(Type_set_attr, MPI_Datatype datatype, int type_keyval, void* attribute_val)
WEFT_MPI_FUNCTION(Type_set_name, MPI_Datatype datatype, const char* type_name)
WEFT_MPI_FUNCTION(Type_size_x, MPI_Datatype datatype, MPI_Count* size)
WEFT_MPI_DECLARE(MPI_Aint, Aint_add, MPI_Aint base, MPI_Aint disp)
WEFT_MPI_DECLARE(MPI_Aint, Aint_diff, MPI_Aint addr1, MPI_Aint addr2)

/* Groups */
WEFT_MPI_FUNCTION(Group_compare, MPI_Group group1, MPI_Group group2, int* result)
WEFT_MPI_FUNCTION(Group_difference, MPI_Group group1, MPI_Group group2, MPI_Group* newgroup)
WEFT_MPI_FUNCTION(Group_excl, MPI_Group group, int n, const int ranks[], MPI_Group* newgroup)
WEFT_MPI_FUNCTION(Group_free, MPI_Group* group)
WEFT_MPI_FUNCTION(Group_incl, MPI_Group group, int n, const int ranks[], MPI_Group* newgroup)
WEFT_MPI_FUNCTION(Group_intersection, MPI_Group group1, MPI_Group group2, MPI_Group* newgroup)
WEFT_MPI_FUNCTION(Group_range_excl, MPI_Group group, int n, int ranges[][3], MPI_Group* newgroup)
WEFT_MPI_FUNCTION(Group_range_incl, MPI_Group group, int n, int ranges[][3], MPI_Group* newgroup)
WEFT_MPI_FUNCTION(Group_rank, MPI_Group group, int* rank)
WEFT_MPI_FUNCTION(Group_size, MPI_Group group, int* size)
WEFT_MPI_FUNCTION(Group_translate_ranks, MPI_Group group1, int n, const int ranks1[], MPI_Group group2,
                  int ranks2[])
WEFT_MPI_FUNCTION(Group_union, MPI_Group group1, MPI_Group group2, MPI_Group* newgroup)

/* Communicators */
WEFT_MPI_FUNCTION(Attr_delete, MPI_Comm comm, int keyval)
WEFT_MPI_FUNCTION(Attr_get, MPI_Comm comm, int keyval, void* attribute_val, int* flag)
WEFT_MPI_FUNCTION(Attr_put, MPI_Comm comm, int keyval, void* attribute_val)
WEFT_MPI_FUNCTION(Comm_compare, MPI_Comm comm1, MPI_Comm comm2, int* result)
WEFT_MPI_FUNCTION(Comm_create, MPI_Comm comm, MPI_Group group, MPI_Comm* newcomm)
WEFT_MPI_FUNCTION(Comm_create_from_group, MPI_Group group, const char* stringtag, MPI_Info info,
                  MPI_Errhandler errhandler, MPI_Comm* newcomm)
WEFT_MPI_FUNCTION(Comm_create_group, MPI_Comm comm, MPI_Group group, int tag, MPI_Comm* newcomm)
WEFT_MPI_FUNCTION(Comm_create_keyval, MPI_Comm_copy_attr_function* comm_copy_attr_fn,
                  MPI_Comm_delete_attr_function* comm_delete_attr_fn, int* comm_keyval, void* extra_state)
WEFT_MPI_FUNCTION(Comm_delete_attr, MPI_Comm comm, int comm_keyval)
WEFT_MPI_FUNCTION(Comm_disconnect, MPI_Comm* comm)
WEFT_MPI_FUNCTION(Comm_dup, MPI_Comm comm, MPI_Comm* newcomm)
WEFT_MPI_FUNCTION(Comm_dup_with_info, MPI_Comm comm, MPI_Info info, MPI_Comm* newcomm)
WEFT_MPI_FUNCTION(Comm_free, MPI_Comm* comm)
WEFT_MPI_FUNCTION(Comm_free_keyval, int* comm_keyval)
WEFT_MPI_FUNCTION(Comm_get_attr, MPI_Comm comm, int comm_keyval, void* attribute_val, int* flag)
WEFT_MPI_FUNCTION(Comm_get_info, MPI_Comm comm, MPI_Info* info_used)
WEFT_MPI_FUNCTION(Comm_get_name, MPI_Comm comm, char* comm_name, int* resultlen)
WEFT_MPI_FUNCTION(Comm_get_parent, MPI_Comm* parent)
WEFT_MPI_FUNCTION(Comm_group, MPI_Comm comm, MPI_Group* group)
WEFT_MPI_FUNCTION(Comm_idup, MPI_Comm comm, MPI_Comm* newcomm, MPI_Request* request)
WEFT_MPI_FUNCTION(Comm_idup_with_info, MPI_Comm comm, MPI_Info info, MPI_Comm* newcomm, MPI_Request* request)
WEFT_MPI_FUNCTION(Comm_rank, MPI_Comm comm, int* rank)
WEFT_MPI_FUNCTION(Comm_remote_group, MPI_Comm comm, MPI_Group* group)
WEFT_MPI_FUNCTION(Comm_remote_size, MPI_Comm comm, int* size)
WEFT_MPI_FUNCTION(Comm_set_attr, MPI_Comm comm, int comm_keyval, void* attribute_val)
WEFT_MPI_FUNCTION(Comm_set_info, MPI_Comm comm, MPI_Info info)
WEFT_MPI_FUNCTION(Comm_set_name, MPI_Comm comm, const char* comm_name)
WEFT_MPI_FUNCTION(Comm_size, MPI_Comm comm, int* size)
WEFT_MPI_FUNCTION(Comm_split, MPI_Comm comm, int color, int key, MPI_Comm* newcomm)
WEFT_MPI_FUNCTION(Comm_split_type, MPI_Comm comm, int split_type, int key, MPI_Info info, MPI_Comm* newcomm)
WEFT_MPI_FUNCTION(Comm_test_inter, MPI_Comm comm, int* flag)
WEFT_MPI_FUNCTION(Intercomm_create, MPI_Comm local_comm, int local_leader, MPI_Comm peer_comm,
                  int remote_leader, int tag, MPI_Comm* newintercomm)
WEFT_MPI_FUNCTION(Intercomm_create_from_groups, MPI_Group local_group, int local_leader,
                  MPI_Group remote_group, int remote_leader, const char* stringtag, MPI_Info info,
                  MPI_Errhandler errhandler, MPI_Comm* newintercomm)
WEFT_MPI_FUNCTION(Intercomm_merge, MPI_Comm intercomm, int high, MPI_Comm* newintracomm)
WEFT_MPI_FUNCTION(Keyval_create, MPI_Copy_function* copy_fn, MPI_Delete_function* delete_fn, int* keyval,
                  void* extra_state)
WEFT_MPI_FUNCTION(Keyval_free, int* keyval)

/* Topologies. Weights are not declared as arrays, since GCC would then warn of MPI_UNWEIGHTED. */
WEFT_MPI_FUNCTION(Cart_coords, MPI_Comm comm, int rank, int maxdims, int coords[])
WEFT_MPI_FUNCTION(Cart_create, MPI_Comm comm_old, int ndims, const int dims[], const int periods[],
                  int reorder, MPI_Comm* comm_cart)
WEFT_MPI_FUNCTION(Cart_get, MPI_Comm comm, int maxdims, int dims[], int periods[], int coords[])
WEFT_MPI_FUNCTION(Cart_map, MPI_Comm comm, int ndims, const int dims[], const int periods[], int* newrank)
WEFT_MPI_FUNCTION(Cart_rank, MPI_Comm comm, const int coords[], int* rank)
WEFT_MPI_FUNCTION(Cart_shift, MPI_Comm comm, int direction, int disp, int* rank_source, int* rank_dest)
WEFT_MPI_FUNCTION(Cart_sub, MPI_Comm comm, const int remain_dims[], MPI_Comm* newcomm)
WEFT_MPI_FUNCTION(Cartdim_get, MPI_Comm comm, int* ndims)
WEFT_MPI_FUNCTION(Dims_create, int nnodes, int ndims, int dims[])
WEFT_MPI_FUNCTION(Dist_graph_create, MPI_Comm comm_old, int n, const int sources[], const int degrees[],
                  const int destinations[], const int* weights, MPI_Info info, int reorder,
                  MPI_Comm* comm_dist_graph)
WEFT_MPI_FUNCTION(Dist_graph_create_adjacent, MPI_Comm comm_old, int indegree, const int sources[],
                  const int* sourceweights, int outdegree, const int destinations[], const int* destweights,
                  MPI_Info info, int reorder, MPI_Comm* comm_dist_graph)
WEFT_MPI_FUNCTION(Dist_graph_neighbors, MPI_Comm comm, int maxindegree, int sources[], int* sourceweights,
                  int maxoutdegree, int destinations[], int* destweights)
WEFT_MPI_FUNCTION(Dist_graph_neighbors_count, MPI_Comm comm, int* indegree, int* outdegree, int* weighted)
WEFT_MPI_FUNCTION(Graph_create, MPI_Comm comm_old, int nnodes, const int indx[], const int edges[],
                  int reorder, MPI_Comm* comm_graph)
WEFT_MPI_FUNCTION(Graph_get, MPI_Comm comm, int maxindex, int maxedges, int indx[], int edges[])
WEFT_MPI_FUNCTION(Graph_map, MPI_Comm comm, int nnodes, const int indx[], const int edges[], int* newrank)
WEFT_MPI_FUNCTION(Graph_neighbors, MPI_Comm comm, int rank, int maxneighbors, int neighbors[])
WEFT_MPI_FUNCTION(Graph_neighbors_count, MPI_Comm comm, int rank, int* nneighbors)
WEFT_MPI_FUNCTION(Graphdims_get, MPI_Comm comm, int* nnodes, int* nedges)
WEFT_MPI_FUNCTION(Topo_test, MPI_Comm comm, int* status)

/* Info */
WEFT_MPI_FUNCTION(Info_create, MPI_Info* info)
WEFT_MPI_FUNCTION(Info_create_env, int argc, char* argv[], MPI_Info* info)
WEFT_MPI_FUNCTION(Info_delete, MPI_Info info, const char* key)
WEFT_MPI_FUNCTION(Info_dup, MPI_Info info, MPI_Info* newinfo)
WEFT_MPI_FUNCTION(Info_free, MPI_Info* info)
WEFT_MPI_FUNCTION(Info_get, MPI_Info info, const char* key, int valuelen, char* value, int* flag)
WEFT_MPI_FUNCTION(Info_get_nkeys, MPI_Info info, int* nkeys)
WEFT_MPI_FUNCTION(Info_get_nthkey, MPI_Info info, int n, char* key)
WEFT_MPI_FUNCTION(Info_get_string, MPI_Info info, const char* key, int* buflen, char* value, int* flag)
WEFT_MPI_FUNCTION(Info_get_valuelen, MPI_Info info, const char* key, int* valuelen, int* flag)
WEFT_MPI_FUNCTION(Info_set, MPI_Info info, const char* key, const char* value)

/* Collectives */
WEFT_MPI_FUNCTION(Barrier, MPI_Comm comm)
WEFT_MPI_FUNCTION(Barrier_init, MPI_Comm comm, MPI_Info info, MPI_Request* request)
WEFT_MPI_FUNCTION(Ibarrier, MPI_Comm comm, MPI_Request* request)
WEFT_MPI_FUNCTION(Op_commutative, MPI_Op op, int* commute)
WEFT_MPI_FUNCTION(Op_create, MPI_User_function* user_fn, int commute, MPI_Op* op)
WEFT_MPI_FUNCTION(Op_create_c, MPI_User_function_c* user_fn, int commute, MPI_Op* op)
WEFT_MPI_FUNCTION(Op_free, MPI_Op* op)

/* Windows */
WEFT_MPI_FUNCTION(Compare_and_swap, const void* origin_addr, const void* compare_addr, void* result_addr,
                  MPI_Datatype datatype, int target_rank, MPI_Aint target_disp, MPI_Win win)
WEFT_MPI_FUNCTION(Fetch_and_op, const void* origin_addr, void* result_addr, MPI_Datatype datatype,
                  int target_rank, MPI_Aint target_disp, MPI_Op op, MPI_Win win)
WEFT_MPI_FUNCTION(Win_attach, MPI_Win win, void* base, MPI_Aint size)
WEFT_MPI_FUNCTION(Win_complete, MPI_Win win)
WEFT_MPI_FUNCTION(Win_create_dynamic, MPI_Info info, MPI_Comm comm, MPI_Win* win)
WEFT_MPI_FUNCTION(Win_create_keyval, MPI_Win_copy_attr_function* win_copy_attr_fn,
                  MPI_Win_delete_attr_function* win_delete_attr_fn, int* win_keyval, void* extra_state)
WEFT_MPI_FUNCTION(Win_delete_attr, MPI_Win win, int win_keyval)
WEFT_MPI_FUNCTION(Win_detach, MPI_Win win, const void* base)
WEFT_MPI_FUNCTION(Win_fence, int assert, MPI_Win win)
WEFT_MPI_FUNCTION(Win_flush, int rank, MPI_Win win)
WEFT_MPI_FUNCTION(Win_flush_all, MPI_Win win)
WEFT_MPI_FUNCTION(Win_flush_local, int rank, MPI_Win win)
WEFT_MPI_FUNCTION(Win_flush_local_all, MPI_Win win)
WEFT_MPI_FUNCTION(Win_free, MPI_Win* win)
WEFT_MPI_FUNCTION(Win_free_keyval, int* win_keyval)
WEFT_MPI_FUNCTION(Win_get_attr, MPI_Win win, int win_keyval, void* attribute_val, int* flag)
WEFT_MPI_FUNCTION(Win_get_group, MPI_Win win, MPI_Group* group)
WEFT_MPI_FUNCTION(Win_get_info, MPI_Win win, MPI_Info* info_used)
WEFT_MPI_FUNCTION(Win_get_name, MPI_Win win, char* win_name, int* resultlen)
WEFT_MPI_FUNCTION(Win_lock, int lock_type, int rank, int assert, MPI_Win win)
WEFT_MPI_FUNCTION(Win_lock_all, int assert, MPI_Win win)
WEFT_MPI_FUNCTION(Win_post, MPI_Group group, int assert, MPI_Win win)
WEFT_MPI_FUNCTION(Win_set_attr, MPI_Win win, int win_keyval, void* attribute_val)
WEFT_MPI_FUNCTION(Win_set_info, MPI_Win win, MPI_Info info)
WEFT_MPI_FUNCTION(Win_set_name, MPI_Win win, const char* win_name)
WEFT_MPI_FUNCTION(Win_start, MPI_Group group, int assert, MPI_Win win)
WEFT_MPI_FUNCTION(Win_sync, MPI_Win win)
WEFT_MPI_FUNCTION(Win_test, MPI_Win win, int* flag)
WEFT_MPI_FUNCTION(Win_unlock, int rank, MPI_Win win)
WEFT_MPI_FUNCTION(Win_unlock_all, MPI_Win win)
WEFT_MPI_FUNCTION(Win_wait, MPI_Win win)

/* Partitioned messages */
WEFT_MPI_FUNCTION(Parrived, MPI_Request request, int partition, int* flag)
WEFT_MPI_FUNCTION(Pready, int partition, MPI_Request request)
WEFT_MPI_FUNCTION(Pready_list, int length, const int partitions[], MPI_Request request)
WEFT_MPI_FUNCTION(Pready_range, int partition_low, int partition_high, MPI_Request request)

/* Sessions */
WEFT_MPI_FUNCTION(Group_from_session_pset, MPI_Session session, const char* pset_name, MPI_Group* newgroup)
WEFT_MPI_FUNCTION(Session_call_errhandler, MPI_Session session, int errorcode)
WEFT_MPI_FUNCTION(Session_create_errhandler, MPI_Session_errhandler_function* session_errhandler_fn,
                  MPI_Errhandler* errhandler)
WEFT_MPI_FUNCTION(Session_finalize, MPI_Session* session)
WEFT_MPI_FUNCTION(Session_flush_buffer, MPI_Session session)
WEFT_MPI_FUNCTION(Session_get_errhandler, MPI_Session session, MPI_Errhandler* errhandler)
WEFT_MPI_FUNCTION(Session_get_info, MPI_Session session, MPI_Info* info_used)
WEFT_MPI_FUNCTION(Session_get_nth_pset, MPI_Session session, MPI_Info info, int n, int* pset_len,
                  char* pset_name)
WEFT_MPI_FUNCTION(Session_get_num_psets, MPI_Session session, MPI_Info info, int* npset_names)
WEFT_MPI_FUNCTION(Session_get_pset_info, MPI_Session session, const char* pset_name, MPI_Info* info)
WEFT_MPI_FUNCTION(Session_iflush_buffer, MPI_Session session, MPI_Request* request)
WEFT_MPI_FUNCTION(Session_init, MPI_Info info, MPI_Errhandler errhandler, MPI_Session* session)
WEFT_MPI_FUNCTION(Session_set_errhandler, MPI_Session session, MPI_Errhandler errhandler)

/* Spawn and connect */
WEFT_MPI_FUNCTION(Close_port, const char* port_name)
WEFT_MPI_FUNCTION(Comm_accept, const char* port_name, MPI_Info info, int root, MPI_Comm comm,
                  MPI_Comm* newcomm)
WEFT_MPI_FUNCTION(Comm_connect, const char* port_name, MPI_Info info, int root, MPI_Comm comm,
                  MPI_Comm* newcomm)
WEFT_MPI_FUNCTION(Comm_join, int fd, MPI_Comm* intercomm)
WEFT_MPI_FUNCTION(Comm_spawn, const char* command, char** argv, int maxprocs, MPI_Info info, int root,
                  MPI_Comm comm, MPI_Comm* intercomm, int* errcodes)
WEFT_MPI_FUNCTION(Comm_spawn_multiple, int count, char** commands, char*** argv, const int maxprocs[],
                  const MPI_Info info[], int root, MPI_Comm comm, MPI_Comm* intercomm, int* errcodes)
WEFT_MPI_FUNCTION(Lookup_name, const char* service_name, MPI_Info info, char* port_name)
WEFT_MPI_FUNCTION(Open_port, MPI_Info info, char* port_name)
WEFT_MPI_FUNCTION(Publish_name, const char* service_name, MPI_Info info, const char* port_name)
WEFT_MPI_FUNCTION(Unpublish_name, const char* service_name, MPI_Info info, const char* port_name)

/* Files */
WEFT_MPI_FUNCTION(File_call_errhandler, MPI_File fh, int errorcode)
WEFT_MPI_FUNCTION(File_close, MPI_File* fh)
WEFT_MPI_FUNCTION(File_create_errhandler, MPI_File_errhandler_function* file_errhandler_fn,
                  MPI_Errhandler* errhandler)
WEFT_MPI_FUNCTION(File_delete, const char* filename, MPI_Info info)
WEFT_MPI_FUNCTION(File_get_amode, MPI_File fh, int* amode)
WEFT_MPI_FUNCTION(File_get_atomicity, MPI_File fh, int* flag)
WEFT_MPI_FUNCTION(File_get_byte_offset, MPI_File fh, MPI_Offset offset, MPI_Offset* disp)
WEFT_MPI_FUNCTION(File_get_errhandler, MPI_File file, MPI_Errhandler* errhandler)
WEFT_MPI_FUNCTION(File_get_group, MPI_File fh, MPI_Group* group)
WEFT_MPI_FUNCTION(File_get_info, MPI_File fh, MPI_Info* info_used)
WEFT_MPI_FUNCTION(File_get_position, MPI_File fh, MPI_Offset* offset)
WEFT_MPI_FUNCTION(File_get_position_shared, MPI_File fh, MPI_Offset* offset)
WEFT_MPI_FUNCTION(File_get_size, MPI_File fh, MPI_Offset* size)
WEFT_MPI_FUNCTION(File_get_view, MPI_File fh, MPI_Offset* disp, MPI_Datatype* etype, MPI_Datatype* filetype,
                  char* datarep)
WEFT_MPI_FUNCTION(File_open, MPI_Comm comm, const char* filename, int amode, MPI_Info info, MPI_File* fh)
WEFT_MPI_FUNCTION(File_preallocate, MPI_File fh, MPI_Offset size)
WEFT_MPI_FUNCTION(File_read_all_end, MPI_File fh, void* buf, MPI_Status* status)
WEFT_MPI_FUNCTION(File_read_at_all_end, MPI_File fh, void* buf, MPI_Status* status)
WEFT_MPI_FUNCTION(File_read_ordered_end, MPI_File fh, void* buf, MPI_Status* status)
WEFT_MPI_FUNCTION(File_seek, MPI_File fh, MPI_Offset offset, int whence)
WEFT_MPI_FUNCTION(File_seek_shared, MPI_File fh, MPI_Offset offset, int whence)
WEFT_MPI_FUNCTION(File_set_atomicity, MPI_File fh, int flag)
WEFT_MPI_FUNCTION(File_set_errhandler, MPI_File file, MPI_Errhandler errhandler)
WEFT_MPI_FUNCTION(File_set_info, MPI_File fh, MPI_Info info)
WEFT_MPI_FUNCTION(File_set_size, MPI_File fh, MPI_Offset size)
WEFT_MPI_FUNCTION(File_set_view, MPI_File fh, MPI_Offset disp, MPI_Datatype etype, MPI_Datatype filetype,
                  const char* datarep, MPI_Info info)
WEFT_MPI_FUNCTION(File_sync, MPI_File fh)
WEFT_MPI_FUNCTION(File_write_all_end, MPI_File fh, const void* buf, MPI_Status* status)
WEFT_MPI_FUNCTION(File_write_at_all_end, MPI_File fh, const void* buf, MPI_Status* status)
WEFT_MPI_FUNCTION(File_write_ordered_end, MPI_File fh, const void* buf, MPI_Status* status)
WEFT_MPI_FUNCTION(Register_datarep, const char* datarep, MPI_Datarep_conversion_function* read_conversion_fn,
                  MPI_Datarep_conversion_function* write_conversion_fn,
                  MPI_Datarep_extent_function* dtype_file_extent_fn, void* extra_state)
WEFT_MPI_FUNCTION(Register_datarep_c, const char* datarep,
                  MPI_Datarep_conversion_function_c* read_conversion_fn,
                  MPI_Datarep_conversion_function_c* write_conversion_fn,
                  MPI_Datarep_extent_function* dtype_file_extent_fn, void* extra_state)

/* Handles and statuses as integers */
WEFT_MPI_HANDLE(MPI_Comm, Comm)
WEFT_MPI_HANDLE(MPI_Errhandler, Errhandler)
WEFT_MPI_HANDLE(MPI_File, File)
WEFT_MPI_HANDLE(MPI_Group, Group)
WEFT_MPI_HANDLE(MPI_Info, Info)
WEFT_MPI_HANDLE(MPI_Message, Message)
WEFT_MPI_HANDLE(MPI_Op, Op)
WEFT_MPI_HANDLE(MPI_Request, Request)
WEFT_MPI_HANDLE(MPI_Session, Session)
WEFT_MPI_HANDLE(MPI_Datatype, Type)
WEFT_MPI_HANDLE(MPI_Win, Win)
WEFT_MPI_FUNCTION(Status_c2f, const MPI_Status* c_status, MPI_Fint* f_status)
WEFT_MPI_FUNCTION(Status_f2c, const MPI_Fint* f_status, MPI_Status* c_status)

/* Names that MPI 3.0 removed and that programs still use */
WEFT_MPI_FUNCTION(Address, const void* location, MPI_Aint* address)
WEFT_MPI_FUNCTION(Errhandler_create, MPI_Handler_function* function, MPI_Errhandler* errhandler)
WEFT_MPI_FUNCTION(Errhandler_get, MPI_Comm comm, MPI_Errhandler* errhandler)
WEFT_MPI_FUNCTION(Errhandler_set, MPI_Comm comm, MPI_Errhandler errhandler)
WEFT_MPI_FUNCTION(Type_extent, MPI_Datatype datatype, MPI_Aint* extent)
WEFT_MPI_FUNCTION(Type_lb, MPI_Datatype datatype, MPI_Aint* displacement)
WEFT_MPI_FUNCTION(Type_ub, MPI_Datatype datatype, MPI_Aint* displacement)
WEFT_MPI_FUNCTION(Type_hvector, int count, int blocklength, MPI_Aint stride, MPI_Datatype oldtype,
                  MPI_Datatype* newtype)
WEFT_MPI_FUNCTION(Type_hindexed, int count, const int blocklengths[], const MPI_Aint displacements[],
                  MPI_Datatype oldtype, MPI_Datatype* newtype)
WEFT_MPI_FUNCTION(Type_struct, int count, const int blocklengths[], const MPI_Aint displacements[],
                  const MPI_Datatype types[], MPI_Datatype* newtype)

#define WEFT_MPI_SIZED(name, ...) WEFT_MPI_FUNCTION(name, __VA_ARGS__)
#define WEFT_COUNT int
#define WEFT_DISP int
#define WEFT_BYTES MPI_Aint
#include "mpi_counted.h"
#undef WEFT_MPI_SIZED
#undef WEFT_COUNT
#undef WEFT_DISP
#undef WEFT_BYTES

#define WEFT_MPI_SIZED(name, ...) WEFT_MPI_FUNCTION(name##_c, __VA_ARGS__)
#define WEFT_COUNT MPI_Count
#define WEFT_DISP MPI_Aint
#define WEFT_BYTES MPI_Count
#include "mpi_counted.h"
#undef WEFT_MPI_SIZED
#undef WEFT_COUNT
#undef WEFT_DISP
#undef WEFT_BYTES

#include "mpi_extensions.h"
#include "mpi_tools.h"

#undef WEFT_MPI_COLLECTIVE
#undef WEFT_MPI_HANDLE
#undef WEFT_MPI_FUNCTION
#undef WEFT_MPI_DECLARE
