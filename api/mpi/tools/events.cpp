// Weft has no events, sources of them or enumerations, so no index, name or handle of one is valid.
#include "api/mpi/tools/tools.hpp"

namespace weft::mpi {

WEFT_MPI(T_event_get_num, int* num_events) {
  return guarded_tool([&] { at("num_events", num_events) = 0; });
}

WEFT_MPI(T_source_get_num, int* num_sources) {
  return guarded_tool([&] { at("num_sources", num_sources) = 0; });
}

#define WEFT_NO_SUCH(what, name, ...)                                             \
  WEFT_MPI(T_##name, __VA_ARGS__) {                                               \
    return guarded_tool([] { fail(MPI_T_ERR_INVALID_##what, "there is none"); }); \
  }

// NOLINTBEGIN(readability-named-parameter)
WEFT_NO_SUCH(NAME, event_get_index, const char*, int*)
WEFT_NO_SUCH(INDEX, event_get_info, int, char*, int*, int*, MPI_Datatype*, MPI_Aint*, int*, MPI_T_enum*,
             MPI_Info*, char*, int*, int*)
WEFT_NO_SUCH(INDEX, event_handle_alloc, int, void*, MPI_Info, MPI_T_event_registration*)
WEFT_NO_SUCH(INDEX, source_get_info, int, char*, int*, char*, int*, MPI_T_source_order*, MPI_Count*,
             MPI_Count*, MPI_Info*)
WEFT_NO_SUCH(INDEX, source_get_timestamp, int, MPI_Count*)
WEFT_NO_SUCH(HANDLE, enum_get_info, MPI_T_enum, int*, char*, int*)
WEFT_NO_SUCH(HANDLE, enum_get_item, MPI_T_enum, int, int*, char*, int*)
WEFT_NO_SUCH(HANDLE, event_callback_get_info, MPI_T_event_registration, MPI_T_cb_safety, MPI_Info*)
WEFT_NO_SUCH(HANDLE, event_callback_set_info, MPI_T_event_registration, MPI_T_cb_safety, MPI_Info)
WEFT_NO_SUCH(HANDLE, event_copy, MPI_T_event_instance, void*)
WEFT_NO_SUCH(HANDLE, event_get_source, MPI_T_event_instance, int*)
WEFT_NO_SUCH(HANDLE, event_get_timestamp, MPI_T_event_instance, MPI_Count*)
WEFT_NO_SUCH(HANDLE, event_handle_free, MPI_T_event_registration, void*, MPI_T_event_free_cb_function*)
WEFT_NO_SUCH(HANDLE, event_handle_get_info, MPI_T_event_registration, MPI_Info*)
WEFT_NO_SUCH(HANDLE, event_handle_set_info, MPI_T_event_registration, MPI_Info)
WEFT_NO_SUCH(HANDLE, event_read, MPI_T_event_instance, int, void*)
WEFT_NO_SUCH(HANDLE, event_register_callback, MPI_T_event_registration, MPI_T_cb_safety, MPI_Info, void*,
             MPI_T_event_cb_function*)
WEFT_NO_SUCH(HANDLE, event_set_dropped_handler, MPI_T_event_registration, MPI_T_event_dropped_cb_function*)
// NOLINTEND(readability-named-parameter)

}  // namespace weft::mpi
