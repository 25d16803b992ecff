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
#include "runtime/bytes.hpp"
#include "runtime/error.hpp"
#include "runtime/text.hpp"

namespace weft::launcher {
namespace {

// For each offset its address, and a function and a place for each level of inlining; or less if addr2line is
// missing or has not finished in time.
Words run_addr2line(const std::string& file, const Words& offsets, std::int64_t deadline_ns) {
  const char* search_path = std::getenv("PATH");
  const auto tool = find_program("addr2line", format("%s:/usr/bin", search_path ? search_path : ""));
  const Fd null(open("/dev/null", O_RDWR | O_CLOEXEC));
  if (!tool || !null) return {};
  Words arguments = {*tool, "-aifCe", file};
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
    auto answer = answers.begin();
    for (const std::string& offset : offsets) {
      const std::string binary = format(" (%s+0x%s)", printable(file).c_str(), offset.c_str());
      Words levels;
      if (answer != answers.end()) ++answer;
      for (; answers.end() - answer >= 2 && !answer->starts_with("0x"); answer += 2) {
        if (const std::string source = source_in(answer[1]); !source.empty())
          levels.push_back(printable(answer[0]) + source + binary);
      }
      if (levels.empty())
        levels.push_back(printable(symbols.function_at(to_integer(offset, 16).value_or(0)).value_or("??")) +
                         binary);
      described[offset + " " + file] = join(levels, "\n");
    }
  }
  return described;
}

std::string describe_stack(std::string_view frames, const std::map<std::string, std::string>& described) {
  constexpr int most_frames = 16;
  std::string text;
  int depth = 0;
  for (const std::string& frame : split(frames, "\n")) {
    for (const std::string& place : split(described.at(frame), "\n")) {
      text += format("\n  #%d %s", depth, place.c_str());
      if (++depth == most_frames || place.starts_with("main ")) return text;
    }
  }
  return text;
}

std::string describe_stack(std::string_view frames) {
  return describe_stack(frames, describe_frames(split(frames, "\n")));
}

}  // namespace weft::launcher
