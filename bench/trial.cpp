#include "trial.hpp"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <new>
#include <utility>

#include "line_probe.hpp"

namespace bench {
namespace {

int ask_world(int (*query)(MPI_Comm, int*)) {
  int answer = 0;
  query(MPI_COMM_WORLD, &answer);
  return answer;
}

double seconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

unsigned char pattern_byte(std::size_t place, int seed) {
  const auto mixed = static_cast<std::uint32_t>(place + 40503 * static_cast<std::size_t>(seed)) * 2654435761U;
  return static_cast<unsigned char>(mixed >> 24 | 1);
}

}  // namespace

std::vector<Suite>& suites() {
  static std::vector<Suite> all;
  return all;
}

bool add_suite(Suite suite) {
  suites().push_back(std::move(suite));
  return true;
}

Trial::Trial(const Suite& suite, const Schedule& schedule, std::size_t size_bytes)
    : bytes(size_bytes),
      rank(ask_world(MPI_Comm_rank)),
      ranks(ask_world(MPI_Comm_size)),
      is_origin(rank == 0),
      is_target(rank == ranks - 1),
      peer(is_origin || is_target ? ranks - 1 - rank : MPI_PROC_NULL),
      suite_(suite),
      schedule_(schedule) {}

long Trial::time_loop(double operations, const std::function<void(long)>& loop) {
  long total_steps = 0;
  // The slowest rank's times, so that every rank decides alike how many steps come next.
  struct Seconds {
    double whole, counted;
  };
  const auto seconds_for = [&](long steps) {
    suite_.barrier();
    untimed_seconds_ = 0;
    const auto start = std::chrono::steady_clock::now();
    loop(steps);
    const double whole = seconds_since(start);
    Seconds seconds{whole, part_seconds_ ? std::exchange(*part_seconds_, 0) : whole - untimed_seconds_};
    suite_.barrier();
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 2, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    total_steps += steps;
    return seconds;
  };
  const auto line_ns = [&] { return schedule_.probe != nullptr ? schedule_.probe->one_way_ns() : 0; };

  // Warm up, then find the steps that fill a batch. Two runs must agree, since one may have been interrupted.
  seconds_for(1);
  long steps = 1;
  for (int long_runs = 0; long_runs < 2;) {
    const double shortfall = schedule_.batch_seconds / seconds_for(steps).whole;
    if (shortfall < 1.5) {
      ++long_runs;
    } else {
      steps = static_cast<long>(steps * std::min(shortfall, 16.0)) + 1;
    }
  }

  double before_ns = line_ns();
  for (int batch = 0; batch < schedule_.batches; ++batch) {
    const double ns = seconds_for(steps).counted * 1e9 / (steps * operations);
    const double after_ns = line_ns();
    batches_.push_back({ns, before_ns, after_ns});
    before_ns = after_ns;
  }
  return total_steps;
}

void Trial::untimed(const std::function<void()>& part) {
  const auto start = std::chrono::steady_clock::now();
  part();
  untimed_seconds_ += seconds_since(start);
}

void compute_for(double seconds) {
  for (const auto start = std::chrono::steady_clock::now(); seconds_since(start) < seconds;) {
  }
}

bool Trial::correct_everywhere() const {
  int correct = correct_ ? 1 : 0;
  MPI_Allreduce(MPI_IN_PLACE, &correct, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  return correct_ && correct == 1;
}

int Trial::in_flight() const {
  return static_cast<int>(std::clamp<std::size_t>(64 * mib / std::max<std::size_t>(bytes, 1), 1, 64));
}

void write_pattern(void* data, std::size_t bytes, int seed) {
  for (std::size_t i = 0; i < bytes; ++i) static_cast<unsigned char*>(data)[i] = pattern_byte(i, seed);
}

bool has_pattern(const void* data, std::size_t bytes, int seed) {
  for (std::size_t i = 0; i < bytes; ++i) {
    if (static_cast<const unsigned char*>(data)[i] != pattern_byte(i, seed)) return false;
  }
  return true;
}

void write_addends(double* addends, std::size_t count, int rank) {
  for (std::size_t i = 0; i < count; ++i) addends[i] = (i + 1.0) * (rank + 1);
}

bool has_sums(const double* sums, std::size_t count, int ranks) {
  for (std::size_t i = 0; i < count; ++i) {
    if (sums[i] != (i + 1.0) * ranks * (ranks + 1) / 2) return false;
  }
  return true;
}

Buffer::Buffer(std::size_t bytes)
    : bytes_(bytes), memory_(std::aligned_alloc(4 * kib, (bytes / (4 * kib) + 1) * 4 * kib), std::free) {
  if (!memory_) throw std::bad_alloc();
  std::memset(data(), 0, bytes);
}

}  // namespace bench
