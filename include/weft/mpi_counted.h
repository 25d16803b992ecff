/* The functions that have a large-count form. mpi_functions.h includes this once for each form. */

/* Messages */
WEFT_MPI_SIZED(Bsend, const void* buf, WEFT_COUNT count, MPI_Datatype datatype, int dest, int tag,
               MPI_Comm comm)
WEFT_MPI_SIZED(Bsend_init, const void* buf, WEFT_COUNT count, MPI_Datatype datatype, int dest, int tag,
               MPI_Comm comm, MPI_Request* request)
WEFT_MPI_SIZED(Buffer_attach, void* buffer, WEFT_COUNT size)
WEFT_MPI_SIZED(Buffer_detach, void* buffer_addr, WEFT_COUNT* size)
WEFT_MPI_SIZED(Comm_attach_buffer, MPI_Comm comm, void* buffer, WEFT_COUNT size)
WEFT_MPI_SIZED(Comm_detach_buffer, MPI_Comm comm, void* buffer_addr, WEFT_COUNT* size)
WEFT_MPI_SIZED(Get_count, const MPI_Status* status, MPI_Datatype datatype, WEFT_COUNT* count)
WEFT_MPI_SIZED(Get_elements, const MPI_Status* status, MPI_Datatype datatype, WEFT_COUNT* count)
WEFT_MPI_SIZED(Ibsend, const void* buf, WEFT_COUNT count, MPI_Datatype datatype, int dest, int tag,
               MPI_Comm comm, MPI_Request* request)
WEFT_MPI_SIZED(Imrecv, void* buf, WEFT_COUNT count, MPI_Datatype datatype, MPI_Message* message,
               MPI_Request* request)
WEFT_MPI_SIZED(Irecv, void* buf, WEFT_COUNT count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
               MPI_Request* request)
WEFT_MPI_SIZED(Irsend, const void* buf, WEFT_COUNT count, MPI_Datatype datatype, int dest, int tag,
               MPI_Comm comm, MPI_Request* request)
WEFT_MPI_SIZED(Isend, const void* buf, WEFT_COUNT count, MPI_Datatype datatype, int dest, int tag,
               MPI_Comm comm, MPI_Request* request)
WEFT_MPI_SIZED(Isendrecv, const void* sendbuf, WEFT_COUNT sendcount, MPI_Datatype sendtype, int dest,
               int sendtag, void* recvbuf, WEFT_COUNT recvcount, MPI_Datatype recvtype, int source,
               int recvtag, MPI_Comm comm, MPI_Request* request)
WEFT_MPI_SIZED(Isendrecv_replace, void* buf, WEFT_COUNT count, MPI_Datatype datatype, int dest, int sendtag,
               int source, int recvtag, MPI_Comm comm, MPI_Request* request)
WEFT_MPI_SIZED(Issend, const void* buf, WEFT_COUNT count, MPI_Datatype datatype, int dest, int tag,
               MPI_Comm comm, MPI_Request* request)
WEFT_MPI_SIZED(Mrecv, void* buf, WEFT_COUNT count, MPI_Datatype datatype, MPI_Message* message,
               MPI_Status* status)
WEFT_MPI_SIZED(Recv, void* buf, WEFT_COUNT count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
               MPI_Status* status)
WEFT_MPI_SIZED(Recv_init, void* buf, WEFT_COUNT count, MPI_Datatype datatype, int source, int tag,
               MPI_Comm comm, MPI_Request* request)
WEFT_MPI_SIZED(Rsend, const void* buf, WEFT_COUNT count, MPI_Datatype datatype, int dest, int tag,
               MPI_Comm comm)
WEFT_MPI_SIZED(Rsend_init, const void* buf, WEFT_COUNT count, MPI_Datatype datatype, int dest, int tag,
               MPI_Comm comm, MPI_Request* request)
WEFT_MPI_SIZED(Send, const void* buf, WEFT_COUNT count, MPI_Datatype datatype, int dest, int tag,
               MPI_Comm comm)
WEFT_MPI_SIZED(Send_init, const void* buf, WEFT_COUNT count, MPI_Datatype datatype, int dest, int tag,
               MPI_Comm comm, MPI_Request* request)
