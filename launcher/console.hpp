// The launcher's own standard streams. Threads do the reading and writing, because these descriptors are
// shared with other processes and must stay blocking, and a slow reader must not hold up the loop.
#pragma once

#include <deque>
#include <memory>

#include "launcher/line_merger.hpp"
#include "launcher/loop.hpp"
#include "launcher/messages.hpp"
#include "launcher/options.hpp"

namespace weft::launcher {

// Runs blocking calls one after another, and each one's sequel on the loop. It lasts until the process exits.
class Worker {
 public:
  explicit Worker(Mailbox& mailbox) : mailbox_(mailbox) {}

  void start();
  void run(std::function<Action()> call);

 private:
  Mailbox& mailbox_;
  Bell bell_;
  std::mutex mutex_;
  std::deque<std::function<Action()>> calls_;
};

class Console {
 public:
  struct Listener {
    std::function<void(const Credit&)> credit;
    std::function<void(const Input&)> input;
    std::function<void(const std::string& what, int error_number)> broken;
  };

  Console(Loop& loop, const Options& options, Listener listener);

  // Starts the threads, after which the process must neither fork nor destroy this.
  void start();
  // The ranks of job 0, or of one that it spawned, will send output as `first` and the numbers after it.
  // Returns how much of each stream may be on its way at once.
  std::size_t expect_job(int job, int first, Words host_of_each_rank);
  // They have sent all of it.
  void forget_job(int first);
  void on(const Output& output);
  // The launcher's own words, as whole lines.
  void say(Stream stream, const std::string& text);
  // Reads the next piece of standard input.
  void read_input();
  // Writes out all that is held, and then calls `written`.
  void flush(Action written);

 private:
  struct Sink;
  struct JobOutput {
    int number = 0;
    Words hosts;  // by rank
    std::size_t window_bytes = 0;
    bool ended = false;
    std::map<int, std::size_t> unreturned_bytes;  // by source
    std::set<int> in_mid_line;                    // the sources whose files end in part of a line
  };
  static constexpr std::size_t least_window_bytes = 16 * KiB;

  Sink& sink_of(Stream stream);
  void pump(Sink& sink);
  void on_written(Sink& sink, const std::map<int, std::size_t>& bytes_by_source, int error_number);
  std::string expand(const std::string& pattern, int source) const;
  std::string prefix_of(int source) const;
  void write_to_file(const Output& output);
  void return_credit(int source, std::size_t bytes);

  const OutputOptions& options_;
  std::map<int, JobOutput, std::greater<>> jobs_;  // by first rank
  Listener listener_;
  Mailbox mailbox_;
  std::vector<std::shared_ptr<Sink>> sinks_;
  Worker input_worker_{mailbox_};
  Action written_;
  Event ticker_;
};

}  // namespace weft::launcher
