#include "launcher/daemon/programs.hpp"

#include <fcntl.h>
#include <gnu/libc-version.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <filesystem>
#include <system_error>

#include "launcher/daemon/elf_file.hpp"
#include "launcher/environment.hpp"
#include "launcher/files.hpp"
#include "runtime/job/settings.hpp"
#include "runtime/text.hpp"

namespace weft::launcher {
namespace {

constexpr const char* standard_library = "libmpi_abi.so.1";
constexpr std::string_view loader_name = "/libweft_loader.so";

// Where the loader in this daemon's ranks writes, or -1.
int notices_fd = -1;

std::string bin_folder() {
  const std::string launcher = own_executable();
  return launcher.substr(0, launcher.rfind('/'));
}

// Empty if there is no such file.
std::string real_path(const std::string& path) {
  char resolved[PATH_MAX];
  return realpath(path.c_str(), resolved) ? resolved : "";
}

// Empty if Weft was built without it.
std::string loader_folder() {
  for (const char* place : {"/" WEFT_BIN_TO_LIB "/weft", "/../api/abi/lib/weft"}) {
    std::string folder = real_path(bin_folder() + place);
    if (folder.empty() || real_path(folder + std::string(loader_name)).empty()) continue;
    if (folder.find_first_of(" :") == std::string::npos) return folder;
    // ld.so's lists cannot hold such a name, so keep the folder open and name the descriptor.
    return format("/proc/%d/fd/%d", getpid(), open(folder.c_str(), O_PATH | O_CLOEXEC));
  }
  return {};
}

void append_to(Words& environment, const std::string& name, const std::string& entry) {
  const std::string before = value_of(environment, name).value_or("");
  set_variable(environment, name + "=" + before + (before.empty() ? "" : ":") + entry);
}

// A program that another library's wrapper built, or that was built before Weft was moved, has no way here.
bool finds_this_library(const ElfFile& program, Words& environment) {
  const std::string folder = real_path(bin_folder() + "/" WEFT_BIN_TO_LIB);
  const std::string ours = real_path(folder + "/" + standard_library);
  const Words old_run_path = program.dynamic_names(DT_RPATH);
  const Words run_path = old_run_path.empty() ? program.dynamic_names(DT_RUNPATH) : old_run_path;
  const auto found = find_program(standard_library, join(run_path, ":"));
  if (folder.empty() || ours.empty() || real_path(found.value_or("")) == ours) return true;
  append_to(environment, "LD_LIBRARY_PATH", folder);
  return false;
}

// The loader cannot be in a program that has no dynamic section. api/abi/loader has the same rule for others.
void check_static_program(const ElfFile& program, const std::string& name, bool is_alone,
                          const std::function<void(const Report&)>& report) {
  if (!program.defines("PMPI_Init")) return;
  const std::string text = name + " is linked statically with an MPI library, so it cannot run on Weft; ";
  if (!is_alone && !program.defines("pmix_globals"))
    throw StartError{1, text + "each rank would be a job of its own. Rebuild it"};
  report(Warning{text + "it runs on its own library"});
}

// Before 2.35, glibc slows every call between the libraries of a process that has an auditor. A library that
// is already loaded satisfies a need for its name, whatever the run path says.
bool preload_on_old_glibc(const Words& needed, const std::string& folder, Words& environment) {
  const auto lists = [&](const char* names) {
    return std::ranges::any_of(needed, [&](const std::string& name) { return is_among(name, names); });
  };
  const bool is_mpich = lists("libmpi.so.12");
  if (strverscmp(gnu_get_libc_version(), "2.35") >= 0 || is_mpich == lists("libmpi.so.40")) return false;
  for (const auto& library :
       std::filesystem::directory_iterator(folder + (is_mpich ? "/mpich" : "/openmpi"))) {
    if (library.path().filename() != "libmpi_cxx.so.40") append_to(environment, "LD_PRELOAD", library.path());
  }
  // A sanitizer that is linked in objects to any preload before it, though these replace nothing of its own.
  append_to(environment, "ASAN_OPTIONS", "verify_asan_link_order=0");
  return true;
}

// api/abi/loader says what the loader does.
void offer_loader(const Launch& launch, Child& child, const std::function<void(const Report&)>& report) {
  Words& environment = child.environment;
  Words auditors = split(value_of(environment, "LD_AUDIT").value_or(""), ":");
  if (std::erase_if(auditors, [](const std::string& path) { return path.ends_with(loader_name); }))
    set_variable(environment, "LD_AUDIT=" + join(auditors, ":"));

  const ElfFile file(child.path);
  const Words needed = file.dynamic_names(DT_NEEDED);
  const auto foreign = std::ranges::find_if(needed, [](const std::string& library) {
    return is_among(library, "libmpi.so.* libmpich* libmpifort* libmpi_mpifh* libmpi_usempi* liboshmem.so.*");
  });
  const bool is_standard = std::ranges::count(needed, standard_library) != 0;
  if (is_standard && finds_this_library(file, environment) && foreign == needed.end()) return;
  if (launch.mpich_abi) set_variable(environment, "WEFT_FOREIGN_BINARIES=1");
  const std::string wanted = value_of(environment, "WEFT_FOREIGN_BINARIES").value_or("");
  if (!wanted.empty() && !parse_switch("WEFT_FOREIGN_BINARIES", wanted)) return;
  if (needed.empty()) check_static_program(file, child.arguments[0], launch.host_of_rank.size() == 1, report);

  const std::string folder = loader_folder();
  if (folder.empty()) {
    const char* const cause = "this Weft was built with --disable-mpich-abi";
    if (launch.mpich_abi) fail(Errc::invalid, "--mpich-abi cannot work: %s", cause);
    if (foreign != needed.end()) report(Warning{child.arguments[0] + " stays on " + *foreign + ": " + cause});
    return;
  }
  if (preload_on_old_glibc(needed, folder, environment)) return;
  append_to(environment, "LD_AUDIT", folder + std::string(loader_name));
  if (notices_fd >= 0)
    set_variable(environment, format("WEFT_INTERNAL_NOTICES=/proc/%d/fd/%d", getpid(), notices_fd));
  // Under Valgrind the loader cannot start a process again with the thread-local storage that it needs.
  if (child.path.ends_with("/valgrind"))
    append_to(environment, "GLIBC_TUNABLES", "glibc.rtld.optional_static_tls=16384");
}

// Valgrind would report what PMIx leaks, and the padding in what is sent.
void suppress_known_reports(Child& child) {
  const std::string file = real_path(bin_folder() + "/" WEFT_BIN_TO_LIB "/weft/valgrind.supp");
  if (!file.empty()) child.arguments.insert(child.arguments.begin() + 1, "--suppressions=" + file);
}

StartError cannot_execute(const std::string& program, const std::string& host, int error_number) {
  return {error_number == ENOENT ? 127 : 126, format("cannot run %s on %s: %s", program.c_str(), host.c_str(),
                                                     std::generic_category().message(error_number).c_str())};
}

}  // namespace

LoaderNotices::LoaderNotices(Loop& loop, std::function<void(const Report&)> report) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0) fail_system("make a pipe");
  // Through /proc, one descriptor can be opened for both ways.
  const Fd reader(ends[0]), writer(ends[1]);
  pipe_ = Fd::checked(open(format("/proc/self/fd/%d", ends[0]).c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK),
                      "open a pipe");
  notices_fd = pipe_.get();
  const auto take = [this, report = std::move(report)] {
    std::string lines(64 * KiB, '\0');  // all that a pipe holds, so no line is cut
    lines.resize(std::max<ssize_t>(read(pipe_.get(), lines.data(), lines.size()), 0));
    for (const std::string& line : split(lines, "\n")) {
      if (line[0] == 'E') return report(Failure{Failure::Kind::error, no_rank, 1, line.substr(1)});
      report(Warning{line.substr(1)});
    }
  };
  event_.emplace(loop, pipe_.get(), Event::When::readable, take).start();
}

