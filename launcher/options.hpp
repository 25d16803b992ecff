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

// Whether ranks follow the lines of a hostfile, one to each or as many as it has slots.
enum class Sequence { none, by_lines, by_slots };

struct PlacementOptions {
  Sequence sequence = Sequence::none;
  bool not_here = false;
  int default_slots = 0;  // 0 for one per core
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
  int stride = 1;  // Hydra's -map-by core:N
  std::vector<int> cpu_set;
  bool in_list_order = false;  // each rank gets the next core of cpu_set
  // These two number CPUs as Linux does.
  std::vector<std::vector<int>> pins;  // for the ranks of a host in turn
  std::vector<int> excluded_cpus;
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
  std::string application_file;  // until it has been read
  std::string directory;         // for programs that have none
  std::string search_path;
  std::string default_hostfile;
  std::optional<Words> schedulers;  // none for any
  PlacementOptions placement;
  MemoryPolicy memory;
  bool display_map = false;
  bool report_bindings = false;

  std::string prefix;
  std::string launcher;           // "ssh", "slurm", "fork", or empty to choose
  std::string remote_shell_kind;  // "rsh", "lsf", "blaunch" or "sge", to stand in for ssh
  Words ssh_arguments;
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
  // Those in lower case are MCA parameters. One that stands for an option with no value is true or false.
  const char* variables = "";
};

std::span<const Option> options_table();
std::string usage(const std::string& launcher_name);

// `environment` supplies the values of -x NAME, and the variables that stand for options.
// Throws on anything that it does not understand.
Options parse_command_line(const Words& words, const Words& environment);

}  // namespace weft::launcher
