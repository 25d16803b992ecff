// MPI's collectives as a program calls them. The algorithms have their own tests; these are about arguments.
#include <gtest/gtest.h>
#include <mpi.h>
#include <unistd.h>

#include <fstream>
#include <numeric>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "tests/support/mpi_errors.hpp"

namespace {

using weft::test::class_of;
using Ints = std::vector<int>;

// Appends the digits of the right operand to those of the left, in base 4.
void append_digits(void* in, void* inout, int* count, MPI_Datatype* /*type*/) {
  for (int i = 0; i < *count; ++i) {
    int& right = static_cast<int*>(inout)[i];
    unsigned left = static_cast<int*>(in)[i];
    for (unsigned rest = right; rest != 0; rest /= 4) left *= 4;
    right = static_cast<int>((left + right) % (1U << 30));
  }
}

enum class Form { blocking, immediate, persistent, large_counts };

// Makes a call in the test's form. Those with arrays of counts have a test of their own for large counts.
#define CALL_WITH_ARRAYS(name, immediate_name, ...)                                      \
  if (MPI_Request request = MPI_REQUEST_NULL; GetParam() == Form::immediate) {           \
    ASSERT_EQ(MPI_##immediate_name(__VA_ARGS__, &request), MPI_SUCCESS);                 \
    ASSERT_EQ(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);                       \
  } else if (GetParam() == Form::persistent) {                                           \
    ASSERT_EQ(MPI_##name##_init(__VA_ARGS__, MPI_INFO_NULL, &request), MPI_SUCCESS);     \
    ASSERT_EQ(MPI_Start(&request) | MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS); \
    MPI_Request_free(&request);                                                          \
  } else                                                                                 \
    ASSERT_EQ(MPI_##name(__VA_ARGS__), MPI_SUCCESS)
#define CALL(name, immediate_name, ...)                  \
  if (GetParam() == Form::large_counts) {                \
    ASSERT_EQ(MPI_##name##_c(__VA_ARGS__), MPI_SUCCESS); \
  } else                                                 \
    CALL_WITH_ARRAYS(name, immediate_name, __VA_ARGS__)

// A communicator that returns errors, and is busy enough to have a board wherever it can.
class Collective : public testing::Test {
 protected:
  Collective() {
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    last = size - 1;
    for (int turn = 0; turn < 16; ++turn) MPI_Barrier(comm);
  }
  ~Collective() override { MPI_Comm_free(&comm); }

  template <class Value>
  Ints by_rank(const Value& value) const {
    Ints values(size);
    for (int other = 0; other < size; ++other) values[other] = value(other);
    return values;
  }

  MPI_Comm comm = MPI_COMM_NULL;
  int rank = 0;
  int size = 0;
  int last = 0;
};

class EachForm : public Collective, public testing::WithParamInterface<Form> {};

INSTANTIATE_TEST_SUITE_P(Collective, EachForm,
                         testing::Values(Form::blocking, Form::immediate, Form::persistent,
                                         Form::large_counts));

TEST_P(EachForm, MovesEvenBlocks) {
  const Ints squares = by_rank([](int other) { return other * other; });
  int one = rank;
  Ints all(size, -1);
  CALL_WITH_ARRAYS(Barrier, Ibarrier, comm);
  CALL(Bcast, Ibcast, &one, 1, MPI_INT, last, comm);
  EXPECT_EQ(one, last);
  CALL(Gather, Igather, &squares[rank], 1, MPI_INT, rank == last ? all.data() : nullptr, 1, MPI_INT, last,
       comm);
  EXPECT_EQ(all, rank == last ? squares : Ints(size, -1));
  CALL(Scatter, Iscatter, all.data(), 1, rank == last ? MPI_INT : MPI_DATATYPE_NULL, &one, 1, MPI_INT, last,
       comm);
  EXPECT_EQ(one, rank * rank);
  all.assign(size, one);
  CALL(Allgather, Iallgather, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all.data(), 1, MPI_INT, comm);
  EXPECT_EQ(all, squares);
  all = by_rank([&](int other) { return 100 * rank + other; });
  CALL(Alltoall, Ialltoall, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all.data(), 1, MPI_INT, comm);
  EXPECT_EQ(all, by_rank([&](int other) { return 100 * other + rank; }));
}

// Even ranks have no data, and blocks lie in reverse order.
TEST_P(EachForm, MovesUnevenBlocks) {
  const Ints counts = by_rank([](int other) { return other % 2; });
  const Ints places = by_rank([&](int other) { return last - other; });
  const Ints expected = by_rank([&](int place) { return counts[last - place] ? last - place : -1; });
  Ints all(size, -1);
  CALL_WITH_ARRAYS(Gatherv, Igatherv, &rank, counts[rank], MPI_INT, all.data(), counts.data(), places.data(),
                   MPI_INT, 0, comm);
  EXPECT_EQ(all, rank == 0 ? expected : Ints(size, -1));
  int one = -1;
  CALL_WITH_ARRAYS(Scatterv, Iscatterv, all.data(), counts.data(), places.data(), MPI_INT,
                   rank == 0 ? MPI_IN_PLACE : &one, counts[rank], MPI_INT, 0, comm);
  EXPECT_EQ(one, counts[rank] ? rank : -1);
  CALL_WITH_ARRAYS(Allgatherv, Iallgatherv, &rank, counts[rank], MPI_INT, all.data(), counts.data(),
                   places.data(), MPI_INT, comm);
  EXPECT_EQ(all, expected);

  const Ints own_counts(size, counts[rank]);
  const Ints zeros(size);
  all.assign(size, -1);
  CALL_WITH_ARRAYS(Alltoallv, Ialltoallv, &rank, own_counts.data(), zeros.data(), MPI_INT, all.data(),
                   counts.data(), places.data(), MPI_INT, comm);
  EXPECT_EQ(all, expected);

  const Ints offsets = by_rank([&](int other) { return places[other] * sizeof(int); });
  const std::vector<MPI_Datatype> sent(size, counts[rank] ? MPI_INT : MPI_DATATYPE_NULL);
  const std::vector<MPI_Datatype> received(size, MPI_INT);
  all.assign(size, -1);
  CALL_WITH_ARRAYS(Alltoallw, Ialltoallw, &rank, own_counts.data(), zeros.data(), sent.data(), all.data(),
                   counts.data(), offsets.data(), received.data(), comm);
  EXPECT_EQ(all, expected);
}

TEST_P(EachForm, ReducesInRankOrder) {
  MPI_Op append = MPI_OP_NULL;
  MPI_Op_create(append_digits, 0, &append);
  const auto digits_of = [](int ranks) {
    unsigned number = 0;
    for (int other = 0; other < ranks; ++other) number = (number * 4 + other % 3 + 1) % (1U << 30);
    return static_cast<int>(number);
  };
  const int digit = rank % 3 + 1;
  int result = digit;
  CALL(Reduce, Ireduce, rank == last ? MPI_IN_PLACE : &result, &result, 1, MPI_INT, append, last, comm);
  EXPECT_EQ(result, rank == last ? digits_of(size) : digit);
  CALL(Allreduce, Iallreduce, &digit, &result, 1, MPI_INT, append, comm);
  EXPECT_EQ(result, digits_of(size));
  CALL(Scan, Iscan, &digit, &result, 1, MPI_INT, append, comm);
  EXPECT_EQ(result, digits_of(rank + 1));
  result = digit;
  CALL(Exscan, Iexscan, MPI_IN_PLACE, &result, 1, MPI_INT, append, comm);
  EXPECT_EQ(result, digits_of(std::max(rank, 1)));
  MPI_Op_free(&append);

  Ints parts = by_rank([](int other) { return other + 1; });
  CALL(Reduce_scatter_block, Ireduce_scatter_block, parts.data(), &result, 1, MPI_INT, MPI_SUM, comm);
  EXPECT_EQ(result, size * (rank + 1));
  const Ints counts = by_rank([](int other) { return other % 2; });
  CALL_WITH_ARRAYS(Reduce_scatter, Ireduce_scatter, MPI_IN_PLACE, parts.data(), counts.data(), MPI_INT,
                   MPI_SUM, comm);
  EXPECT_EQ(parts[0], counts[rank] ? size * (rank + 1) / 2 : 1);
}

// In a periodic dimension of one or two ranks, both neighbours are the same rank.
TEST_P(EachForm, ReachesCartesianNeighbours) {
  const int dims[] = {size, 1, 1};
  const int periods[] = {1, 1, 0};
  MPI_Comm grid = MPI_COMM_NULL;
  MPI_Cart_create(comm, 3, dims, periods, 0, &grid);
  const int below = (rank + last) % size;
  const int above = (rank + 1) % size;
  const Ints ones(6, 1);
  const Ints places{0, 1, 2, 3, 4, 5};
  Ints out(6);
  std::iota(out.begin(), out.end(), 10 * rank);
  const Ints gathered{below, above, rank, rank, -1, -1};
  const Ints exchanged{10 * below + 1, 10 * above, 10 * rank + 3, 10 * rank + 2, -1, -1};
  Ints in(6, -1);
  const auto take = [&] { return std::exchange(in, Ints(6, -1)); };

  CALL(Neighbor_allgather, Ineighbor_allgather, &rank, 1, MPI_INT, in.data(), 1, MPI_INT, grid);
  EXPECT_EQ(take(), gathered);
  CALL_WITH_ARRAYS(Neighbor_allgatherv, Ineighbor_allgatherv, &rank, 1, MPI_INT, in.data(), ones.data(),
                   places.data(), MPI_INT, grid);
  EXPECT_EQ(take(), gathered);
  CALL(Neighbor_alltoall, Ineighbor_alltoall, out.data(), 1, MPI_INT, in.data(), 1, MPI_INT, grid);
  EXPECT_EQ(take(), exchanged);
  CALL_WITH_ARRAYS(Neighbor_alltoallv, Ineighbor_alltoallv, out.data(), ones.data(), places.data(), MPI_INT,
                   in.data(), ones.data(), places.data(), MPI_INT, grid);
  EXPECT_EQ(take(), exchanged);
  MPI_Aint from[6];
  MPI_Aint to[6];
  for (int block = 0; block < 6; ++block) {
    MPI_Get_address(&out[block], &from[block]);
    MPI_Get_address(&in[block], &to[block]);
  }
  const std::vector<MPI_Datatype> types(6, MPI_INT);
  CALL_WITH_ARRAYS(Neighbor_alltoallw, Ineighbor_alltoallw, MPI_BOTTOM, ones.data(), from, types.data(),
                   MPI_BOTTOM, ones.data(), to, types.data(), grid);
  EXPECT_EQ(in, exchanged);
  MPI_Comm_free(&grid);
}

// Rank 0 is one group, and the rest are the other.
TEST_P(EachForm, CrossesAnIntercommunicator) {
  if (size == 1) return;
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm across = MPI_COMM_NULL;
  MPI_Comm_split(comm, rank == 0, 0, &half);
  MPI_Intercomm_create(half, 0, comm, rank == 0, 0, &across);
  const int from_last = rank == 0 ? last - 1 : rank == last ? MPI_ROOT : MPI_PROC_NULL;
  int value = rank;
  CALL(Bcast, Ibcast, from_last == MPI_PROC_NULL ? nullptr : &value, 1, MPI_INT, from_last, across);
  EXPECT_EQ(value, rank == 0 ? last : rank);
  CALL(Reduce, Ireduce, &rank, &value, 1, MPI_INT, MPI_SUM, rank == 0 ? MPI_ROOT : 0, across);
  EXPECT_EQ(value, rank == 0 ? size * last / 2 : rank);
  CALL(Allreduce, Iallreduce, &rank, &value, 1, MPI_INT, MPI_MAX, across);
  EXPECT_EQ(value, rank == 0 ? last : 0);
  Ints all(size, -1);
  CALL(Allgather, Iallgather, &rank, 1, MPI_INT, all.data(), 1, MPI_INT, across);
  EXPECT_EQ(all, by_rank([&](int at) { return rank == 0 ? (at < last ? at + 1 : -1) : (at == 0 ? 0 : -1); }));
  EXPECT_EQ(class_of(MPI_Scan(&rank, &value, 1, MPI_INT, MPI_SUM, across)), MPI_ERR_COMM);
  EXPECT_EQ(class_of(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, across)), MPI_ERR_BUFFER);
  MPI_Comm_free(&across);
  MPI_Comm_free(&half);
}

TEST_F(Collective, TakesArraysOfLargeCounts) {
  const std::vector<MPI_Count> counts(size, 1);
  std::vector<MPI_Aint> places(size);
  std::iota(places.rbegin(), places.rend(), MPI_Aint{1} << 32);
  Ints all(size);
  void* far_below =
      reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(all.data()) - (sizeof(int) << 32));
  ASSERT_EQ(MPI_Allgatherv_c(&rank, 1, MPI_INT, far_below, counts.data(), places.data(), MPI_INT, comm),
            MPI_SUCCESS);
  EXPECT_EQ(all, by_rank([&](int place) { return last - place; }));
}

// Every item lies on the same memory, so this needs little.
TEST_F(Collective, BroadcastsOverTwoGibibytes) {
  if (size != 2) return;
  Ints data(1 << 16, rank);
  MPI_Datatype block = MPI_DATATYPE_NULL;
  MPI_Datatype stacked = MPI_DATATYPE_NULL;
  MPI_Type_contiguous(static_cast<int>(data.size()), MPI_INT, &block);
  MPI_Type_create_resized(block, 0, 0, &stacked);
  MPI_Type_commit(&stacked);
  EXPECT_EQ(MPI_Bcast(data.data(), 8200, stacked, 1, comm), MPI_SUCCESS);
  EXPECT_EQ(data, Ints(data.size(), 1));
  MPI_Type_free(&stacked);
  MPI_Type_free(&block);
}

TEST_F(Collective, ReducesLongVectorsOfPaddedPairs) {
  struct Located {
    double value;
    int index;
  };
  std::vector<Located> data(30'000);
  for (int i = 0; i < std::ssize(data); ++i) data[i] = {i % size == rank ? 1.0 * i : -1.0, rank};
  MPI_Allreduce(MPI_IN_PLACE, data.data(), static_cast<int>(data.size()), MPI_DOUBLE_INT, MPI_MAXLOC, comm);
  for (int i = 0; i < std::ssize(data); ++i)
    ASSERT_TRUE(data[i].value == i && data[i].index == i % size) << i;
}

TEST_F(Collective, ARequestOutlivesItsTypeAndCommunicatorAndStartsAgain) {
  MPI_Comm brief = MPI_COMM_NULL;
  MPI_Datatype column = MPI_DATATYPE_NULL;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Comm_dup(comm, &brief);
  MPI_Type_vector(2, 1, 2, MPI_INT, &column);
  MPI_Type_commit(&column);
  Ints data(3);
  MPI_Bcast_init(data.data(), rank == 0 ? 2 : 1, rank == 0 ? MPI_INT : column, 0, brief, MPI_INFO_NULL,
                 &request);
  MPI_Type_free(&column);
  MPI_Comm_free(&brief);
  for (int round = 1; round <= 3; ++round) {
    std::fill(data.begin(), data.end(), rank == 0 ? round : 0);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT_EQ(data, (Ints{round, rank == 0 ? round : 0, round}));
  }
  MPI_Request_free(&request);
}

TEST_F(Collective, RanksThatFellAsleepAreWoken) {
  for (int late = 0; late < std::min(size, 2); ++late) {
    if (rank == late) usleep(30'000);
    int sum = 0;
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm);
    EXPECT_EQ(sum, size * last / 2);
  }
}

// All but the last rank stay outside the library until that one has its result, which needs their work.
TEST_F(Collective, ARequestAdvancesWhileTheProgramComputes) {
  for (const int count : {1, 500'000}) {
    int id = getpid();
    MPI_Bcast(&id, 1, MPI_INT, last, comm);
    const std::string sign = testing::TempDir() + "weft-advanced-" + std::to_string(id);
    const Ints ones(count, 1);
    Ints sums(count);
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == last) usleep(10'000);
    MPI_Iallreduce(ones.data(), sums.data(), count, MPI_INT, MPI_SUM, comm, &request);
    while (rank != last && access(sign.c_str(), F_OK) != 0) usleep(1000);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == last) std::ofstream(sign).flush();
    EXPECT_EQ(sums, Ints(count, size));
    MPI_Barrier(comm);
    if (rank == last) unlink(sign.c_str());
  }
}

TEST_F(Collective, TheProgramsOperationRunsOnlyOnItsOwnThread) {
  static const std::thread::id own = std::this_thread::get_id();
  const auto add = [](void* in, void* inout, int* /*count*/, MPI_Datatype* /*type*/) {
    EXPECT_EQ(std::this_thread::get_id(), own);
    *static_cast<int*>(inout) += *static_cast<int*>(in);
  };
  MPI_Op op = MPI_OP_NULL;
  MPI_Op_create(add, 1, &op);
  int sum = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(&rank, &sum, 1, MPI_INT, op, comm, &request);
  usleep(50'000);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT_EQ(sum, size * last / 2);
  MPI_Op_free(&op);
}

TEST_F(Collective, ThreadsUseTheirOwnCommunicatorsAtOnce) {
  MPI_Comm second = MPI_COMM_NULL;
  MPI_Comm_dup(comm, &second);
  const auto work = [&](MPI_Comm own, int step) {
    for (int round = 0; round < 40; ++round) {
      int value = round * step;
      MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, own);
      EXPECT_EQ(value, round * step * size);
    }
  };
  std::thread other(work, second, 7);
  work(comm, 1);
  other.join();
  MPI_Comm_free(&second);
}

TEST_F(Collective, AnotherThreadMayFreeTheTypeOfABlockingCall) {
  if (size < 3) GTEST_SKIP() << "one rank must finish while another has not started";
  constexpr int length = 100000;
  MPI_Datatype spread = MPI_DATATYPE_NULL;
  MPI_Type_vector(length, 1, 2, MPI_INT, &spread);
  MPI_Type_commit(&spread);
  const Ints all(rank == 0 ? 2 * length * size : 0, 7);
  Ints mine(length);
  const auto free_it = [&, type = spread]() mutable {
    if (rank == 0) MPI_Recv(nullptr, 0, MPI_INT, 1, 0, comm, MPI_STATUS_IGNORE);
    MPI_Type_free(&type);
    if (rank == 0) MPI_Send(nullptr, 0, MPI_INT, 2, 0, comm);
  };
  std::thread other(free_it);
  if (rank == 2) MPI_Recv(nullptr, 0, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
  EXPECT_EQ(MPI_Scatter(all.data(), 1, spread, mine.data(), length, MPI_INT, 0, comm), MPI_SUCCESS);
  if (rank == 1) MPI_Send(nullptr, 0, MPI_INT, 0, 0, comm);
  other.join();
  EXPECT_TRUE(mine == Ints(length, 7));
}

TEST_P(EachForm, GathersAndScattersWithOneBufferForBothSides) {
  for (const int length : {1, 2000, 40000}) {
    Ints expected;
    for (int other = 0; other < size; ++other) expected.insert(expected.end(), length, other);
    Ints data(expected.size(), rank);
    CALL(Gather, Igather, data.data(), length, MPI_INT, data.data(), length, MPI_INT, last, comm);
    EXPECT_TRUE(rank != last || data == expected) << length;
    CALL(Scatter, Iscatter, data.data(), length, MPI_INT, data.data(), length, MPI_INT, last, comm);
    EXPECT_EQ(data[length - 1], rank) << length;
    CALL(Allgather, Iallgather, data.data(), length, MPI_INT, data.data(), length, MPI_INT, comm);
    EXPECT_TRUE(data == expected) << length;
  }
}

TEST_F(Collective, BadArgumentsGetTheirClass) {
  Ints in(size);
  Ints out(size);
  const Ints ones(size, 1);
  const Ints negative(size, -1);
  const Ints places = by_rank([](int other) { return other; });
  int three[3] = {};
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  MPI_Request request = MPI_REQUEST_NULL;
  const std::pair<int, int> results[] = {
      {MPI_Bcast(in.data(), 1, MPI_INT, size, comm), MPI_ERR_ROOT},
      {MPI_Bcast(in.data(), 1, MPI_INT, MPI_ROOT, comm), MPI_ERR_ROOT},
      {MPI_Bcast(in.data(), -1, MPI_INT, 0, comm), MPI_ERR_COUNT},
      {MPI_Bcast(nullptr, 1, MPI_INT, 0, comm), MPI_ERR_BUFFER},
      {MPI_Bcast(MPI_IN_PLACE, 1, MPI_INT, 0, comm), MPI_ERR_BUFFER},
      {MPI_Ibcast(in.data(), 1, MPI_DATATYPE_NULL, 0, comm, &request), MPI_ERR_TYPE},
      {MPI_Ibarrier(comm, nullptr), MPI_ERR_ARG},
      {MPI_Gather(in.data(), -1, MPI_INT, out.data(), -1, MPI_INT, 0, comm), MPI_ERR_COUNT},
      {MPI_Allreduce(in.data(), out.data(), 1, MPI_INT, MPI_OP_NULL, comm), MPI_ERR_OP},
      {MPI_Allreduce(in.data(), out.data(), 1, MPI_FLOAT, MPI_BAND, comm), MPI_ERR_OP},
      {MPI_Reduce(in.data(), out.data(), 1, MPI_INT, MPI_REPLACE, 0, comm), MPI_ERR_OP},
      {MPI_Allreduce(in.data(), in.data(), 1, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER},
      {MPI_Allreduce(in.data(), MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER},
      {MPI_Alltoall(in.data(), 1, MPI_INT, in.data(), 1, MPI_INT, comm), MPI_ERR_BUFFER},
      {MPI_Allreduce(three, three + 1, 2, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER},
      {MPI_Scan(three + 1, three, 2, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER},
      {MPI_Reduce_local(three, three + 1, 2, MPI_INT, MPI_SUM), MPI_ERR_BUFFER},
      {MPI_Alltoallv(in.data(), ones.data(), places.data(), MPI_INT, in.data(), ones.data(), places.data(),
                     MPI_INT, comm),
       size == 1 ? MPI_SUCCESS : MPI_ERR_BUFFER},
      {MPI_Allgather(nullptr, 0, MPI_DATATYPE_NULL, nullptr, 0, MPI_DATATYPE_NULL, comm), MPI_SUCCESS},
      {MPI_Alltoall_c(in.data(), MPI_Count{1} << 62, MPI_INT, out.data(), 1, MPI_INT, comm), MPI_ERR_COUNT},
      {MPI_Allgatherv(in.data(), 1, MPI_INT, out.data(), negative.data(), ones.data(), MPI_INT, comm),
       MPI_ERR_COUNT},
      {MPI_Allgatherv(in.data(), 1, MPI_INT, nullptr, ones.data(), ones.data(), MPI_INT, comm),
       MPI_ERR_BUFFER},
      {MPI_Allgatherv(in.data(), 1, MPI_INT, out.data(), ones.data(), nullptr, MPI_INT, comm), MPI_ERR_ARG},
      {MPI_Reduce_scatter(in.data(), out.data(), negative.data(), MPI_INT, MPI_SUM, comm), MPI_ERR_COUNT},
      {MPI_Neighbor_allgather(in.data(), 1, MPI_INT, out.data(), 1, MPI_INT, comm), MPI_ERR_TOPOLOGY},
  };
  for (const auto& result : results) EXPECT_EQ(class_of(result.first), result.second) << &result - results;
  EXPECT_EQ(MPI_Barrier(comm), MPI_SUCCESS);
}

TEST_F(Collective, ARootWithBadArgumentsMayTryAgainOrGoOn) {
  int sum = 0;
  if (rank == 0) {
    EXPECT_EQ(class_of(MPI_Reduce(&rank, nullptr, 1, MPI_INT, MPI_SUM, 0, comm)), MPI_ERR_BUFFER);
  }
  EXPECT_EQ(MPI_Reduce(&rank, &sum, 1, MPI_INT, MPI_SUM, 0, comm), MPI_SUCCESS);
  EXPECT_EQ(sum, rank == 0 ? size * last / 2 : 0);

  EXPECT_EQ(class_of(MPI_Gather(&rank, 1, MPI_INT, nullptr, 1, MPI_INT, 0, comm)),
            rank == 0 ? MPI_ERR_BUFFER : MPI_SUCCESS);
  Ints all(size);
  EXPECT_EQ(MPI_Allgather(&rank, 1, MPI_INT, all.data(), 1, MPI_INT, comm), MPI_SUCCESS);
  EXPECT_EQ(all, by_rank([](int other) { return other; }));
}

TEST_F(Collective, TruncationIsReportedAndStaysInsideTheBuffer) {
  Ints data(2, rank);
  EXPECT_EQ(class_of(MPI_Bcast(data.data(), rank == 0 ? 2 : 1, MPI_INT, 0, comm)),
            rank == 0 ? MPI_SUCCESS : MPI_ERR_TRUNCATE);
  EXPECT_EQ(data[1], rank);

  Ints all(size + 1, -1);
  MPI_Request request = MPI_REQUEST_NULL;
  ASSERT_EQ(MPI_Igather(data.data(), 2, MPI_INT, all.data(), 1, MPI_INT, 0, comm, &request), MPI_SUCCESS);
  EXPECT_EQ(class_of(MPI_Wait(&request, MPI_STATUS_IGNORE)), rank == 0 ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
  EXPECT_EQ(all.back(), -1);
}

}  // namespace