WEFT_MPI_SIZED(Sendrecv, const void* sendbuf, WEFT_COUNT sendcount, MPI_Datatype sendtype, int dest,
               int sendtag, void* recvbuf, WEFT_COUNT recvcount, MPI_Datatype recvtype, int source,
               int recvtag, MPI_Comm comm, MPI_Status* status)
WEFT_MPI_SIZED(Sendrecv_replace, void* buf, WEFT_COUNT count, MPI_Datatype datatype, int dest, int sendtag,
               int source, int recvtag, MPI_Comm comm, MPI_Status* status)
WEFT_MPI_SIZED(Ssend, const void* buf, WEFT_COUNT count, MPI_Datatype datatype, int dest, int tag,
               MPI_Comm comm)
WEFT_MPI_SIZED(Ssend_init, const void* buf, WEFT_COUNT count, MPI_Datatype datatype, int dest, int tag,
               MPI_Comm comm, MPI_Request* request)
WEFT_MPI_SIZED(Status_set_elements, MPI_Status* status, MPI_Datatype datatype, WEFT_COUNT count)

/* Datatypes */
WEFT_MPI_SIZED(Pack, const void* inbuf, WEFT_COUNT incount, MPI_Datatype datatype, void* outbuf,
               WEFT_COUNT outsize, WEFT_COUNT* position, MPI_Comm comm)
WEFT_MPI_SIZED(Pack_external, const char* datarep, const void* inbuf, WEFT_COUNT incount,
               MPI_Datatype datatype, void* outbuf, WEFT_BYTES outsize, WEFT_BYTES* position)
WEFT_MPI_SIZED(Pack_external_size, const char* datarep, WEFT_COUNT incount, MPI_Datatype datatype,
               WEFT_BYTES* size)
WEFT_MPI_SIZED(Pack_size, WEFT_COUNT incount, MPI_Datatype datatype, MPI_Comm comm, WEFT_COUNT* size)
WEFT_MPI_SIZED(Type_contiguous, WEFT_COUNT count, MPI_Datatype oldtype, MPI_Datatype* newtype)
WEFT_MPI_SIZED(Type_create_darray, int size, int rank, int ndims, const WEFT_COUNT gsizes[],
               const int distribs[], const int dargs[], const int psizes[], int order, MPI_Datatype oldtype,
               MPI_Datatype* newtype)
WEFT_MPI_SIZED(Type_create_hindexed, WEFT_COUNT count, const WEFT_COUNT blocklengths[],
               const WEFT_BYTES displacements[], MPI_Datatype oldtype, MPI_Datatype* newtype)
WEFT_MPI_SIZED(Type_create_hindexed_block, WEFT_COUNT count, WEFT_COUNT blocklength,
               const WEFT_BYTES displacements[], MPI_Datatype oldtype, MPI_Datatype* newtype)
WEFT_MPI_SIZED(Type_create_hvector, WEFT_COUNT count, WEFT_COUNT blocklength, WEFT_BYTES stride,
               MPI_Datatype oldtype, MPI_Datatype* newtype)
WEFT_MPI_SIZED(Type_create_indexed_block, WEFT_COUNT count, WEFT_COUNT blocklength,
               const WEFT_COUNT displacements[], MPI_Datatype oldtype, MPI_Datatype* newtype)
WEFT_MPI_SIZED(Type_create_resized, MPI_Datatype oldtype, WEFT_BYTES lb, WEFT_BYTES extent,
               MPI_Datatype* newtype)
WEFT_MPI_SIZED(Type_create_struct, WEFT_COUNT count, const WEFT_COUNT blocklengths[],
               const WEFT_BYTES displacements[], const MPI_Datatype types[], MPI_Datatype* newtype)
WEFT_MPI_SIZED(Type_create_subarray, int ndims, const WEFT_COUNT sizes[], const WEFT_COUNT subsizes[],
               const WEFT_COUNT starts[], int order, MPI_Datatype oldtype, MPI_Datatype* newtype)
