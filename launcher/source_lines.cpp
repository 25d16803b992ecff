#include "launcher/source_lines.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "launcher/child.hpp"
#include "launcher/daemon/elf_file.hpp"
#include "launcher/files.hpp"
#include "launcher/loop.hpp"
#include "runtime/text.hpp"

namespace weft::launcher {
namespace {

// Two lines for each offset, its function and its place; or fewer if addr2line is missing or has not finished
// in time.
Words run_addr2line(const std::string& file, const Words& offsets, std::int64_t deadline_ns) {
  const char* search_path = std::getenv("PATH");
  const auto tool = find_program("addr2line", format("%s:/usr/bin", search_path ? search_path : ""));
  const Fd null(open("/dev/null", O_RDWR | O_CLOEXEC));
  if (!tool || !null) return {};
  Words arguments = {*tool, "-fCe", file};
  arguments.insert(arguments.end(), offsets.begin(), offsets.end());
  Pipe output;
  const pid_t pid = spawn({.path = *tool,
                           .arguments = arguments,
                           .standard_fds = {null.get(), output.write_end.get(), null.get()},
                           .signal_when_orphaned = SIGKILL});
  if (pid < 0) return {};
  output.write_end = Fd();
  std::string text;
  for (pollfd readable{output.read_end.get(), POLLIN};
       poll(&readable, 1,
            static_cast<int>(std::max<std::int64_t>(deadline_ns - monotonic_ns(), 0) / 1'000'000)) > 0;) {
    char buffer[4 * KiB];
    const ssize_t size = read(readable.fd, buffer, sizeof buffer);
    if (size <= 0) break;
    text.append(buffer, size);
  }
  kill(pid, SIGKILL);
  waitpid(pid, nullptr, 0);
  return split(text.substr(0, text.rfind('\n') + 1), "\n");
}

// addr2line writes ? or 0 for what it does not know.
std::string source_in(const std::string& answer) {
  const std::string place =
      std::filesystem::path(answer.substr(0, answer.find(" (discriminator"))).lexically_normal();
  if (to_integer(place.substr(place.rfind(':') + 1)).value_or(0) == 0) return {};
  constexpr std::size_t longest = 120;
  return " at " + printable(place.size() <= longest ? place : "..." + place.substr(place.size() - longest));
}

}  // namespace

std::map<std::string, std::string> describe_frames(const Words& frames) {
  constexpr std::int64_t patience_ns = 4'000'000'000;
  const std::int64_t deadline_ns = monotonic_ns() + patience_ns;
  std::map<std::string, std::string> described;
  std::map<std::string, Words> offsets_in;
  for (const std::string& frame : frames) {
    const std::size_t space = frame.find(' ');
    if (described.emplace(frame, "??").second && to_integer(frame.substr(0, space), 16).value_or(-1) >= 0)
      offsets_in[frame.substr(space + 1)].push_back(frame.substr(0, space));
  }
  for (const auto& [file, offsets] : offsets_in) {
    const ElfFile symbols(file);
    Words answers;
    try {
      // Some systems have the C library's debug information, which is slow to read and seldom of use.
      if (file.find("/libc.so") == std::string::npos && file.find("/libc-") == std::string::npos)
        answers = run_addr2line(file, offsets, deadline_ns);
    } catch (const Error&) {
      answers.clear();  // a host that is short of processes or descriptors still gets its report
    }
    answers.resize(2 * offsets.size());
    for (std::size_t i = 0; i < offsets.size(); ++i) {
      // Only the debug information knows the function that a line was inlined from.
      const std::string source = source_in(answers[2 * i + 1]);
      const std::string function =
          source.empty() ? symbols.function_at(to_integer(offsets[i], 16).value_or(0)).value_or("??")
                         : answers[2 * i];
      described[offsets[i] + " " + file] =
          format("%s%s (%s+0x%s)", printable(function).c_str(), source.c_str(), printable(file).c_str(),
                 offsets[i].c_str());
    }
  }
  return described;
}

std::string describe_stack(std::string_view frames, const std::map<std::string, std::string>& described) {
  constexpr int most_frames = 16;
  std::string text;
  int depth = 0;
  for (const std::string& frame : split(frames, "\n")) {
    const std::string& place = described.at(frame);
    text += format("\n  #%d %s", depth, place.c_str());
    if (++depth == most_frames || place.starts_with("main ")) break;
  }
  return text;
}

std::string describe_stack(std::string_view frames) {
  return describe_stack(frames, describe_frames(split(frames, "\n")));
}

}  // namespace weft::launcher