Child enter_program(const Launch& launch, int number, int host,
                    const std::function<void(const Report&)>& report) {
  const Launch::Program& program = launch.programs[number];
  if (chdir(program.directory.c_str()) != 0) fail_system("enter the directory %s", program.directory.c_str());

  Child child{.arguments = program.arguments, .environment = program.environment};
  for (const std::string& variable : own_environment()) {
    const std::string_view name = name_of(variable);
    if (is_per_host(name) && !value_of(child.environment, name)) child.environment.push_back(variable);
  }

  const std::string& name = program.arguments.at(0);
  const bool bare = name.find('/') == std::string::npos;
  const std::string search_path = bare ? value_of(child.environment, "PATH").value_or(launch.path) : "";
  const auto path = find_program(name, search_path + ":.:" + launch.directory);
  if (!path) throw cannot_execute(name, launch.hosts[host], ENOENT);
  child.path = path->starts_with("././") ? path->substr(2) : *path;

  if (child.path.ends_with("/valgrind")) suppress_known_reports(child);

  offer_loader(launch, child, report);
  return child;
}

pid_t start_program(Child child, const std::string& host) {
  if (const pid_t pid = spawn(child); pid >= 0) return pid;
  const int error_number = errno;
  StartError error = cannot_execute(child.arguments[0], host, error_number);
  const std::string text = try_read_file(child.path).value_or(std::string(1, '\0'));
  if (error_number == ENOENT && text.starts_with("#!"))
    error.text += " (its interpreter, " + printable(text.substr(2, text.find('\n') - 2)) + ")";
  // A shell takes text with no #! line for a script of its own.
  if (error_number != ENOEXEC || text.find('\0') != std::string::npos || text.starts_with(ELFMAG))
    throw error;
  child.arguments[0] = std::exchange(child.path, "/bin/sh");
  child.arguments.insert(child.arguments.begin(), child.path);
  if (const pid_t pid = spawn(child); pid >= 0) return pid;
  throw error;
}

}  // namespace weft::launcher
