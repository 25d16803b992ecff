#include <thread>

#include "tests/mpi/world.hpp"

namespace weft::test {
namespace {

struct Partitioned : Ring {
  ~Partitioned() override {
    for (MPI_Request& each : ends) {
      if (each != MPI_REQUEST_NULL) MPI_Request_free(&each);
    }
  }

  void make(int length, int sent_parts, int received_parts) {
    out.resize(length);
    in.resize(length);
    ASSERT_MPI(MPI_Psend_init(out.data(), sent_parts, length / sent_parts, MPI_INT, next, 5, comm,
                              MPI_INFO_NULL, &send));
    ASSERT_MPI(MPI_Precv_init(in.data(), received_parts, length / received_parts, MPI_INT, previous, 5, comm,
                              MPI_INFO_NULL, &receive));
  }
  bool arrived(int partition) {
    EXPECT_EQ(MPI_Parrived(receive, partition, &flag), MPI_SUCCESS);
    return flag != 0;
  }

  std::vector<int> out;
  std::vector<int> in;
  MPI_Request ends[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  MPI_Request& send = ends[0];
  MPI_Request& receive = ends[1];
};

TEST_F(Partitioned, AReadyPartitionArrivesBeforeTheRestAreReady) {
  constexpr int length = 6 * 50000;
  make(length, 3, 2);
  for (int round = 0; round < 2; ++round) {
    std::ranges::copy(sequence(length, round + rank), out.begin());
    ASSERT_MPI(MPI_Startall(2, ends));
    ASSERT_MPI(MPI_Pready_range(1, 2, send));
    while (!arrived(1)) continue;
    EXPECT_EQ(in.back(), round + previous + length - 1);
    EXPECT_FALSE(arrived(0));
    MPI_Barrier(comm);
    ASSERT_MPI(MPI_Pready(0, send));
    ASSERT_MPI(MPI_Wait(&receive, &status));
    ASSERT_MPI(MPI_Wait(&send, MPI_STATUS_IGNORE));
    EXPECT_EQ(in, sequence(length, round + previous));
    EXPECT_EQ(status.MPI_SOURCE, previous);
    EXPECT_EQ(ints_in(status), length);
    EXPECT_TRUE(arrived(0));
  }
}

TEST_F(Partitioned, APartitionMayEndInsideAnItemOfTheReceiver) {
  MPI_Datatype spaced;
  MPI_Type_vector(3, 1, 2, MPI_INT, &spaced);
  MPI_Type_commit(&spaced);
  out = sequence(12, 0);
  for (const int sent_parts : {2, 6}) {
    in.assign(20, -1);
    MPI_Psend_init(out.data(), sent_parts, 12 / sent_parts, MPI_INT, next, 0, comm, MPI_INFO_NULL, &send);
    MPI_Precv_init(in.data(), 2, 2, spaced, previous, 0, comm, MPI_INFO_NULL, &receive);
    MPI_Startall(2, ends);
    std::vector<std::thread> threads;
    threads.reserve(sent_parts);
    for (int part = 0; part < sent_parts; ++part)
      threads.emplace_back([part, handle = send] { MPI_Pready_list(1, &part, handle); });
    for (std::thread& thread : threads) thread.join();
    ASSERT_MPI(MPI_Waitall(2, ends, MPI_STATUSES_IGNORE));
    EXPECT_EQ(in, (std::vector{0, -1, 1, -1, 2, 3, -1, 4, -1, 5, 6, -1, 7, -1, 8, 9, -1, 10, -1, 11}));
    for (MPI_Request& each : ends) MPI_Request_free(&each);
  }
  MPI_Type_free(&spaced);
}

TEST_F(Partitioned, EndsMeetInTheOrderTheyWereMadeAndNoPlainMessage) {
  make(1, 1, 1);
  for (MPI_Request& each : ends) MPI_Request_free(&each);
  make(4, 2, 4);
  std::ranges::fill(out, 7);
  MPI_Startall(2, ends);
  MPI_Pready_range(0, 1, send);
  MPI_Sendrecv(&rank, 1, MPI_INT, next, 5, &flag, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &status);
  EXPECT_EQ(flag, previous);
  ASSERT_MPI(MPI_Waitall(2, ends, MPI_STATUSES_IGNORE));
  EXPECT_EQ(in, out);
}

TEST_F(Partitioned, MistakesAreErrors) {
  int values[8] = {};
  EXPECT_EQ(class_of(MPI_Precv_init(values, 1, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_INFO_NULL, &receive)),
            MPI_ERR_RANK);
  MPI_Psend_init(values, 2, 2, MPI_INT, next, 0, comm, MPI_INFO_NULL, &send);
  MPI_Precv_init(values + 4, 1, 3, MPI_INT, previous, 0, comm, MPI_INFO_NULL, &receive);
  EXPECT_EQ(class_of(MPI_Pready(0, send)), MPI_ERR_REQUEST);
  MPI_Startall(2, ends);
  EXPECT_EQ(class_of(MPI_Pready(0, receive)), MPI_ERR_REQUEST);
  EXPECT_EQ(class_of(MPI_Pready(2, send)), MPI_ERR_ARG);
  ASSERT_MPI(MPI_Pready(1, send));
  EXPECT_EQ(class_of(MPI_Pready(1, send)), MPI_ERR_ARG);
  EXPECT_EQ(class_of(MPI_Request_free(&send)), MPI_ERR_REQUEST);
  ASSERT_MPI(MPI_Pready(0, send));
  EXPECT_EQ(class_of(MPI_Wait(&receive, &status)), MPI_ERR_TRUNCATE);
  ASSERT_MPI(MPI_Wait(&send, &status));
}

}  // namespace
}  // namespace weft::test
