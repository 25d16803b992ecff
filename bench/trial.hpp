// What a row of weft-bench is written against. This folder also builds with other libraries' wrappers, so it
// uses only the standard APIs and nothing else of Weft.
#pragma once

#include <mpi.h>

#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace bench {

inline constexpr std::size_t kib = 1024, mib = 1024 * kib;

class LineProbe;
class Trial;

struct Row {
  const char* name;
  const char* help;
  void (*run)(Trial&);
  std::vector<std::size_t> sizes;  // in bytes, when the user names none
  std::size_t size_unit;           // other sizes must be multiples of this; 0 if there are no others
};

// The rows of one API. Each file of rows adds its own, so a build has the APIs whose files it links.
struct Suite {
  std::vector<Row> rows;
  void (*init)() = [] {};
  void (*finalize)() = [] {};
  void (*barrier)() = [] { MPI_Barrier(MPI_COMM_WORLD); };
};
std::vector<Suite>& suites();
bool add_suite(Suite suite);

struct Schedule {
  int batches = 9;
  double batch_seconds = 0.005;
  LineProbe* probe = nullptr;
  std::string directory = ".";  // for the rows that make a file
};

struct Batch {
  double ns_per_operation;
  double line_before_ns, line_after_ns;
};

// One row at one size. Pairs are the first rank, the origin, and the last, the target.
class Trial {
 public:
  enum class Who { origin, pair, all };

  Trial(const Suite& suite, const Schedule& schedule, std::size_t size_bytes);

  // Times `step`, which does `operations` of what the row reports, on the ranks that `who` names. Every rank
  // calls this. Returns how often the step ran on them.
  template <typename Step>
  long time(Who who, double operations, Step step) {
    const bool takes_part = who == Who::all || is_origin || (who == Who::pair && is_target);
    return time_loop(operations, [&](long steps) {
      if (!takes_part) return;
      for (long i = 0; i < steps; ++i) step();
    });
  }
  // The same where only one part of a step counts, which it runs through timed() on the ranks that wait for
  // it.
  template <typename Step>
  void time_part(Who who, Step step) {
    part_seconds_ = 0;
    time(who, 1, step);
  }
  template <typename Part>
  void timed(Part part) {
    const auto start = std::chrono::steady_clock::now();
    part();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    part_seconds_ = part_seconds_.value_or(0) + taken.count();
  }
  // For a part of a step that only prepares it.
  void untimed(const std::function<void()>& part);
  void expect(bool condition) { correct_ = correct_ && condition; }

  bool correct_everywhere() const;
  const std::vector<Batch>& batches() const { return batches_; }
  // How many transfers a row keeps in flight: 64, or fewer where their buffers would pass 64 MiB.
  int in_flight() const;
  const std::string& directory() const { return schedule_.directory; }
  int count() const { return static_cast<int>(bytes); }

  const std::size_t bytes;
  const int rank, ranks;
  const bool is_origin, is_target;
  const int peer;  // the other of the pair; MPI_PROC_NULL on the ranks between

 private:
  long time_loop(double operations, const std::function<void(long)>& loop);

  const Suite& suite_;
  const Schedule& schedule_;
  std::vector<Batch> batches_;
  double untimed_seconds_ = 0;
  std::optional<double> part_seconds_;
  bool correct_ = true;
};

// Keeps the CPU busy with no call of the library.
void compute_for(double seconds);

// Each seed has its own pattern, in which a byte is never zero and depends on its place.
void write_pattern(void* data, std::size_t bytes, int seed);
bool has_pattern(const void* data, std::size_t bytes, int seed);

// Addends for a sum over all ranks, and whether `sums` is that sum.
void write_addends(double* addends, std::size_t count, int rank);
bool has_sums(const double* sums, std::size_t count, int ranks);

// Page-aligned, touched memory: zeros, or a seed's pattern.
class Buffer {
 public:
  explicit Buffer(std::size_t bytes);
  Buffer(std::size_t bytes, int seed) : Buffer(bytes) { write_pattern(data(), bytes, seed); }

  template <typename T = char>
  T* data() const {
    return static_cast<T*>(memory_.get());
  }
  bool holds(int seed) const { return has_pattern(data(), bytes_, seed); }

 private:
  std::size_t bytes_;
  std::unique_ptr<void, void (*)(void*)> memory_;
};

}  // namespace bench