WEFT_MPI_SIZED(Type_get_extent, MPI_Datatype datatype, WEFT_BYTES* lb, WEFT_BYTES* extent)
WEFT_MPI_SIZED(Type_get_true_extent, MPI_Datatype datatype, WEFT_BYTES* true_lb, WEFT_BYTES* true_extent)
WEFT_MPI_SIZED(Type_indexed, WEFT_COUNT count, const WEFT_COUNT blocklengths[],
               const WEFT_COUNT displacements[], MPI_Datatype oldtype, MPI_Datatype* newtype)
WEFT_MPI_SIZED(Type_size, MPI_Datatype datatype, WEFT_COUNT* size)
WEFT_MPI_SIZED(Type_vector, WEFT_COUNT count, WEFT_COUNT blocklength, WEFT_COUNT stride, MPI_Datatype oldtype,
               MPI_Datatype* newtype)
WEFT_MPI_SIZED(Unpack, const void* inbuf, WEFT_COUNT insize, WEFT_COUNT* position, void* outbuf,
               WEFT_COUNT outcount, MPI_Datatype datatype, MPI_Comm comm)
WEFT_MPI_SIZED(Unpack_external, const char datarep[], const void* inbuf, WEFT_BYTES insize,
               WEFT_BYTES* position, void* outbuf, WEFT_COUNT outcount, MPI_Datatype datatype)

/* Collectives */
WEFT_MPI_COLLECTIVE(Allgather, Iallgather, const void* sendbuf, WEFT_COUNT sendcount, MPI_Datatype sendtype,
                    void* recvbuf, WEFT_COUNT recvcount, MPI_Datatype recvtype, MPI_Comm comm)
WEFT_MPI_COLLECTIVE(Allgatherv, Iallgatherv, const void* sendbuf, WEFT_COUNT sendcount, MPI_Datatype sendtype,
                    void* recvbuf, const WEFT_COUNT recvcounts[], const WEFT_DISP displs[],
                    MPI_Datatype recvtype, MPI_Comm comm)
