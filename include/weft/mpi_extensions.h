/* Functions beyond the standard ABI. Programs include mpi.h. */

/* Statuses as Fortran has them */
WEFT_MPI_FUNCTION(Status_c2f08, const MPI_Status* c_status, MPI_F08_status* f08_status)
WEFT_MPI_FUNCTION(Status_f082c, const MPI_F08_status* f08_status, MPI_Status* c_status)
WEFT_MPI_FUNCTION(Status_f082f, const MPI_F08_status* f08_status, MPI_Fint* f_status)
WEFT_MPI_FUNCTION(Status_f2f08, const MPI_Fint* f_status, MPI_F08_status* f08_status)

#define WEFT_MPIX_FUNCTION(name, ...) int MPIX_##name(__VA_ARGS__), PMPIX_##name(__VA_ARGS__);

/* Recovery from the failure of a rank */
WEFT_MPIX_FUNCTION(Comm_ack_failed, MPI_Comm comm, int num_to_ack, int* num_acked)
WEFT_MPIX_FUNCTION(Comm_agree, MPI_Comm comm, int* flag)
WEFT_MPIX_FUNCTION(Comm_failure_ack, MPI_Comm comm)
WEFT_MPIX_FUNCTION(Comm_failure_get_acked, MPI_Comm comm, MPI_Group* failedgrp)
WEFT_MPIX_FUNCTION(Comm_get_failed, MPI_Comm comm, MPI_Group* failedgrp)
WEFT_MPIX_FUNCTION(Comm_iagree, MPI_Comm comm, int* flag, MPI_Request* request)
WEFT_MPIX_FUNCTION(Comm_is_revoked, MPI_Comm comm, int* flag)
WEFT_MPIX_FUNCTION(Comm_ishrink, MPI_Comm comm, MPI_Comm* newcomm, MPI_Request* request)
WEFT_MPIX_FUNCTION(Comm_revoke, MPI_Comm comm)
WEFT_MPIX_FUNCTION(Comm_shrink, MPI_Comm comm, MPI_Comm* newcomm)

/* Whether a buffer may lie in the memory of a GPU */
WEFT_MPIX_FUNCTION(GPU_query_support, int gpu_type, int* is_supported)
WEFT_MPIX_FUNCTION(Query_cuda_support, void)
WEFT_MPIX_FUNCTION(Query_hip_support, void)
WEFT_MPIX_FUNCTION(Query_rocm_support, void)
WEFT_MPIX_FUNCTION(Query_ze_support, void)

#undef WEFT_MPIX_FUNCTION
