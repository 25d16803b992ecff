#include "launcher/options.hpp"

#include <algorithm>

#include "launcher/environment.hpp"
#include "launcher/files.hpp"
#include "launcher/messages.hpp"
#include "launcher/option_values.hpp"
#include "launcher/output_pattern.hpp"
#include "runtime/text.hpp"

namespace weft::launcher {

// The words of the command line, from which an option takes its values.
class Arguments {
 public:
  Arguments(const Words& words, const Words& environment) : words_(words), environment_(environment) {}

  bool at_end() const { return next_ == words_.size(); }
  const std::string& peek() const { return words_[next_]; }
  const std::string& take() { return words_[next_++]; }

  // Takes the next word as an option, and applies it.
  void apply_option(Options& options);

  std::string value(bool may_be_empty = false) {
    if (!attached_ && at_end()) fail(Errc::invalid, "%s needs a value", flag_.c_str());
    std::string text = attached_ ? *attached_ : take();
    attached_.reset();
    if (text.empty() && !may_be_empty)
      fail(Errc::invalid, "%s needs a value that is not empty", flag_.c_str());
    return text;
  }

  int count() { return parse_count(flag_, value()); }

  // NAME=value, or else NAME and then the value.
  std::string assignment() {
    const std::string name = variable();
    return name.find('=') != std::string::npos ? name : name + "=" + value(true);
  }

  // NAME=value, or the variables that NAME or NAME* matches.
  Words exported() {
    const std::string pattern = variable();
    if (pattern.find('=') != std::string::npos) return {pattern};
    Words matches = environment_;
    std::erase_if(matches, [&](const std::string& entry) { return !is_among(name_of(entry), pattern); });
    return matches;
  }

  [[noreturn]] void refuse(const std::string& text, const char* wanted) const {
    fail(Errc::invalid, "%s needs %s, not '%s'", flag_.c_str(), wanted, printable(text).c_str());
  }

 private:
  std::string variable() {
    std::string text = value();
    if (text.starts_with('=') || text.starts_with('-')) refuse(text, "the name of a variable");
    return text;
  }

