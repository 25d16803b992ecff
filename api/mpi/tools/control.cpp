// Control variables: the settings, as texts in the words of their environment variables.
#include <unistd.h>

#include <cstdlib>

#include "api/mpi/tools/tools.hpp"

namespace weft::mpi {
namespace {

constexpr std::size_t setting_text_bytes = 1024;

constinit HandleTable<const Setting, MPI_T_cvar_handle, const Setting*> control_handles{
    {MPI_T_ERR_INVALID_HANDLE, "handle", "control variable handle", "MPI_T_CVAR_HANDLE_NULL"}};

std::string value_in_force(const Setting& setting) {
  if (const Process* started = Process::current()) return setting.show(started->settings);
  return setting.show(read_settings(environ, [](const std::string&) {}));
}

// The runtime reads the environment once, as it starts.
void write_setting(const Setting& setting, const char* value) {
  if (Process::current()) fail(MPI_T_ERR_CVAR_SET_NEVER, "the runtime has started");
  if (std::string_view(value) == setting.default_value) {
    unsetenv(setting.name);
    if (value_in_force(setting) == value) return;
  }
  Settings trial;
  setting.parse(trial, setting.name, value);
  if (setenv(setting.name, value, 1) != 0) throw std::bad_alloc();
}

}  // namespace

WEFT_MPI(T_cvar_get_num, int* num_cvar) {
  return guarded_tool([&] { at("num_cvar", num_cvar) = static_cast<int>(settings_table().size()); });
}

WEFT_MPI(T_cvar_get_index, const char* name, int* cvar_index) {
  return guarded_tool([&] { at("cvar_index", cvar_index) = index_named(settings_table(), name); });
}

WEFT_MPI(T_cvar_get_info, int cvar_index, char* name, int* name_len, int* verbosity, MPI_Datatype* datatype,
         MPI_T_enum* enumtype, char* desc, int* desc_len, int* bind, int* scope) {
  return guarded_tool([&] {
    const Setting& setting = row_at(settings_table(), cvar_index);
    give(name, name_len, setting.name);
    give(verbosity, MPI_T_VERBOSITY_USER_BASIC);
    give(datatype, MPI_CHAR);
    give(enumtype, MPI_T_ENUM_NULL);
    give(desc, desc_len, setting.help);
    give(bind, MPI_T_BIND_NO_OBJECT);
    give(scope, MPI_T_SCOPE_ALL_EQ);
  });
}

WEFT_MPI(T_cvar_handle_alloc, int cvar_index, void* /*obj_handle*/, MPI_T_cvar_handle* handle, int* count) {
  return guarded_tool([&] {
    const Setting& setting = row_at(settings_table(), cvar_index);
    check_pointer("handle", handle);
    at("count", count) = setting_text_bytes;
    *handle = control_handles.add(&setting);
  });
}

WEFT_MPI(T_cvar_handle_free, MPI_T_cvar_handle* handle) {
  return guarded_tool([&] {
    control_handles.get(at("handle", handle));
    control_handles.remove(std::exchange(*handle, MPI_T_CVAR_HANDLE_NULL));
  });
}

WEFT_MPI(T_cvar_read, MPI_T_cvar_handle handle, void* buf) {
  return guarded_tool([&] {
    copy_text("buf", static_cast<char*>(buf), setting_text_bytes,
              value_in_force(control_handles.get(handle)));
  });
}

WEFT_MPI(T_cvar_write, MPI_T_cvar_handle handle, const void* buf) {
  return guarded_tool([&] {
    const Setting& setting = control_handles.get(handle);
    check_pointer("buf", buf);
    write_setting(setting, static_cast<const char*>(buf));
  });
}

}  // namespace weft::mpi
