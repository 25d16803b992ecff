#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/bytes.hpp"
#include "runtime/log.hpp"

namespace weft {

// A choice of networks. One made through Weft's own names or on the command line is binding; one that was
// only inherited under another library's name is passed over where it cannot be met.
struct ChoiceOrigin {
  std::string name;  // as the user wrote it; empty for the default
  bool binding = false;
};

struct TransportChoice {
  bool shm = true;
  bool rdma = true;
  bool tcp = true;
  ChoiceOrigin origin;
};

struct DeviceChoice {
  std::vector<std::string> names;  // eth0, 10.1.0.0/16, mlx5_2 or mlx5_2:1; none means all
  bool exclude = false;            // the list began with ^
  ChoiceOrigin origin;
};

struct Settings {
  TransportChoice transports;
  DeviceChoice devices;
  double peer_timeout_s = 120;
  std::uint16_t lowest_port = 0;  // 0 for any port
  std::uint16_t highest_port = 0;
  LogLevel log_level = LogLevel::warning;
  std::string ssh = "ssh";
  bool check = false;
  bool cross_memory_attach = true;
  std::size_t unexpected_budget_bytes = 64 * MiB;
  std::string initial_errhandler = "mpi_errors_are_fatal";
  bool foreign_binaries = true;
  bool share_static_data = true;
  std::optional<std::string> names_directory;

  std::optional<int> rdma_connections;
  std::optional<int> gid_index;
  int service_level = 0;
  int traffic_class = 0;
  std::optional<int> partition_key;
  double rdma_retry_s = 30;
  std::size_t registration_budget_bytes = 4 * GiB;

  // OpenSHMEM's own. The size stays text until it is needed, so that a bad one stops no MPI program.
  std::optional<std::string> symmetric_size;
  std::string symmetric_size_name;
  bool shmem_version = false;
  bool shmem_info = false;
  bool shmem_debug = false;
};

// One row of the table that feeds the parser, weft-info and the manual.
struct Setting {
  const char* name;
  const char* type;
  const char* default_value;
  const char* other_names;  // separated by spaces, the strongest first
  const char* help;
  void (*parse)(Settings& settings, const std::string& name, const std::string& value);
  std::string (*show)(const Settings& settings);  // the value in force
};

std::span<const Setting> settings_table();

// The launcher lists in this variable the names that its command line set, which makes them binding.
inline constexpr const char* command_line_names_variable = "WEFT_COMMAND_LINE_NAMES";

// Reads NAME=value strings. Throws on a bad value; `warn` hears of unknown WEFT_ names.
Settings read_settings(const char* const* environment, const std::function<void(const std::string&)>& warn);

// 1, yes, on and their like, or their opposites. Throws an error that names the setting.
bool parse_switch(const std::string& name, const std::string& text);
// A number with an optional fraction and k, m, g or t. Throws an error that names the setting.
std::size_t parse_size(const std::string& name, const std::string& text);

}  // namespace weft
