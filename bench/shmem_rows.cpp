// OpenSHMEM, in the calls of version 1.4 so that Open MPI runs them too.
#include <shmem.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "trial.hpp"

namespace bench {
namespace {

// A zeroed block of the symmetric heap.
template <typename T>
class Symmetric {
 public:
  explicit Symmetric(std::size_t count)
      : data_(static_cast<T*>(shmem_align(4 * kib, (count + 1) * sizeof(T)))) {
    if (data_ == nullptr)
      throw std::runtime_error("the symmetric heap is too small: set SHMEM_SYMMETRIC_SIZE");
    std::fill_n(data_, count, T{});
    shmem_barrier_all();
  }
  Symmetric(const Symmetric&) = delete;
  Symmetric& operator=(const Symmetric&) = delete;
  ~Symmetric() { shmem_free(data_); }

  T* data() const { return data_; }

 private:
  T* data_;
};

// Runs a row on one zeroed word, in the heap or in static data.
template <void (*time_on)(Trial&, long*)>
void on_heap(Trial& trial) {
  time_on(trial, Symmetric<long>(1).data());
}

template <void (*time_on)(Trial&, long*)>
void on_static(Trial& trial) {
  alignas(64) static long word;
  word = 0;
  time_on(trial, &word);
}

void put_and_wait(Trial& trial, long* word) {
  long turn = 0;
  trial.time(Trial::Who::pair, 2, [&] {
    ++turn;
    if (trial.is_origin) shmem_long_p(word, turn, trial.peer);
    shmem_long_wait_until(word, SHMEM_CMP_GE, turn);
    if (trial.is_target) shmem_long_p(word, turn, trial.peer);
  });
  trial.expect(*word == turn);
}

void get_word(Trial& trial, long* word) {
  *word = trial.rank + 1;
  long differences = 0;
  trial.time(Trial::Who::origin, 1,
             [&] { differences |= shmem_long_g(word, trial.peer) ^ (trial.peer + 1); });
  trial.expect(differences == 0);
}

void fetch_add(Trial& trial, long* word) {
  long expected = 0, differences = 0;
  const long steps = trial.time(Trial::Who::origin, 1, [&] {
    differences |= shmem_long_atomic_fetch_add(word, 1, trial.peer) ^ expected++;
  });
  trial.expect(differences == 0 && (!trial.is_target || *word == steps));
}

void scattered_puts(Trial& trial) {
  constexpr long puts = 1000, words = 1 << 16;
  const auto place = [](long i) { return i * 7919 % words; };
  const Symmetric<long> table(words);
  trial.time(Trial::Who::origin, puts, [&] {
    for (long i = 0; i < puts; ++i) shmem_long_p(table.data() + place(i), i + 1, trial.peer);
    shmem_quiet();
  });
  for (long i = 0; trial.is_target && i < puts; ++i) trial.expect(table.data()[place(i)] == i + 1);
}

enum class Direction { put, get };

void time_heap_transfers(Trial& trial, Direction direction, decltype(shmem_putmem)* transfer, int per_quiet) {
  const std::size_t bytes = per_quiet * trial.bytes;
  const Buffer local(bytes, trial.rank);
  const Symmetric<char> remote(bytes);
  write_pattern(remote.data(), bytes, trial.rank);
  const bool is_put = direction == Direction::put;
  char *to = is_put ? remote.data() : local.data(), *from = is_put ? local.data() : remote.data();
  trial.time(Trial::Who::origin, per_quiet, [&] {
    for (int i = 0; i < per_quiet; ++i)
      transfer(to + i * trial.bytes, from + i * trial.bytes, trial.bytes, trial.peer);
    if (transfer != shmem_getmem) shmem_quiet();
  });
  if (is_put ? trial.is_target : trial.is_origin) trial.expect(has_pattern(to, bytes, trial.peer));
}

void strided_put(Trial& trial) {
  const std::size_t count = trial.bytes / sizeof(long);
  const Buffer local(trial.bytes, 0);
  const Symmetric<long> remote(2 * count);
  trial.time(Trial::Who::origin, 1, [&] {
    shmem_long_iput(remote.data(), local.data<long>(), 2, 1, count, trial.peer);
    shmem_quiet();
  });
  for (std::size_t i = 0; trial.is_target && i < 2 * count; ++i) {
    trial.expect(remote.data()[i] == (i % 2 == 0 ? local.data<long>()[i / 2] : 0));
  }
}

// Successive sums take turns on two sets of arrays, which spares a barrier between them.
void sum_to_all(Trial& trial) {
  const std::size_t count = trial.bytes / sizeof(double);
  const std::size_t work_count = std::max<std::size_t>(count / 2 + 1, SHMEM_REDUCE_MIN_WRKDATA_SIZE);
  const std::size_t sync_count = SHMEM_REDUCE_SYNC_SIZE;
  const Symmetric<double> addends(count), sums(2 * count), work(2 * work_count);
  const Symmetric<long> sync(2 * sync_count);
  std::fill_n(sync.data(), 2 * sync_count, SHMEM_SYNC_VALUE);
  write_addends(addends.data(), count, trial.rank);
  std::size_t set = 0;
  trial.time(Trial::Who::all, 1, [&] {
    set ^= 1;
    shmem_double_sum_to_all(sums.data() + set * count, addends.data(), static_cast<int>(count), 0, 0,
                            trial.ranks, work.data() + set * work_count, sync.data() + set * sync_count);
  });
  trial.expect(has_sums(sums.data(), count, trial.ranks) &&
               has_sums(sums.data() + count, count, trial.ranks));
}

void contended_lock(Trial& trial) {
  const Symmetric<long> lock(1), counter(1);
  trial.time(Trial::Who::all, 1, [&] {
    shmem_set_lock(lock.data());
    shmem_clear_lock(lock.data());
  });
  constexpr int checks = 16;
  for (int i = 0; i < checks; ++i) {
    shmem_set_lock(lock.data());
    shmem_long_p(counter.data(), shmem_long_g(counter.data(), 0) + 1, 0);
    shmem_quiet();
    shmem_clear_lock(lock.data());
  }
  shmem_barrier_all();
  trial.expect(!trial.is_origin || *counter.data() == checks * trial.ranks);
}

// The origin has just had the lock twice, lets go of it and computes.
void lock_handed_on(Trial& trial) {
  const Symmetric<long> lock(1), held(1);
  long turn = 0;
  trial.time_part(Trial::Who::all, [&] {
    ++turn;
    if (trial.is_origin) {
      shmem_set_lock(lock.data());
      shmem_clear_lock(lock.data());
      shmem_set_lock(lock.data());
      shmem_long_p(held.data(), turn, trial.peer);
      shmem_clear_lock(lock.data());
      compute_for(0.003);
    } else if (trial.is_target) {
      shmem_long_wait_until(held.data(), SHMEM_CMP_GE, turn);
      trial.timed([&] { shmem_set_lock(lock.data()); });
      trial.expect(*held.data() == turn);
      shmem_clear_lock(lock.data());
    }
    shmem_barrier_all();
  });
}

// The target asks for twelve puts, after which the origin computes.
void tail_of_puts(Trial& trial) {
  constexpr int puts = 12;
  const Symmetric<long> words(puts);
  long turn = 0;
  trial.time_part(Trial::Who::all, [&] {
    ++turn;
    if (trial.is_origin) {
      shmem_long_wait_until(words.data(), SHMEM_CMP_GE, turn);
      for (int i = 0; i < puts; ++i) shmem_long_p(words.data() + i, turn, trial.peer);
      compute_for(0.003);
    } else if (trial.is_target) {
      trial.timed([&] {
        shmem_long_p(words.data(), turn, trial.peer);
        for (int i = 0; i < puts; ++i) shmem_long_wait_until(words.data() + i, SHMEM_CMP_GE, turn);
      });
    }
    shmem_barrier_all();
  });
  trial.expect(!trial.is_target || std::count(words.data(), words.data() + puts, turn) == puts);
}

void malloc_and_free(Trial& trial) {
  trial.time(Trial::Who::all, 1, [&] {
    void* block = shmem_malloc(trial.bytes);
    trial.expect(block != nullptr);
    shmem_free(block);
  });
}

// clang-format off
[[maybe_unused]] const bool has_shmem_rows = add_suite({{
    {"shmem-pingpong", "shmem_p and wait, one way, in the heap", on_heap<put_and_wait>, {8}, 0},
    {"shmem-pingpong-static", "the same on a static variable", on_static<put_and_wait>, {8}, 0},
    {"shmem-p", "1,000 scattered shmem_p and a quiet, per put", scattered_puts, {8}, 0},
    {"shmem-g", "shmem_g in the heap", on_heap<get_word>, {8}, 0},
    {"shmem-g-static", "the same on a static variable", on_static<get_word>, {8}, 0},
    {"shmem-fetch-add", "shmem_atomic_fetch_add in the heap", on_heap<fetch_add>, {8}, 0},
    {"shmem-fetch-add-static", "the same on a static variable", on_static<fetch_add>, {8}, 0},
    {"shmem-put", "shmem_putmem and quiet",
     [](Trial& t) { time_heap_transfers(t, Direction::put, shmem_putmem, 1); }, {8, mib}, 1},
    {"shmem-get", "shmem_getmem",
     [](Trial& t) { time_heap_transfers(t, Direction::get, shmem_getmem, 1); }, {8, mib}, 1},
    {"shmem-put-stream", "64 shmem_putmem_nbi and a quiet, per put",
     [](Trial& t) { time_heap_transfers(t, Direction::put, shmem_putmem_nbi, t.in_flight()); }, {8, 128 * kib}, 1},
    {"shmem-get-stream", "64 shmem_getmem_nbi and a quiet, per get",
     [](Trial& t) { time_heap_transfers(t, Direction::get, shmem_getmem_nbi, t.in_flight()); }, {8, 128 * kib}, 1},
    {"shmem-iput", "shmem_iput of longs to stride 2, and quiet", strided_put, {8 * kib}, 8},
    {"shmem-barrier", "shmem_barrier_all", [](Trial& t) { t.time(Trial::Who::all, 1, shmem_barrier_all); }, {0}, 0},
    {"shmem-sum", "shmem_double_sum_to_all", sum_to_all, {8, 64 * kib}, 8},
    {"shmem-lock", "shmem_set_lock and shmem_clear_lock on every PE", contended_lock, {0}, 0},
    {"shmem-lock-handover", "shmem_set_lock, while the last holder computes", lock_handed_on, {0}, 0},
    {"shmem-burst-tail", "a request and 12 shmem_p, whose sender then computes", tail_of_puts, {8}, 0},
    {"shmem-malloc", "shmem_malloc and shmem_free", malloc_and_free, {kib}, 0},
}, shmem_init, shmem_finalize, shmem_barrier_all});
// clang-format on

}  // namespace
}  // namespace bench