  const Words& words_;
  const Words& environment_;
  std::size_t next_ = 0;
  std::string flag_;
  std::optional<std::string> attached_;  // what followed = in the flag
};

namespace {

void set_per_object(Options& options, Arguments& arguments, Level level, bool wraps) {
  PlacementOptions& placement = options.placement;
  placement.per_object = arguments.count();
  placement.wraps = wraps;
  placement.per_level = level;
}

void add_hosts(Options& options, Arguments& arguments) {
  std::string& list = options.programs.back().host_list;
  list += (list.empty() ? "" : ",") + arguments.value();
}

void export_variables(Options& options, Arguments& arguments) {
  Words& environment =
      options.programs.size() == 1 ? options.environment : options.programs.back().environment;
  for (const std::string& variable : arguments.exported()) set_variable(environment, variable);
}

void set_mca(Options& options, Arguments& arguments) {
  const std::string pair = arguments.assignment();
  options.mca.push_back(pair);
  set_variable(options.environment, "OMPI_MCA_" + pair);
}

void set_launcher(Options& options, Arguments& arguments) {
  const std::string name = arguments.value();
  if (!is_among(name, "ssh slurm fork")) arguments.refuse(name, "ssh, slurm or fork");
  options.launcher = name;
}

void set_input(Options& options, Arguments& arguments) {
  const std::string text = arguments.value();
  const std::int64_t rank = to_integer(text).value_or(-1);
  if (!is_among(text, "all none") && (rank < 0 || rank >= max_job_size))
    arguments.refuse(text, "a rank, all or none");
  options.input_rank = text == "all" ? every_rank : static_cast<int>(rank);
}

void set_fault_tolerance(Options& options, Arguments& arguments) {
  const std::string mode = arguments.value();
  options.fault_tolerant = is_among(lower_case(mode), "ulfm mpi yes true");
  if (!options.fault_tolerant && !is_among(lower_case(mode), "no none false"))
    arguments.refuse(mode, "ulfm or no");
}

void set_universe_size(Options& options, Arguments& arguments) {
  const std::string text = arguments.value();
  options.universe_size = is_among(lower_case(text), "system infinite") ? 0 : parse_count("-usize", text);
}

double parse_timeout(const char* what, const std::string& text) {
  const double seconds = to_real(text).value_or(-1);
  if (seconds < 0 || seconds > 1e9)
    fail(Errc::invalid, "%s needs a number of seconds, not '%s'", what, printable(text).c_str());
  return seconds;
}

// What the environment asks for, unless the command line has said otherwise.
void apply_variables(Options& options, const Words& environment) {
  const std::string cpus = value_of(environment, "SLURM_CPUS_PER_TASK").value_or("");
  if (!cpus.empty() && options.placement.cpus_per_rank == 0)
    options.placement.cpus_per_rank = parse_count("SLURM_CPUS_PER_TASK", cpus);
  const std::string timeout = value_of(environment, "MPIEXEC_TIMEOUT").value_or("");
  if (!timeout.empty() && options.timeout_s == 0)
    options.timeout_s = parse_timeout("MPIEXEC_TIMEOUT", timeout);
}

#define DO(...) []([[maybe_unused]] Options& o, [[maybe_unused]] Arguments& a) { __VA_ARGS__; }

constexpr Option table[] = {
    {"Counts", "-n -np -c", "N", "Start N ranks of this program. With no count, fill the slots.",
     DO(o.programs.back().count = a.count())},
    {"Counts", "-N -npernode", "N", "Put N ranks on each host.",
     DO(set_per_object(o, a, Level::host, false))},
    {"Counts", "-ppn -perhost", "N", "Put N ranks on each host, and go round again if there are more.",
     DO(set_per_object(o, a, Level::host, true))},
    {"Counts", "-npersocket", "N", "Put N ranks on each socket.",
     DO(set_per_object(o, a, Level::package, false))},
    {"Counts", "-usize", "N", "Set MPI_UNIVERSE_SIZE. By default, or with SYSTEM, it is the number of slots.",
     set_universe_size},

    {"Hosts", "-H -host -hosts", "LIST", "Run on these hosts. Each mention is one slot, and host:N is N.",
     add_hosts},
    {"Hosts", "-hostfile -machinefile -f", "FILE", "Run on the hosts in this file.",
     DO(o.programs.back().hostfile = a.value())},
    {"Hosts", "--prefix", "DIR", "Where Weft is installed on the other hosts, if not where it is here.",
     DO(o.prefix = a.value())},
    {"Hosts", "-launcher -bootstrap", "NAME",
     "Reach hosts by ssh or slurm; fork starts all their daemons here.", set_launcher},
    {"Hosts", "-launcher-exec -bootstrap-exec", "COMMAND", "Use this in place of ssh; it sets WEFT_SSH.",
     DO(set_variable(o.environment, "WEFT_SSH=" + a.value()))},

    {"Placement", "--map-by", "POLICY",
     "slot, node, package (or socket), numa, core, hwthread or ppr:N:what; add :PE=n for n cores a rank, or "
     ":OVERSUBSCRIBE.",
     DO(parse_map_by(o.placement, a.value()))},
    {"Placement", "--rank-by", "POLICY",
     "Number the ranks by slot, node, fill, package, numa or core; add :SPAN to go across hosts.",
     DO(parse_rank_by(o.placement, a.value()))},
    {"Placement", "--bind-to", "WHAT",
     "none, package (or socket), numa, l3cache, core or hwthread. By default a host's ranks divide its CPUs.",
     DO(parse_bind_to(o.placement, a.value()))},
    {"Placement", "--rankfile -rf", "FILE", "Place ranks by lines such as 'rank 0=host slot=1:0-3'.",
     DO(o.placement.rankfile = a.value())},
    {"Placement", "--cpu-set --cpu-list", "LIST", "Use only these cores of each host, such as 0-3,8.",
     DO(o.placement.cpu_set = parse_cpu_list(a.value()))},
    {"Placement", "--use-hwthread-cpus", "", "Count hardware threads wherever cores would be counted.",
     DO(o.placement.use_hwthreads = true)},
    {"Placement", "--oversubscribe", "",
     "Allow more ranks than -N or ppr gives. More than the slots always work.",
     DO(o.placement.oversubscribe = true)},
    {"Placement", "--nooversubscribe", "", "Refuse more ranks than slots.",
     DO(o.placement.oversubscribe = false)},
    {"Placement", "--display-map", "", "Print each host's ranks before they start.",
     DO(o.display_map = true)},
    {"Placement", "--report-bindings", "", "Print each rank's CPUs on standard error.",
     DO(o.report_bindings = true)},

    {"Environment", "-x", "NAME[=VALUE]", "Set a variable, or pass it on even if it is one of a host's own.",
     export_variables},
    {"Environment", "-genv", "NAME VALUE", "Set a variable for every program. NAME=VALUE works too.",
     DO(set_variable(o.environment, a.assignment()))},
    {"Environment", "-env", "NAME VALUE", "Set a variable for this program. NAME=VALUE works too.",
     DO(set_variable(o.programs.back().environment, a.assignment()))},
    {"Environment", "-genvall -envall", "", "Pass on the whole environment, which is the default.",
     DO(o.only_variables.reset())},
    {"Environment", "-genvlist -envlist", "NAMES", "Pass on only these variables and Weft's settings.",
     DO(o.only_variables = split(a.value(), ","))},
    {"Environment", "-genvnone -envnone", "", "Pass on only Weft's settings.",
     DO(o.only_variables.emplace())},
    {"Environment", "-wdir -wd", "DIR", "Run this program in this directory.",
     DO(o.programs.back().directory = a.value())},
    {"Environment", "-mca -gmca --prtemca --pmixmca", "NAME VALUE",
     "Set OMPI_MCA_NAME. Weft honours those that choose a network, and accepts the rest.", set_mca},
    {"Environment", "-iface", "NAME", "Carry data over this interface.",
     DO(set_variable(o.environment, "HYDRA_IFACE=" + a.value()))},
    {"Environment", "--mpich-abi", "", "Accepted; programs built with MPICH need no flag.",
     DO(o.mpich_abi = true)},

    {"Input and output", "--tag-output", "", "Begin each line with [1,RANK]<STREAM>:.",
     DO(o.output.tag = "[%J,%r]<%S>: ")},
    {"Input and output", "-l -prepend-rank", "", "Begin each line with [RANK].", DO(o.output.tag = "[%N] ")},
    {"Input and output", "--output-filename", "DIR", "Also write each rank's output under DIR/1/rank.N.",
     DO(o.output.files.fill({literal_pattern(a.value()) + "/%J/rank.%R/%S"}))},
    {"Input and output", "--stdin", "RANK",
     "Give standard input to this rank, to all or to none; by default to 0.", set_input},

    {"Other", "--timeout", "SECONDS",
     "After this long, print what each rank waits for and end with status 110. MPIEXEC_TIMEOUT does the "
     "same.",
     DO(o.timeout_s = parse_timeout("--timeout", a.value()))},
    {"Other", "--profile", "FILE", "Write a page of HTML that shows where the time and the bytes went.",
     DO(o.profile_file = a.value())},
    {"Other", "--with-ft", "MODE", "With ulfm (or mpi), the job goes on when a rank dies; with no, it ends.",
     set_fault_tolerance},
    {"Other", "-disable-auto-cleanup", "", "The same as --with-ft ulfm.", DO(o.fault_tolerant = true)},
    {"Other", "--allow-run-as-root", "", "Accepted; root may always run jobs.", DO()},
    {"Other", "-q --quiet", "", "Print no warnings.", DO(o.quiet = true)},
    {"Other", "-V --version", "", "Print the version.", DO(o.request = Options::Request::version)},
    {"Other", "-h --help", "", "Print the options.", DO(o.request = Options::Request::help)},
};

#undef DO

std::string_view without_dashes(std::string_view flag) { return flag.substr(flag.starts_with("--") ? 2 : 1); }

const Option& find_option(const std::string& flag) {
  Words bare_names;
  Words names;
  for (const Option& option : table) {
    for (const std::string& name : split(option.names, " ")) {
      if (without_dashes(name) == without_dashes(flag)) return option;
      bare_names.emplace_back(without_dashes(name));
      names.push_back(name);
    }
  }
  const auto nearest = std::ranges::find(bare_names, nearest_match(without_dashes(flag), bare_names));
  fail(Errc::invalid, "unknown option %s; did you mean %s? --help lists them all", printable(flag).c_str(),
       names[nearest - bare_names.begin()].c_str());
}

}  // namespace

void Arguments::apply_option(Options& options) {
  const std::string& word = take();
  flag_ = name_of(word);
  if (flag_.size() < word.size()) attached_ = word.substr(flag_.size() + 1);
  find_option(flag_).apply(options, *this);
  if (attached_) fail(Errc::invalid, "%s takes no value", flag_.c_str());
}

std::span<const Option> options_table() { return table; }

std::string usage(const std::string& launcher_name) {
  constexpr std::size_t help_column = 32;
  constexpr std::size_t width = 100;
  std::string text =
      "Usage: " + launcher_name + " [OPTION...] PROGRAM [ARGUMENT...] [: [OPTION...] PROGRAM ...]\n";
  text += "Runs MPI and OpenSHMEM programs. Options take one dash or two, and --option=value works.\n";
  std::string_view section;
  for (const Option& option : table) {
    if (std::exchange(section, option.section) != option.section) text += format("\n%s:\n", option.section);
    std::string line = format("  %s %s", join(split(option.names, " "), ", ").c_str(), option.value);
    bool first = true;
    for (const std::string& word : split(option.help, " ")) {
      if (line.size() + word.size() >= width || (std::exchange(first, false) && line.size() > help_column))
        text += std::exchange(line, "") + "\n";
      line.resize(std::max(line.size(), help_column), ' ');
      line += " " + word;
    }
    text += line + "\n";
  }
  return text;
}

Options parse_command_line(const Words& words, const Words& environment) {
  Options options;
  Arguments arguments(words, environment);
  while (true) {
    while (!arguments.at_end() && arguments.peek().starts_with('-') && arguments.peek() != "--") {
      arguments.apply_option(options);
      if (options.request != Options::Request::run) return options;
    }
    if (!arguments.at_end() && arguments.peek() == "--") arguments.take();
    Words& program = options.programs.back().arguments;
    while (!arguments.at_end() && arguments.peek() != ":") program.push_back(arguments.take());
    if (program.empty() || program[0].empty())
      fail(Errc::invalid, "no program to run; --help shows the usage");
    if (arguments.at_end()) break;
    arguments.take();
    options.programs.emplace_back();
  }
  apply_variables(options, environment);
  return options;
}

}  // namespace weft::launcher
