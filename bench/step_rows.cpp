// What applications do between and beside their messages.
#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <thread>

#include "trial.hpp"

namespace bench {
namespace {

using Who = Trial::Who;

// A buffer for each direction between the pair.
class Exchange {
 public:
  explicit Exchange(Trial& trial) : trial_(trial), out_(trial.bytes, trial.rank), in_(trial.bytes) {}

  void send() const { MPI_Send(out_.data(), trial_.count(), MPI_BYTE, trial_.peer, 0, MPI_COMM_WORLD); }
  void receive() const {
    MPI_Recv(in_.data(), trial_.count(), MPI_BYTE, trial_.peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  void start_receive(MPI_Request* request) const {
    MPI_Irecv(in_.data(), trial_.count(), MPI_BYTE, trial_.peer, 0, MPI_COMM_WORLD, request);
  }
  void exchange_around(double computing_seconds) const {
    std::array<MPI_Request, 2> requests{};
    start_receive(requests.data());
    MPI_Isend(out_.data(), trial_.count(), MPI_BYTE, trial_.peer, 0, MPI_COMM_WORLD, &requests[1]);
    if (computing_seconds > 0) compute_for(computing_seconds);
    MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
  }
  template <typename Receive>
  void time_ping_pong(Receive take) const {
    trial_.time(Who::pair, 2, [&] {
      if (trial_.is_origin) send();
      take();
      if (trial_.is_target) send();
    });
    check();
  }
  void check() const { trial_.expect(trial_.peer == MPI_PROC_NULL || in_.holds(trial_.peer)); }

 private:
  Trial& trial_;
  Buffer out_, in_;
};

// Addends, and room for their sums.
struct Sum {
  explicit Sum(const Trial& trial)
      : count(trial.count() / static_cast<int>(sizeof(double))), addends(trial.bytes), sums(trial.bytes) {
    write_addends(addends.data<double>(), count, trial.rank);
  }
  void over(MPI_Comm comm) const {
    MPI_Allreduce(addends.data(), sums.data(), count, MPI_DOUBLE, MPI_SUM, comm);
  }
  bool is_over(int ranks) const { return has_sums(sums.data<double>(), count, ranks); }

  int count;
  Buffer addends, sums;
};

constexpr double long_step_seconds = 0.01, short_step_seconds = 0.0002;

void tail_of_burst(Trial& trial) {
  constexpr int messages = 12;
  const Exchange pair(trial);
  trial.time_part(Who::pair, [&] {
    if (trial.is_origin) {
      pair.send();
      pair.receive();
      for (int i = 0; i < messages; ++i) pair.send();
      return compute_for(0.003);
    }
    pair.receive();
    trial.timed([&] {
      pair.send();
      for (int i = 0; i < messages; ++i) pair.receive();
    });
  });
  pair.check();
}

void after_waiting(Trial& trial) {
  const Exchange pair(trial);
  trial.time_part(Who::pair, [&] {
    if (trial.is_target) return pair.receive(), pair.send();
    compute_for(long_step_seconds);
    trial.timed([&] { pair.send(), pair.receive(); });
  });
  pair.check();
}

void after_computing(Trial& trial) {
  const Sum sum(trial);
  trial.time_part(Who::all, [&] {
    compute_for(long_step_seconds);
    trial.timed([&] { sum.over(MPI_COMM_WORLD); });
  });
  trial.expect(sum.is_over(trial.ranks));
}

void time_exchange(Trial& trial, double computing_seconds) {
  const Exchange pair(trial);
  trial.time(Who::pair, 1, [&] { pair.exchange_around(computing_seconds); });
  pair.check();
}

void overlapped_allreduce(Trial& trial) {
  const Sum sum(trial);
  trial.time(Who::all, 1, [&] {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallreduce(sum.addends.data(), sum.sums.data(), sum.count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD,
                   &request);
    compute_for(short_step_seconds);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  });
  trial.expect(sum.is_over(trial.ranks));
}

void ping_pong_by_probes(Trial& trial) {
  const Exchange pair(trial);
  pair.time_ping_pong([&] {
    for (int found = 0; found == 0;) MPI_Iprobe(trial.peer, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    pair.receive();
  });
}

void ping_pong_by_tests(Trial& trial) {
  const Exchange pair(trial);
  pair.time_ping_pong([&] {
    MPI_Request request = MPI_REQUEST_NULL;
    pair.start_receive(&request);
    for (int done = 0; done == 0;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  });
}

void ping_pong_beside_threads(Trial& trial) {
  constexpr int thread_count = 16;
  std::vector<std::thread> threads;
  threads.reserve(thread_count);
  for (int tag = 1; tag <= thread_count; ++tag) {
    threads.emplace_back([&trial, tag] {
      MPI_Recv(nullptr, 0, MPI_BYTE, trial.peer, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    });
  }
  const Exchange pair(trial);
  pair.time_ping_pong([&] { pair.receive(); });
  for (int tag = 1; tag <= thread_count; ++tag)
    MPI_Send(nullptr, 0, MPI_BYTE, trial.peer, tag, MPI_COMM_WORLD);
  for (std::thread& thread : threads) thread.join();
}

void to_oneself(Trial& trial) {
  const Buffer out(trial.bytes, trial.rank), in(trial.bytes);
  trial.time(Who::all, 1, [&] {
    MPI_Sendrecv(out.data(), trial.count(), MPI_BYTE, trial.rank, 0, in.data(), trial.count(), MPI_BYTE,
                 trial.rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  });
  trial.expect(in.holds(trial.rank));
}

// Each rank has one block for each of `blocks` others. `call` takes both buffers, the counts and the offsets.
template <typename Call>
Buffer time_blocks(Trial& trial, int blocks, Call call) {
  const Buffer out(blocks * trial.bytes);
  Buffer in(blocks * trial.bytes);
  const std::vector<int> counts(blocks, trial.count());
  std::vector<int> offsets(blocks);
  std::exclusive_scan(counts.begin(), counts.end(), offsets.begin(), 0);
  for (const int offset : offsets) write_pattern(out.data() + offset, trial.bytes, trial.rank);
  trial.time(Who::all, 1, [&] { call(out.data(), in.data(), counts.data(), offsets.data()); });
  return in;
}

template <typename Call>
void time_blocks_from_all(Trial& trial, Call call) {
  const Buffer in = time_blocks(trial, trial.ranks, call);
  for (int from = 0; from < trial.ranks; ++from)
    trial.expect(has_pattern(in.data() + from * trial.bytes, trial.bytes, from));
}

void allgatherv(Trial& trial) {
  time_blocks_from_all(trial, [&](char* out, char* in, const int* counts, const int* offsets) {
    MPI_Allgatherv(out, trial.count(), MPI_BYTE, in, counts, offsets, MPI_BYTE, MPI_COMM_WORLD);
  });
}

void alltoallv(Trial& trial) {
  time_blocks_from_all(trial, [&](char* out, char* in, const int* counts, const int* offsets) {
    MPI_Alltoallv(out, counts, offsets, MPI_BYTE, in, counts, offsets, MPI_BYTE, MPI_COMM_WORLD);
  });
}

void neighbours_in_ring(Trial& trial) {
  MPI_Comm ring = MPI_COMM_NULL;
  const int periodic = 1;
  MPI_Cart_create(MPI_COMM_WORLD, 1, &trial.ranks, &periodic, 0, &ring);
  const Buffer in = time_blocks(trial, 2, [&](char* out, char* to, const int*, const int*) {
    MPI_Neighbor_alltoall(out, trial.count(), MPI_BYTE, to, trial.count(), MPI_BYTE, ring);
  });
  trial.expect(has_pattern(in.data() + trial.bytes, trial.bytes, (trial.rank + 1) % trial.ranks));
  MPI_Comm_free(&ring);
}

void scan(Trial& trial) {
  const Sum sum(trial);
  trial.time(Who::all, 1, [&] {
    MPI_Scan(sum.addends.data(), sum.sums.data(), sum.count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  });
  trial.expect(sum.is_over(trial.rank + 1));
}

void short_lived_communicator(Trial& trial) {
  const Sum sum(trial);
  trial.time(Who::all, 1, [&] {
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -trial.rank, &comm);
    for (int use = 0; use < 30; ++use) sum.over(comm);
    MPI_Comm_free(&comm);
  });
  trial.expect(sum.is_over(trial.ranks));
}

template <typename Make>
void time_making_type(Trial& trial, int expected_bytes, Make make) {
  int bytes = 0;
  trial.time(Who::origin, 1, [&] {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    make(&type);
    MPI_Type_commit(&type);
    MPI_Type_size(type, &bytes);
    MPI_Type_free(&type);
  });
  trial.expect(!trial.is_origin || bytes == expected_bytes);
}

void vector_type(Trial& trial) {
  time_making_type(trial, 100 * 2 * 8,
                   [](MPI_Datatype* type) { MPI_Type_vector(100, 2, 50, MPI_DOUBLE, type); });
}

void struct_type(Trial& trial) {
  const std::array lengths{1, 3, 3, 2};
  const std::array<MPI_Aint, 4> offsets{0, 8, 40, 52};
  const std::array<MPI_Datatype, 4> types{MPI_INT, MPI_DOUBLE, MPI_FLOAT, MPI_CHAR};
  time_making_type(trial, 42, [&](MPI_Datatype* type) {
    MPI_Type_create_struct(4, lengths.data(), offsets.data(), types.data(), type);
  });
}

void subarray_type(Trial& trial) {
  const std::array whole{66, 66, 66}, part{64, 1, 64}, start{1, 1, 1};
  time_making_type(trial, 64 * 64 * 8, [&](MPI_Datatype* type) {
    MPI_Type_create_subarray(3, whole.data(), part.data(), start.data(), MPI_ORDER_C, MPI_DOUBLE, type);
  });
}

void indexed_type(Trial& trial) {
  constexpr int blocks = 1000;
  std::array<int, blocks> lengths{}, offsets{};
  for (int i = 0; i < blocks; ++i) lengths[i] = 1 + i * 7 % 3, offsets[i] = 8 * i + i * i % 5;
  time_making_type(trial, 8 * std::accumulate(lengths.begin(), lengths.end(), 0), [&](MPI_Datatype* type) {
    MPI_Type_indexed(blocks, lengths.data(), offsets.data(), MPI_DOUBLE, type);
  });
}

void allocate_fill_free(Trial& trial) {
  trial.time(Who::origin, 1, [&] {
    char* block = nullptr;
    MPI_Alloc_mem(static_cast<MPI_Aint>(trial.bytes + 1), MPI_INFO_NULL, &block);
    std::memset(block, 1, trial.bytes + 1);
    trial.expect(*static_cast<volatile char*>(block + trial.bytes) == 1);
    MPI_Free_mem(block);
  });
}

void accumulate_after_single_update(Trial& trial) {
  const Sum sum(trial);
  double* base = nullptr;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_allocate(static_cast<MPI_Aint>(trial.bytes + sizeof *base), sizeof *base, MPI_INFO_NULL,
                   MPI_COMM_WORLD, &base, &window);
  std::fill_n(base, sum.count + 1, 0);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_lock_all(0, window);
  double fetched = 0;
  const double one = 1;
  if (trial.is_origin) MPI_Fetch_and_op(&one, &fetched, MPI_DOUBLE, trial.peer, sum.count, MPI_SUM, window);
  const long steps = trial.time(Who::origin, 1, [&] {
    MPI_Accumulate(sum.addends.data(), sum.count, MPI_DOUBLE, trial.peer, 0, sum.count, MPI_DOUBLE, MPI_SUM,
                   window);
    MPI_Win_flush(trial.peer, window);
  });
  MPI_Win_unlock_all(window);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, trial.rank, 0, window);
  for (int i = 0; trial.is_target && i < sum.count; ++i) trial.expect(base[i] == (i + 1.0) * steps);
  MPI_Win_unlock(trial.rank, window);
  MPI_Win_free(&window);
}

// clang-format off
[[maybe_unused]] const bool has_step_rows = add_suite({{
    {"burst-tail", "a request and 12 MPI_Send, whose sender then computes", tail_of_burst, {8}, 1},
    {"after-waiting", "a round trip to a rank that has waited 10 ms", after_waiting, {8}, 1},
    {"after-computing", "MPI_Allreduce after 10 ms of computing", after_computing, {8}, 8},
    {"exchange", "MPI_Irecv, MPI_Isend and MPI_Waitall", [](Trial& t) { time_exchange(t, 0); }, {200 * kib}, 1},
    {"overlap", "the same around 200 us of computing",
     [](Trial& t) { time_exchange(t, short_step_seconds); }, {200 * kib}, 1},
    {"overlap-allreduce", "MPI_Iallreduce around the same", overlapped_allreduce, {8, 200 * kib}, 8},
    {"pingpong-probe", "ping-pong with a loop of MPI_Iprobe, one way", ping_pong_by_probes, {8}, 1},
    {"pingpong-test", "the same with a loop of MPI_Test", ping_pong_by_tests, {8}, 1},
    {"threads-pingpong", "ping-pong beside 16 threads in MPI_Recv", ping_pong_beside_threads, {8}, 1},
    {"self", "MPI_Sendrecv to oneself", to_oneself, {8, 64 * kib}, 1},
    {"allgatherv", "MPI_Allgatherv, this size from each rank", allgatherv, {8, 32 * kib}, 1},
    {"alltoallv", "MPI_Alltoallv, this size to each rank", alltoallv, {8, 32 * kib}, 1},
    {"neighbours", "MPI_Neighbor_alltoall in a ring", neighbours_in_ring, {8, 32 * kib}, 1},
    {"scan", "MPI_Scan, a sum of doubles", scan, {8, 32 * kib}, 8},
    {"split", "MPI_Comm_split, 30 MPI_Allreduce and MPI_Comm_free", short_lived_communicator, {8}, 8},
    {"type-vector", "making, committing and freeing a vector type", vector_type, {0}, 0},
    {"type-struct", "the same for a struct of four fields", struct_type, {0}, 0},
    {"type-subarray", "the same for a face of a cube", subarray_type, {0}, 0},
    {"type-indexed", "the same for 1,000 uneven blocks", indexed_type, {0}, 0},
    {"alloc-mem", "MPI_Alloc_mem, filling it and MPI_Free_mem", allocate_fill_free, {128 * kib, 4 * mib}, 1},
    {"accumulate", "MPI_Accumulate and flush, after one MPI_Fetch_and_op", accumulate_after_single_update, {mib}, 8},
}});
// clang-format on

}  // namespace
}  // namespace bench
