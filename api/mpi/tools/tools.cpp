// Starting and ending the tools interface, and its categories.
#include "api/mpi/tools/tools.hpp"

#include <numeric>

namespace weft::mpi {
namespace {

struct ToolCategory {
  const char* name;
  const char* help;
  int control_variables;
  int first_performance_variable;
  int performance_variables;
};

std::span<const ToolCategory> tool_categories() {
  static const ToolCategory table[] = {
      {"settings", "The settings, which environment variables of the same names give.",
       static_cast<int>(settings_table().size()), 0, 0},
      {"queues", "The lengths of the matching queues.", 0, 0, queue_variable_count()},
      {"profile", "The counts that mpirun --profile shows.", 0, queue_variable_count(),
       performance_variable_count() - queue_variable_count()}};
  return table;
}

void list_indices(int first, int count, int room, int* indices) {
  check_count("len", room);
  check_array("indices", indices, std::min(count, room));
  std::iota(indices, indices + std::min(count, room), first);
}

int list_no_indices(int category, int room, CallName call = {}) {
  const auto body = [&] {
    row_at(tool_categories(), category);
    check_count("len", room);
  };
  return guarded_tool(body, call);
}

}  // namespace

void give(char* out, int* length, std::string_view text) {
  if (!length) return;
  if (out && *length > 0) out[text.copy(out, *length - 1)] = '\0';
  *length = static_cast<int>(text.size()) + 1;
}

WEFT_MPI(T_init_thread, int required, int* provided) {
  const AnytimeCall held(CallName().text);
  ++tools_initialized;
  give(provided, required);
  return MPI_SUCCESS;
}

WEFT_MPI(T_finalize, void) {
  return guarded_tool([] { --tools_initialized; });
}

WEFT_MPI(T_category_get_num, int* num_cat) {
  return guarded_tool([&] { at("num_cat", num_cat) = static_cast<int>(tool_categories().size()); });
}

// They never do.
WEFT_MPI(T_category_changed, int* update_number) {
  return guarded_tool([&] { at("update_number", update_number) = 0; });
}

WEFT_MPI(T_category_get_index, const char* name, int* cat_index) {
  return guarded_tool([&] { at("cat_index", cat_index) = index_named(tool_categories(), name); });
}

WEFT_MPI(T_category_get_info, int cat_index, char* name, int* name_len, char* desc, int* desc_len,
         int* num_cvars, int* num_pvars, int* num_categories) {
  return guarded_tool([&] {
    const ToolCategory& category = row_at(tool_categories(), cat_index);
    give(name, name_len, category.name);
    give(desc, desc_len, category.help);
    give(num_cvars, category.control_variables);
    give(num_pvars, category.performance_variables);
    give(num_categories, 0);
  });
}

WEFT_MPI(T_category_get_cvars, int cat_index, int len, int indices[]) {
  return guarded_tool(
      [&] { list_indices(0, row_at(tool_categories(), cat_index).control_variables, len, indices); });
}

WEFT_MPI(T_category_get_pvars, int cat_index, int len, int indices[]) {
  return guarded_tool([&] {
    const ToolCategory& category = row_at(tool_categories(), cat_index);
    list_indices(category.first_performance_variable, category.performance_variables, len, indices);
  });
}

WEFT_MPI(T_category_get_categories, int cat_index, int len, int* /*indices*/) {
  return list_no_indices(cat_index, len);
}

WEFT_MPI(T_category_get_events, int cat_index, int len, int* /*indices*/) {
  return list_no_indices(cat_index, len);
}

WEFT_MPI(T_category_get_num_events, int cat_index, int* num_events) {
  return guarded_tool([&] {
    row_at(tool_categories(), cat_index);
    at("num_events", num_events) = 0;
  });
}

}  // namespace weft::mpi
