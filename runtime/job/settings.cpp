#include "runtime/job/settings.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "runtime/job/network_names.hpp"
#include "runtime/job/words.hpp"
#include "runtime/text.hpp"

namespace weft {
namespace {

using Text = const std::string&;

constexpr const char* level_names[] = {"error", "warning", "info", "debug"};

[[noreturn]] void refuse(Text name, Text value, Text wanted) {
  fail(Errc::invalid, "%s=%s: expected %s", name.c_str(), value.c_str(), wanted.c_str());
}

template <auto Member, int Highest>
void parse_number(Settings& settings, Text name, Text value) {
  if (value == "auto" && name.starts_with("UCX_")) return;
  const auto number = value.starts_with("0x") ? to_integer(value.substr(2), 16) : to_integer(value);
  if (!number || *number < 0 || *number > Highest)
    refuse(name, value, format("a number from 0 to %d", Highest));
  settings.*Member = static_cast<int>(*number);
}

template <auto Member>
void parse_seconds(Settings& settings, Text name, Text value) {
  const double seconds = to_real(value).value_or(0);
  if (seconds <= 0 || seconds > 1e9) refuse(name, value, "a positive number of seconds");
  settings.*Member = seconds;
}

template <auto Member>
void parse_flag(Settings& settings, Text name, Text value) {
  settings.*Member = parse_switch(name, value);
}

template <auto Member>
void parse_bytes(Settings& settings, Text name, Text value) {
  settings.*Member = parse_size(name, value);
}

template <auto Member>
void parse_presence(Settings& settings, Text /*name*/, Text /*value*/) {
  settings.*Member = true;
}

void parse_ports(Settings& settings, Text name, Text value) {
  const std::size_t middle = value.find_first_of(":-");
  const std::int64_t lowest = to_integer(value.substr(0, middle)).value_or(0);
  const std::int64_t highest =
      middle == std::string::npos ? 0 : to_integer(value.substr(middle + 1)).value_or(0);
  if (lowest < 1 || highest < lowest || highest > UINT16_MAX) refuse(name, value, "lo:hi, from 1 to 65535");
  settings.lowest_port = static_cast<std::uint16_t>(lowest);
  settings.highest_port = static_cast<std::uint16_t>(highest);
}

void parse_level(Settings& settings, Text name, Text value) {
  const auto* found = std::ranges::find(level_names, lower_case(value == "warn" ? "warning" : value));
  if (found == std::end(level_names)) refuse(name, value, "error, warning, info or debug");
  settings.log_level = static_cast<LogLevel>(found - level_names);
}

void parse_errhandler(Settings& settings, Text name, Text value) {
  if (!is_among(lower_case(value), "mpi_errors_are_fatal mpi_errors_abort mpi_errors_return"))
    refuse(name, value, "mpi_errors_are_fatal, mpi_errors_abort or mpi_errors_return");
  settings.initial_errhandler = lower_case(value);
}

void parse_ssh(Settings& settings, Text name, Text value) {
  if (split(value, " \t").empty()) refuse(name, value, "a command");
  settings.ssh = value;
}

// Ranks may run in different directories, and all must mean the same one.
template <auto Member>
void parse_directory(Settings& settings, Text name, Text value) {
  if (!value.starts_with('/')) refuse(name, value, "an absolute path");
  settings.*Member = value;
}

void parse_connections(Settings& settings, Text name, Text value) {
  if (name != "UCX_TLS") return parse_number<&Settings::rdma_connections, 1 << 20>(settings, name, value);
  if (names_only_datagrams(value)) settings.rdma_connections = 0;
}

void keep_symmetric_size(Settings& settings, Text name, Text value) {
  settings.symmetric_size = value;
  settings.symmetric_size_name = name;
}

std::string as_text(bool on) { return on ? "1" : "0"; }
std::string as_text(int number) { return std::to_string(number); }
std::string as_text(double seconds) { return format("%g", seconds); }
std::string as_text(Text text) { return text; }
std::string as_text(LogLevel level) { return level_names[static_cast<int>(level)]; }

std::string as_text(std::size_t bytes) {
  if (bytes % MiB != 0) return std::to_string(bytes);
  return bytes % GiB == 0 ? format("%zuG", bytes / GiB) : format("%zuM", bytes / MiB);
}

std::string as_text(const TransportChoice& choice) {
  Words names;
  if (choice.shm) names.emplace_back("shm");
  if (choice.rdma) names.emplace_back("rdma");
  if (choice.tcp) names.emplace_back("tcp");
  return join(names, ",");
}

std::string as_text(const DeviceChoice& choice) {
  return choice.names.empty() ? "all" : (choice.exclude ? "^" : "") + join(choice.names, ",");
}

template <class T>
std::string as_text(const std::optional<T>& value) {
  return value ? as_text(*value) : "automatic";
}

template <auto Member>
std::string show(const Settings& settings) {
  return as_text(settings.*Member);
}

std::string show_ports(const Settings& settings) {
  return settings.lowest_port == 0 ? "any" : format("%d:%d", settings.lowest_port, settings.highest_port);
}

using S = Settings;

constexpr Setting table[] = {
    {"WEFT_TRANSPORTS", "list", "shm,rdma,tcp", "UCX_TLS OMPI_MCA_btl FI_PROVIDER",
     "The transports that may carry data, or ^ and those to leave out.", choose_transports,
     show<&S::transports>},
    {"WEFT_DEVICES", "list", "all",
     "UCX_NET_DEVICES OMPI_MCA_btl_tcp_if_include OMPI_MCA_btl_openib_if_include OMPI_MCA_btl_tcp_if_exclude "
     "OMPI_MCA_btl_openib_if_exclude HYDRA_IFACE",
     "The interfaces, subnets and RDMA ports that may carry data (eth0, 10.1.0.0/16, mlx5_2:1), or ^ and "
     "those to leave out.",
     choose_devices, show<&S::devices>},
    {"WEFT_PEER_TIMEOUT", "seconds", "120", "", "How long a host may be silent before it counts as lost.",
     parse_seconds<&S::peer_timeout_s>, show<&S::peer_timeout_s>},
    {"WEFT_PORT_RANGE", "lo:hi", "any", "",
     "The TCP ports that ranks listen on; allow one for each rank of a host.", parse_ports, show_ports},
    {"WEFT_LOG", "level", "warning", "", "How much Weft says: error, warning, info or debug.", parse_level,
     show<&S::log_level>},
    {"WEFT_SSH", "command", "ssh", "", "The command, with any options, that starts a daemon on another host.",
     parse_ssh, show<&S::ssh>},
    {"WEFT_CHECK", "0 or 1", "0", "",
     "Name collectives and symmetric allocations that differ between ranks, and what is left at finalize.",
     parse_flag<&S::check>, show<&S::check>},
    {"WEFT_CROSS_MEMORY_ATTACH", "0 or 1", "1", "",
     "Let large messages on one host be copied straight between processes.",
     parse_flag<&S::cross_memory_attach>, show<&S::cross_memory_attach>},
    {"WEFT_UNEXPECTED_BUDGET", "size", "64M", "",
     "How much a rank keeps of messages that arrive before their receive. Past it, senders wait.",
     parse_bytes<&S::unexpected_budget_bytes>, show<&S::unexpected_budget_bytes>},
    {"WEFT_INITIAL_ERRHANDLER", "name", "mpi_errors_are_fatal", "",
     "The error handler of the predefined communicators, and before MPI_Init.", parse_errhandler,
     show<&S::initial_errhandler>},
    {"WEFT_FOREIGN_BINARIES", "0 or 1", "1", "",
     "Run programs that were built for another MPI library on Weft. With 0 they stay on their own.",
     parse_flag<&S::foreign_binaries>, show<&S::foreign_binaries>},
    {"WEFT_SHARE_STATIC_DATA", "0 or 1", "1", "",
     "Move an OpenSHMEM program's static data into shared memory. With 0 it stays where it is; see "
     "one-sided.md.",
     parse_flag<&S::share_static_data>, show<&S::share_static_data>},
    {"WEFT_NAMES_DIRECTORY", "path", "automatic", "", "Where MPI_Publish_name keeps this user's names.",
     parse_directory<&S::names_directory>, show<&S::names_directory>},
    {"WEFT_RDMA_CONNECTIONS", "number", "automatic", "UCX_TLS",
     "The most reliable connections that a rank may hold on RDMA. 0 means datagrams only.", parse_connections,
     show<&S::rdma_connections>},
    {"WEFT_GID_INDEX", "number", "automatic", "UCX_IB_GID_INDEX",
     "The entry of an RDMA port's GID table to use.", parse_number<&S::gid_index, 255>, show<&S::gid_index>},
    {"WEFT_SERVICE_LEVEL", "number", "0", "UCX_IB_SL", "The service level of RDMA connections.",
     parse_number<&S::service_level, 15>, show<&S::service_level>},
    {"WEFT_TRAFFIC_CLASS", "number", "0", "UCX_IB_TRAFFIC_CLASS", "The traffic class of RDMA connections.",
     parse_number<&S::traffic_class, 255>, show<&S::traffic_class>},
    {"WEFT_PARTITION_KEY", "number", "automatic", "UCX_IB_PKEY", "The InfiniBand partition, such as 0x8001.",
     parse_number<&S::partition_key, 0xffff>, show<&S::partition_key>},
    {"WEFT_RDMA_RETRY_TIME", "seconds", "30", "",
     "About how long a card retries before its peer counts as lost.", parse_seconds<&S::rdma_retry_s>,
     show<&S::rdma_retry_s>},
    {"WEFT_REGISTRATION_BUDGET", "size", "4G", "", "How much memory a rank may register with a card.",
     parse_bytes<&S::registration_budget_bytes>, show<&S::registration_budget_bytes>},
    {"SHMEM_SYMMETRIC_SIZE", "size", "automatic", "SMA_SYMMETRIC_SIZE SHMEM_SYMMETRIC_HEAP_SIZE",
     "The size of each PE's symmetric heap.", keep_symmetric_size, show<&S::symmetric_size>},
    {"SHMEM_VERSION", "any value", "0", "SMA_VERSION", "Print the library's version at start-up.",
     parse_presence<&S::shmem_version>, show<&S::shmem_version>},
    {"SHMEM_INFO", "any value", "0", "SMA_INFO", "Print OpenSHMEM's variables at start-up.",
     parse_presence<&S::shmem_info>, show<&S::shmem_info>},
    {"SHMEM_DEBUG", "any value", "0", "SMA_DEBUG", "Print OpenSHMEM's debugging messages.",
     parse_presence<&S::shmem_debug>, show<&S::shmem_debug>},
};

void warn_of_unknown_names(const std::map<std::string, std::string>& variables,
                           const std::function<void(const std::string&)>& warn) {
  // The compiler wrappers read the first three.
  Words known = {"WEFT_CC", "WEFT_CXX", "WEFT_FC", command_line_names_variable};
  for (const Setting& setting : table) known.emplace_back(setting.name);
  for (const auto& [name, value] : variables) {
    if (!name.starts_with("WEFT_") || name.starts_with("WEFT_INTERNAL_") ||
        std::ranges::count(known, name) != 0)
      continue;
    const std::string near = near_match(name, known);
    warn(name + " is not a setting; " +
         (near.empty() ? "weft-info lists them" : "did you mean " + near + "?"));
  }
}

}  // namespace

std::span<const Setting> settings_table() { return table; }

Settings read_settings(const char* const* environment, const std::function<void(const std::string&)>& warn) {
  std::map<std::string, std::string> variables;
  for (; environment && *environment; ++environment) {
    const std::string_view entry = *environment;
    const std::size_t equals = entry.find('=');
    if (equals != std::string::npos && is_among(entry, "WEFT_* SHMEM_* SMA_* UCX_* OMPI_MCA_* FI_* HYDRA_*"))
      variables.emplace(entry.substr(0, equals), entry.substr(equals + 1));
  }
  warn_of_unknown_names(variables, warn);

  const std::string typed = variables[command_line_names_variable];
  const auto is_binding = [&](Text name) { return name.starts_with("WEFT_") || is_among(name, typed); };
  // Only Open MPI's ob1 sends through the btl components.
  const std::string pml = variables["OMPI_MCA_pml"];
  const std::string mtl = variables["OMPI_MCA_mtl"];
  const bool ignore_btl = is_among(pml, "ucx cm yalla ^ob1");
  if (pml != "ob1" && !mtl.empty() && !mtl.starts_with('^')) variables.erase("OMPI_MCA_btl");
  Settings settings;
  for (const Setting& setting : table) {
    const std::string_view type = setting.type;
    for (Text name : split(format("%s %s", setting.name, setting.other_names), " ")) {
      const auto found = variables.find(name);
      if (found == variables.end() || (found->second.empty() && type != "any value")) continue;
      if (ignore_btl && name.starts_with("OMPI_MCA_btl")) continue;
      try {
        setting.parse(settings, name, found->second);
        if (type != "list") break;
      } catch (const Error&) {
        if (is_binding(name)) throw;
      }
    }
  }
  for (ChoiceOrigin* origin : {&settings.transports.origin, &settings.devices.origin})
    origin->binding = !origin->name.empty() && is_binding(origin->name);
  return settings;
}

bool parse_switch(const std::string& name, const std::string& text) {
  const bool on = is_among(lower_case(text), "1 yes y true t on enable enabled");
  if (!on && !is_among(lower_case(text), "0 no n false f off disable disabled")) refuse(name, text, "0 or 1");
  return on;
}

std::size_t parse_size(const std::string& name, const std::string& text) {
  double number = -1;
  const std::size_t digits =
      std::from_chars(text.data(), text.data() + text.size(), number).ptr - text.data();
  // OpenSHMEM has whatever follows the first letter ignored, as in "20kk" and "1GB".
  const std::size_t unit =
      digits == text.size() ? 0 : std::string_view("bkmgt").find(lower_case(text)[digits]);
  if (std::signbit(number) || !std::isfinite(number) || unit == std::string::npos)
    refuse(name, text, "a size such as 4096, 64M or 1.5G");
  const double bytes = std::ceil(std::ldexp(number, 10 * static_cast<int>(unit)));
  if (bytes >= 0x1p63) refuse(name, text, "a size that an address space can hold");
  return static_cast<std::size_t>(bytes);
}

}  // namespace weft