WEFT_MPI_COLLECTIVE(Allreduce, Iallreduce, const void* sendbuf, void* recvbuf, WEFT_COUNT count,
                    MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
WEFT_MPI_COLLECTIVE(Alltoall, Ialltoall, const void* sendbuf, WEFT_COUNT sendcount, MPI_Datatype sendtype,
                    void* recvbuf, WEFT_COUNT recvcount, MPI_Datatype recvtype, MPI_Comm comm)
WEFT_MPI_COLLECTIVE(Alltoallv, Ialltoallv, const void* sendbuf, const WEFT_COUNT sendcounts[],
                    const WEFT_DISP sdispls[], MPI_Datatype sendtype, void* recvbuf,
                    const WEFT_COUNT recvcounts[], const WEFT_DISP rdispls[], MPI_Datatype recvtype,
                    MPI_Comm comm)
WEFT_MPI_COLLECTIVE(Alltoallw, Ialltoallw, const void* sendbuf, const WEFT_COUNT sendcounts[],
                    const WEFT_DISP sdispls[], const MPI_Datatype sendtypes[], void* recvbuf,
                    const WEFT_COUNT recvcounts[], const WEFT_DISP rdispls[], const MPI_Datatype recvtypes[],
                    MPI_Comm comm)
WEFT_MPI_COLLECTIVE(Bcast, Ibcast, void* buffer, WEFT_COUNT count, MPI_Datatype datatype, int root,
                    MPI_Comm comm)
WEFT_MPI_COLLECTIVE(Exscan, Iexscan, const void* sendbuf, void* recvbuf, WEFT_COUNT count,
                    MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
WEFT_MPI_COLLECTIVE(Gather, Igather, const void* sendbuf, WEFT_COUNT sendcount, MPI_Datatype sendtype,
                    void* recvbuf, WEFT_COUNT recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm)
WEFT_MPI_COLLECTIVE(Gatherv, Igatherv, const void* sendbuf, WEFT_COUNT sendcount, MPI_Datatype sendtype,
                    void* recvbuf, const WEFT_COUNT recvcounts[], const WEFT_DISP displs[],
                    MPI_Datatype recvtype, int root, MPI_Comm comm)
WEFT_MPI_COLLECTIVE(Neighbor_allgather, Ineighbor_allgather, const void* sendbuf, WEFT_COUNT sendcount,
                    MPI_Datatype sendtype, void* recvbuf, WEFT_COUNT recvcount, MPI_Datatype recvtype,
                    MPI_Comm comm)
WEFT_MPI_COLLECTIVE(Neighbor_allgatherv, Ineighbor_allgatherv, const void* sendbuf, WEFT_COUNT sendcount,
                    MPI_Datatype sendtype, void* recvbuf, const WEFT_COUNT recvcounts[],
                    const WEFT_DISP displs[], MPI_Datatype recvtype, MPI_Comm comm)
WEFT_MPI_COLLECTIVE(Neighbor_alltoall, Ineighbor_alltoall, const void* sendbuf, WEFT_COUNT sendcount,
                    MPI_Datatype sendtype, void* recvbuf, WEFT_COUNT recvcount, MPI_Datatype recvtype,
                    MPI_Comm comm)
WEFT_MPI_COLLECTIVE(Neighbor_alltoallv, Ineighbor_alltoallv, const void* sendbuf,
                    const WEFT_COUNT sendcounts[], const WEFT_DISP sdispls[], MPI_Datatype sendtype,
                    void* recvbuf, const WEFT_COUNT recvcounts[], const WEFT_DISP rdispls[],
                    MPI_Datatype recvtype, MPI_Comm comm)
WEFT_MPI_COLLECTIVE(Neighbor_alltoallw, Ineighbor_alltoallw, const void* sendbuf,
                    const WEFT_COUNT sendcounts[], const MPI_Aint sdispls[], const MPI_Datatype sendtypes[],
                    void* recvbuf, const WEFT_COUNT recvcounts[], const MPI_Aint rdispls[],
                    const MPI_Datatype recvtypes[], MPI_Comm comm)
WEFT_MPI_COLLECTIVE(Reduce, Ireduce, const void* sendbuf, void* recvbuf, WEFT_COUNT count,
                    MPI_Datatype datatype, MPI_Op op, int root, MPI_Comm comm)
WEFT_MPI_COLLECTIVE(Reduce_scatter, Ireduce_scatter, const void* sendbuf, void* recvbuf,
                    const WEFT_COUNT recvcounts[], MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
WEFT_MPI_COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block, const void* sendbuf, void* recvbuf,
                    WEFT_COUNT recvcount, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
WEFT_MPI_COLLECTIVE(Scan, Iscan, const void* sendbuf, void* recvbuf, WEFT_COUNT count, MPI_Datatype datatype,
                    MPI_Op op, MPI_Comm comm)
WEFT_MPI_COLLECTIVE(Scatter, Iscatter, const void* sendbuf, WEFT_COUNT sendcount, MPI_Datatype sendtype,
                    void* recvbuf, WEFT_COUNT recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm)
WEFT_MPI_COLLECTIVE(Scatterv, Iscatterv, const void* sendbuf, const WEFT_COUNT sendcounts[],
                    const WEFT_DISP displs[], MPI_Datatype sendtype, void* recvbuf, WEFT_COUNT recvcount,
                    MPI_Datatype recvtype, int root, MPI_Comm comm)
WEFT_MPI_SIZED(Reduce_local, const void* inbuf, void* inoutbuf, WEFT_COUNT count, MPI_Datatype datatype,
               MPI_Op op)

/* Windows */
WEFT_MPI_SIZED(Accumulate, const void* origin_addr, WEFT_COUNT origin_count, MPI_Datatype origin_datatype,
               int target_rank, MPI_Aint target_disp, WEFT_COUNT target_count, MPI_Datatype target_datatype,
               MPI_Op op, MPI_Win win)
WEFT_MPI_SIZED(Get, void* origin_addr, WEFT_COUNT origin_count, MPI_Datatype origin_datatype, int target_rank,
               MPI_Aint target_disp, WEFT_COUNT target_count, MPI_Datatype target_datatype, MPI_Win win)
WEFT_MPI_SIZED(Get_accumulate, const void* origin_addr, WEFT_COUNT origin_count, MPI_Datatype origin_datatype,
               void* result_addr, WEFT_COUNT result_count, MPI_Datatype result_datatype, int target_rank,
               MPI_Aint target_disp, WEFT_COUNT target_count, MPI_Datatype target_datatype, MPI_Op op,
               MPI_Win win)
WEFT_MPI_SIZED(Put, const void* origin_addr, WEFT_COUNT origin_count, MPI_Datatype origin_datatype,
               int target_rank, MPI_Aint target_disp, WEFT_COUNT target_count, MPI_Datatype target_datatype,
               MPI_Win win)
WEFT_MPI_SIZED(Raccumulate, const void* origin_addr, WEFT_COUNT origin_count, MPI_Datatype origin_datatype,
               int target_rank, MPI_Aint target_disp, WEFT_COUNT target_count, MPI_Datatype target_datatype,
               MPI_Op op, MPI_Win win, MPI_Request* request)
WEFT_MPI_SIZED(Rget, void* origin_addr, WEFT_COUNT origin_count, MPI_Datatype origin_datatype,
               int target_rank, MPI_Aint target_disp, WEFT_COUNT target_count, MPI_Datatype target_datatype,
               MPI_Win win, MPI_Request* request)
WEFT_MPI_SIZED(Rget_accumulate, const void* origin_addr, WEFT_COUNT origin_count,
               MPI_Datatype origin_datatype, void* result_addr, WEFT_COUNT result_count,
               MPI_Datatype result_datatype, int target_rank, MPI_Aint target_disp, WEFT_COUNT target_count,
               MPI_Datatype target_datatype, MPI_Op op, MPI_Win win, MPI_Request* request)
WEFT_MPI_SIZED(Rput, const void* origin_addr, WEFT_COUNT origin_count, MPI_Datatype origin_datatype,
               int target_rank, MPI_Aint target_disp, WEFT_COUNT target_count, MPI_Datatype target_datatype,
               MPI_Win win, MPI_Request* request)
WEFT_MPI_SIZED(Win_allocate, MPI_Aint size, WEFT_DISP disp_unit, MPI_Info info, MPI_Comm comm, void* baseptr,
               MPI_Win* win)
WEFT_MPI_SIZED(Win_allocate_shared, MPI_Aint size, WEFT_DISP disp_unit, MPI_Info info, MPI_Comm comm,
               void* baseptr, MPI_Win* win)
WEFT_MPI_SIZED(Win_create, void* base, MPI_Aint size, WEFT_DISP disp_unit, MPI_Info info, MPI_Comm comm,
               MPI_Win* win)
WEFT_MPI_SIZED(Win_shared_query, MPI_Win win, int rank, MPI_Aint* size, WEFT_DISP* disp_unit, void* baseptr)

/* Partitioned messages */
WEFT_MPI_SIZED(Precv_init, void* buf, int partitions, WEFT_COUNT count, MPI_Datatype datatype, int source,
               int tag, MPI_Comm comm, MPI_Info info, MPI_Request* request)
WEFT_MPI_SIZED(Psend_init, const void* buf, int partitions, WEFT_COUNT count, MPI_Datatype datatype, int dest,
               int tag, MPI_Comm comm, MPI_Info info, MPI_Request* request)

/* Sessions */
WEFT_MPI_SIZED(Session_attach_buffer, MPI_Session session, void* buffer, WEFT_COUNT size)
WEFT_MPI_SIZED(Session_detach_buffer, MPI_Session session, void* buffer_addr, WEFT_COUNT* size)

/* Files */
WEFT_MPI_SIZED(File_get_type_extent, MPI_File fh, MPI_Datatype datatype, WEFT_BYTES* extent)
WEFT_MPI_SIZED(File_iread, MPI_File fh, void* buf, WEFT_COUNT count, MPI_Datatype datatype,
               MPI_Request* request)
WEFT_MPI_SIZED(File_iread_all, MPI_File fh, void* buf, WEFT_COUNT count, MPI_Datatype datatype,
               MPI_Request* request)
WEFT_MPI_SIZED(File_iread_at, MPI_File fh, MPI_Offset offset, void* buf, WEFT_COUNT count,
               MPI_Datatype datatype, MPI_Request* request)
WEFT_MPI_SIZED(File_iread_at_all, MPI_File fh, MPI_Offset offset, void* buf, WEFT_COUNT count,
               MPI_Datatype datatype, MPI_Request* request)
WEFT_MPI_SIZED(File_iread_shared, MPI_File fh, void* buf, WEFT_COUNT count, MPI_Datatype datatype,
               MPI_Request* request)
WEFT_MPI_SIZED(File_iwrite, MPI_File fh, const void* buf, WEFT_COUNT count, MPI_Datatype datatype,
               MPI_Request* request)
WEFT_MPI_SIZED(File_iwrite_all, MPI_File fh, const void* buf, WEFT_COUNT count, MPI_Datatype datatype,
               MPI_Request* request)
WEFT_MPI_SIZED(File_iwrite_at, MPI_File fh, MPI_Offset offset, const void* buf, WEFT_COUNT count,
               MPI_Datatype datatype, MPI_Request* request)
WEFT_MPI_SIZED(File_iwrite_at_all, MPI_File fh, MPI_Offset offset, const void* buf, WEFT_COUNT count,
               MPI_Datatype datatype, MPI_Request* request)
WEFT_MPI_SIZED(File_iwrite_shared, MPI_File fh, const void* buf, WEFT_COUNT count, MPI_Datatype datatype,
               MPI_Request* request)
WEFT_MPI_SIZED(File_read, MPI_File fh, void* buf, WEFT_COUNT count, MPI_Datatype datatype, MPI_Status* status)
WEFT_MPI_SIZED(File_read_all, MPI_File fh, void* buf, WEFT_COUNT count, MPI_Datatype datatype,
               MPI_Status* status)
WEFT_MPI_SIZED(File_read_all_begin, MPI_File fh, void* buf, WEFT_COUNT count, MPI_Datatype datatype)
WEFT_MPI_SIZED(File_read_at, MPI_File fh, MPI_Offset offset, void* buf, WEFT_COUNT count,
               MPI_Datatype datatype, MPI_Status* status)
WEFT_MPI_SIZED(File_read_at_all, MPI_File fh, MPI_Offset offset, void* buf, WEFT_COUNT count,
               MPI_Datatype datatype, MPI_Status* status)
WEFT_MPI_SIZED(File_read_at_all_begin, MPI_File fh, MPI_Offset offset, void* buf, WEFT_COUNT count,
               MPI_Datatype datatype)
WEFT_MPI_SIZED(File_read_ordered, MPI_File fh, void* buf, WEFT_COUNT count, MPI_Datatype datatype,
               MPI_Status* status)
WEFT_MPI_SIZED(File_read_ordered_begin, MPI_File fh, void* buf, WEFT_COUNT count, MPI_Datatype datatype)
WEFT_MPI_SIZED(File_read_shared, MPI_File fh, void* buf, WEFT_COUNT count, MPI_Datatype datatype,
               MPI_Status* status)
WEFT_MPI_SIZED(File_write, MPI_File fh, const void* buf, WEFT_COUNT count, MPI_Datatype datatype,
               MPI_Status* status)
WEFT_MPI_SIZED(File_write_all, MPI_File fh, const void* buf, WEFT_COUNT count, MPI_Datatype datatype,
               MPI_Status* status)
WEFT_MPI_SIZED(File_write_all_begin, MPI_File fh, const void* buf, WEFT_COUNT count, MPI_Datatype datatype)
WEFT_MPI_SIZED(File_write_at, MPI_File fh, MPI_Offset offset, const void* buf, WEFT_COUNT count,
               MPI_Datatype datatype, MPI_Status* status)
WEFT_MPI_SIZED(File_write_at_all, MPI_File fh, MPI_Offset offset, const void* buf, WEFT_COUNT count,
               MPI_Datatype datatype, MPI_Status* status)
WEFT_MPI_SIZED(File_write_at_all_begin, MPI_File fh, MPI_Offset offset, const void* buf, WEFT_COUNT count,
               MPI_Datatype datatype)
WEFT_MPI_SIZED(File_write_ordered, MPI_File fh, const void* buf, WEFT_COUNT count, MPI_Datatype datatype,
               MPI_Status* status)
WEFT_MPI_SIZED(File_write_ordered_begin, MPI_File fh, const void* buf, WEFT_COUNT count,
               MPI_Datatype datatype)
WEFT_MPI_SIZED(File_write_shared, MPI_File fh, const void* buf, WEFT_COUNT count, MPI_Datatype datatype,
               MPI_Status* status)
