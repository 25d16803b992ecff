// What the command line asks for.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "launcher/topology.hpp"
#include "runtime/job/words.hpp"

namespace weft::launcher {

// One of the programs that colons separate.
struct ProgramOptions {
  Words arguments;
  int count = 0;  // 0 fills the slots
  std::string host_list;
  std::string hostfile;
  Words environment;
  std::string directory;
};

// How ranks are laid out, for --map-by and --rank-by.
struct Policy {
  bool across_hosts = false;  // one to each host in turn, and not a host at a time
  Level level = Level::host;  // within a host, one to each of these in turn
};

struct PlacementOptions {
  std::optional<Policy> map_by;
  std::optional<Policy> rank_by;
  int per_object = 0;  // ranks for each object at per_level; 0 goes by slots
  Level per_level = Level::host;
  bool wraps = false;            // whether more ranks than that go round the hosts again
  int cpus_per_rank = 0;         // 0 if not given
  std::optional<Level> bind_to;  // Level::host binds nothing
  bool overload = false;
  bool use_hwthreads = false;
  std::optional<bool> oversubscribe;
  std::vector<int> cpu_set;
  std::string rankfile;
};

// The patterns are those of expand_pattern.
struct OutputOptions {
  struct File {
    std::string pattern;
    bool instead = false;  // of the launcher's own stream
  };

  std::string tag;  // a pattern for the start of each line
  bool timestamps = false;
  bool merged = false;        // standard error goes to standard output
  std::array<File, 2> files;  // for standard output and error
};

struct Options {
  enum class Request { run, help, version };

  Request request = Request::run;
  Words warnings;
  std::vector<ProgramOptions> programs{1};
  PlacementOptions placement;
  MemoryPolicy memory;
  bool display_map = false;
  bool report_bindings = false;

  std::string prefix;
  std::string launcher;  // "ssh", "slurm", "fork", or empty to choose
  Words srun_arguments;
  bool flat_tree = false;  // whether the launcher must start every daemon itself
  Words environment;
  std::optional<Words> only_variables;
  Words mca;

  OutputOptions output;
  int input_rank = 0;
  bool quiet = false;

  double timeout_s = 0;
  std::string profile_file;
  bool stack_traces = false;
  bool print_exit_codes = false;
  bool mpich_abi = false;
  bool fault_tolerant = false;  // whether the job outlives a rank
  int universe_size = 0;        // 0 for the number of slots
};

class Arguments;

// One row of the table that feeds the parser, --help and the manual.
struct Option {
  const char* section;
  const char* names;  // separated by spaces; the parser takes each with one dash or two
  const char* value;  // empty for none
  const char* help;
  void (*apply)(Options& options, Arguments& arguments);
};

std::span<const Option> options_table();
std::string usage(const std::string& launcher_name);

// `environment` supplies the values of -x NAME. Throws on anything that it does not understand.
Options parse_command_line(const Words& words, const Words& environment);

}  // namespace weft::launcher
