// The names that MPI 3.0 removed, and the conversions of handles for Fortran's sake. The former call PMPI_
// names, which a profiler does not replace.
#include "api/mpi/comm/comm.hpp"
#include "api/mpi/datatype/types.hpp"
#include "api/mpi/entry.hpp"
#include "api/mpi/request.hpp"

namespace weft::mpi {

WEFT_MPI_CONVERSIONS(Comm, MPI_Comm, comms)
WEFT_MPI_CONVERSIONS(Group, MPI_Group, groups)
WEFT_MPI_CONVERSIONS(Info, MPI_Info, infos)
WEFT_MPI_CONVERSIONS(Op, MPI_Op, operators)
WEFT_MPI_CONVERSIONS(Request, MPI_Request, requests)
WEFT_MPI_CONVERSIONS(Type, MPI_Datatype, types)

WEFT_MPI(Address, const void* location, MPI_Aint* address) { return PMPI_Get_address(location, address); }

WEFT_MPI(Errhandler_create, MPI_Handler_function* function, MPI_Errhandler* errhandler) {
  return PMPI_Comm_create_errhandler(function, errhandler);
}

WEFT_MPI(Errhandler_get, MPI_Comm comm, MPI_Errhandler* errhandler) {
  return PMPI_Comm_get_errhandler(comm, errhandler);
}

WEFT_MPI(Errhandler_set, MPI_Comm comm, MPI_Errhandler errhandler) {
  return PMPI_Comm_set_errhandler(comm, errhandler);
}

WEFT_MPI(Type_extent, MPI_Datatype datatype, MPI_Aint* extent) {
  MPI_Aint lower = 0;
  return PMPI_Type_get_extent(datatype, &lower, extent);
}

WEFT_MPI(Type_lb, MPI_Datatype datatype, MPI_Aint* displacement) {
  MPI_Aint extent = 0;
  return PMPI_Type_get_extent(datatype, displacement, &extent);
}

WEFT_MPI(Type_ub, MPI_Datatype datatype, MPI_Aint* displacement) {
  MPI_Aint extent = 0;
  const int code = PMPI_Type_get_extent(datatype, displacement, &extent);
  if (code == MPI_SUCCESS) *displacement += extent;
  return code;
}

WEFT_MPI(Type_hvector, int count, int blocklength, MPI_Aint stride, MPI_Datatype oldtype,
         MPI_Datatype* newtype) {
  return PMPI_Type_create_hvector(count, blocklength, stride, oldtype, newtype);
}

WEFT_MPI(Type_hindexed, int count, const int blocklengths[], const MPI_Aint displacements[],
         MPI_Datatype oldtype, MPI_Datatype* newtype) {
  return PMPI_Type_create_hindexed(count, blocklengths, displacements, oldtype, newtype);
}

WEFT_MPI(Type_struct, int count, const int blocklengths[], const MPI_Aint displacements[],
         const MPI_Datatype members[], MPI_Datatype* newtype) {
  return PMPI_Type_create_struct(count, blocklengths, displacements, members, newtype);
}

}  // namespace weft::mpi
