#include "launcher/console.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "launcher/files.hpp"
#include "launcher/output_pattern.hpp"

namespace weft::launcher {
namespace {

constexpr int own_source = -1;

int source_of(int rank, Stream stream) { return 2 * rank + static_cast<int>(stream); }

bool outputs_are_one_file() {
  struct stat out {};
  struct stat err {};
  return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 && out.st_dev == err.st_dev &&
         out.st_ino == err.st_ino;
}

void wait_until_readable(int fd) {
  pollfd readable{fd, POLLIN};
  poll(&readable, 1, -1);
}

std::string read_some_input() {
  std::string data(64 * KiB, '\0');
  while (true) {
    const ssize_t size = read(STDIN_FILENO, data.data(), data.size());
    if (size < 0 && errno == EAGAIN) {
      wait_until_readable(STDIN_FILENO);
    } else if (size < 0 && errno == EIO && tcgetpgrp(STDIN_FILENO) > 0) {
      usleep(200'000);  // the job is in the background, and may be brought back
    } else if (size >= 0 || errno != EINTR) {
      return data.erase(std::max<ssize_t>(size, 0));
    }
  }
}

}  // namespace

void Worker::start() {
  start_thread("weft-console", [this] {
    while (true) {
      wait_until_readable(bell_.fd());
      bell_.silence();
      std::unique_lock lock(mutex_);
      const auto calls = std::exchange(calls_, {});
      lock.unlock();
      for (const auto& next : calls) mailbox_.post(next());
    }
  }).detach();
}

void Worker::run(std::function<Action()> call) {
  const std::lock_guard lock(mutex_);
  calls_.push_back(std::move(call));
  bell_.ring();
}

struct Console::Sink {
  int fd;
  Worker worker;
  LineMerger merger;
  std::string queued;
  std::map<int, std::size_t> queued_bytes;  // by source
  bool writing = false;
  bool broken = false;
};

Console::Console(Loop& loop, const Options& options, Listener listener)
    : options_(options.output), listener_(std::move(listener)), mailbox_(loop), ticker_(loop, [this] {
        for (const auto& sink : sinks_) {
          sink->merger.tick(monotonic_ns(), sink->writing);
          pump(*sink);
        }
      }) {
  const auto prefix = [this](int source) { return source == own_source ? "" : prefix_of(source); };
  for (int fd = STDOUT_FILENO; fd <= (outputs_are_one_file() ? STDOUT_FILENO : STDERR_FILENO); ++fd) {
    const auto emit = [this, index = sinks_.size()](int source, std::string_view text,
                                                    std::size_t own_bytes) {
      sinks_[index]->queued += text;
      if (source != own_source) sinks_[index]->queued_bytes[source] += own_bytes;
    };
    sinks_.emplace_back(new Sink{fd, Worker(mailbox_), LineMerger(least_window_bytes / 2, {prefix, emit})});
  }
}

void Console::start() {
  for (const auto& sink : sinks_) sink->worker.start();
  input_worker_.start();
}

std::size_t Console::expect_job(int job, int first, Words host_of_each_rank) {
  const int count = static_cast<int>(host_of_each_rank.size());
  const std::size_t window_bytes = std::clamp(4 * MiB / count, least_window_bytes, 256 * KiB);
  jobs_[first] = {job, std::move(host_of_each_rank), window_bytes};
  for (int source = 2 * first; source < 2 * (first + count); ++source) {
    const std::string& pattern = options_.files[source % 2].pattern;
    // A spawned job may share its parent's files.
    if (!pattern.empty())
      create_file(expand(pattern, source), job == 0 || names_the_job(pattern) ? O_TRUNC : 0);
  }
  return window_bytes;
}

void Console::forget_job(int first) {
  jobs_.at(first).ended = true;
  // Output that waits behind another's unfinished line still needs its tag, so its job goes at a later call.
  std::erase_if(jobs_, [this](const auto& entry) {
    const auto& [begin, job] = entry;
    bool gone = job.ended;
    for (const auto& sink : sinks_)
      gone = gone && sink->merger.forget(2 * begin, 2 * (begin + static_cast<int>(job.hosts.size())));
    return gone;
  });
}

std::string Console::expand(const std::string& pattern, int source) const {
  const auto& [first, job] = *jobs_.lower_bound(source / 2);
  return expand_pattern(pattern, {job.number, source / 2 - first, job.hosts, source % 2 != 0});
}

std::string Console::prefix_of(int source) const {
  return (options_.timestamps ? timestamp() : "") +
         (options_.tag.empty() ? "" : expand(options_.tag, source));
}

void Console::write_to_file(const Output& output) {
  const int source = source_of(output.rank, output.stream);
  const OutputOptions::File& wanted = options_.files[source % 2];
  const std::string prefix = wanted.instead ? prefix_of(source) : "";
  std::set<int>& in_mid_line = jobs_.lower_bound(output.rank)->second.in_mid_line;
  const std::string text = with_prefix(prefix, output.data, in_mid_line.erase(source) != 0);
  if (!output.data.ends_with('\n')) in_mid_line.insert(source);
  const std::string path = expand(wanted.pattern, source);
  const Fd file(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (!file || !write_all(file.get(), text)) listener_.broken(path, errno);
}

void Console::return_credit(int source, std::size_t bytes) {
  const auto found = jobs_.lower_bound(source / 2);
  if (found == jobs_.end()) return;
  auto& [first, job] = *found;
  if (job.ended || source / 2 - first >= std::ssize(job.hosts)) return;
  std::size_t& owed = job.unreturned_bytes[source] += bytes;
  if (owed >= job.window_bytes / 4)
    listener_.credit({source / 2, static_cast<Stream>(source % 2), std::exchange(owed, 0)});
}

Console::Sink& Console::sink_of(Stream stream) {
  return stream == Stream::out ? *sinks_.front() : *sinks_.back();
}

void Console::on(const Output& output) {
  const OutputOptions::File& file = options_.files[static_cast<int>(output.stream)];
  if (!file.pattern.empty()) write_to_file(output);
  if (file.instead) return return_credit(source_of(output.rank, output.stream), output.data.size());
  Sink& sink = sink_of(options_.merged ? Stream::out : output.stream);
  sink.merger.add(source_of(output.rank, output.stream), output.data, monotonic_ns());
  pump(sink);
}

void Console::say(Stream stream, const std::string& text) {
  Sink& sink = sink_of(stream);
  sink.merger.add(own_source, text, monotonic_ns());
  pump(sink);
}

void Console::pump(Sink& sink) {
  if (sink.merger.holds_any() && !ticker_.started()) ticker_.start_after(LineMerger::prompt_delay_ns / 2e9);
  if (sink.broken) sink.queued.clear();
  if (!sink.writing && !sink.queued.empty()) {
    sink.writing = true;
    sink.worker.run(
        [this, &sink, text = std::exchange(sink.queued, {}), bytes = std::exchange(sink.queued_bytes, {})] {
          const int error_number = write_all(sink.fd, text) ? 0 : errno;
          return [=, this, &sink] { on_written(sink, bytes, error_number); };
        });
  }
  if (written_ && std::ranges::none_of(sinks_, &Sink::writing)) std::exchange(written_, {})();
}

void Console::on_written(Sink& sink, const std::map<int, std::size_t>& bytes_by_source, int error_number) {
  sink.writing = false;
  sink.broken = error_number != 0;
  if (sink.broken)
    listener_.broken(sink.fd == STDOUT_FILENO ? "standard output" : "standard error", error_number);
  for (const auto& [source, bytes] : bytes_by_source) return_credit(source, bytes);
  pump(sink);
}

void Console::read_input() {
  input_worker_.run([this] { return [this, input = Input{read_some_input()}] { listener_.input(input); }; });
}

void Console::flush(Action written) {
  for (const auto& sink : sinks_) {
    sink->merger.end_all();
    pump(*sink);
  }
  written_ = std::move(written);
  pump(*sinks_.front());
}

}  // namespace weft::launcher
