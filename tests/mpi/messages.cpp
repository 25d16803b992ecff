#include <cstring>
#include <thread>

#include "tests/mpi/world.hpp"

namespace weft::test {
namespace {

using Messages = Ring;

TEST_F(Messages, EveryModeDeliversEveryLength) {
  ASSERT_MPI(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0));
  for (const int length : message_lengths) {
    const std::vector<int> out = sequence(length, rank);
    const std::vector<int> expected = sequence(length, previous);
    std::vector<int> in(length + 1);
    const auto check = [&](auto&& send) {
      std::memset(in.data(), -1, in.size() * sizeof(int));
      MPI_Request receive;
      ASSERT_MPI(MPI_Irecv(in.data(), length + 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &receive));
      MPI_Barrier(comm);
      send();
      ASSERT_MPI(MPI_Wait(&receive, &status));
      EXPECT_EQ(receive, MPI_REQUEST_NULL);
      EXPECT_EQ(status.MPI_SOURCE, previous);
      EXPECT_EQ(status.MPI_TAG, 7);
      EXPECT_EQ(ints_in(status), length);
      EXPECT_EQ(in.back(), -1);
      EXPECT_TRUE(std::equal(expected.begin(), expected.end(), in.begin()));
    };
    for (const auto send : {MPI_Send, MPI_Ssend, MPI_Rsend, MPI_Bsend}) {
      check([&] { ASSERT_MPI(send(out.data(), length, MPI_INT, next, 7, comm)); });
    }
    for (const auto start : {MPI_Isend_c, MPI_Issend_c, MPI_Irsend_c, MPI_Ibsend_c}) {
      check([&] {
        ASSERT_MPI(start(out.data(), length, MPI_INT, next, 7, comm, &request));
        ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
      });
    }
    for (const auto make : {MPI_Send_init, MPI_Ssend_init, MPI_Rsend_init, MPI_Bsend_init}) {
      ASSERT_MPI(make(out.data(), length, MPI_INT, next, 7, comm, &request));
      for (int round = 0; round < 2; ++round) {
        check([&] {
          ASSERT_MPI(MPI_Start(&request));
          ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
        });
      }
      ASSERT_MPI(MPI_Request_free(&request));
    }
  }
  void* address = nullptr;
  ASSERT_MPI(MPI_Buffer_detach(&address, &flag));
  EXPECT_EQ(address, MPI_BUFFER_AUTOMATIC);
}

TEST_F(Messages, SynchronousSendWaitsForItsReceive) {
  int in = -1;
  MPI_Issend(&rank, 1, MPI_INT, next, 0, comm, &request);
  MPI_Probe(previous, 0, comm, &status);
  MPI_Barrier(comm);
  MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
  EXPECT_FALSE(flag);
  MPI_Barrier(comm);
  MPI_Recv(&in, 1, MPI_INT, previous, 0, comm, &status);
  ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
  EXPECT_EQ(in, previous);
}

TEST_F(Messages, ExchangesPassDataRoundTheRing) {
  for (const int length : message_lengths) {
    std::vector<int> first = sequence(length, rank);
    std::vector<int> second(length);
    ASSERT_MPI(MPI_Sendrecv(first.data(), length, MPI_INT, next, 1, second.data(), length, MPI_INT, previous,
                            1, comm, &status));
    EXPECT_TRUE(second == sequence(length, previous));
    ASSERT_MPI(MPI_Sendrecv_replace(second.data(), length, MPI_INT, previous, 2, next, 2, comm, &status));
    EXPECT_TRUE(second == first);
    ASSERT_MPI(MPI_Isendrecv_replace(first.data(), length, MPI_INT, next, 3, previous, 3, comm, &request));
    ASSERT_MPI(MPI_Wait(&request, &status));
    EXPECT_TRUE(first == sequence(length, previous));
    EXPECT_EQ(ints_in(status), length);
  }
}

TEST_F(Messages, AnExchangeWithOneBufferSendsWhatItHeldAtTheCall) {
  for (const int length : message_lengths) {
    std::vector<int> both = sequence(length + 1, rank);
    ASSERT_MPI(MPI_Sendrecv(both.data(), length, MPI_INT, next, 0, both.data() + 1, length, MPI_INT, previous,
                            0, comm, &status));
    both.erase(both.begin());
    EXPECT_TRUE(both == sequence(length, previous)) << length;
  }
}

TEST_F(Messages, NullProcessGivesItsOwnStatus) {
  int value = 5;
  const auto expect_null = [&] {
    EXPECT_EQ(status.MPI_SOURCE, MPI_PROC_NULL);
    EXPECT_EQ(status.MPI_TAG, MPI_ANY_TAG);
    EXPECT_EQ(ints_in(status), 0);
    status = {};
  };
  ASSERT_MPI(MPI_Ssend(&value, 1, MPI_INT, MPI_PROC_NULL, 0, comm));
  MPI_Recv(&value, 1, MPI_INT, MPI_PROC_NULL, 0, comm, &status);
  expect_null();
  MPI_Irecv(&value, 1, MPI_INT, MPI_PROC_NULL, 0, comm, &request);
  MPI_Waitall(1, &request, &status);
  expect_null();
  MPI_Sendrecv_replace(&value, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_PROC_NULL, 0, comm, &status);
  expect_null();
  MPI_Message message;
  MPI_Mprobe(MPI_PROC_NULL, 0, comm, &message, &status);
  expect_null();
  EXPECT_EQ(message, MPI_MESSAGE_NO_PROC);
  MPI_Mrecv(&value, 1, MPI_INT, &message, &status);
  expect_null();
  MPI_Recv_init(&value, 1, MPI_INT, MPI_PROC_NULL, 0, comm, &request);
  MPI_Startall(1, &request);
  MPI_Wait(&request, &status);
  expect_null();
  MPI_Request_free(&request);
  EXPECT_EQ(value, 5);
}

TEST_F(Messages, MatchedProbeHidesItsMessage) {
  for (const int length : message_lengths) {
    const std::vector<int> out = sequence(length, rank);
    MPI_Isend(out.data(), length, MPI_INT, next, 4, comm, &request);
    MPI_Message message;
    ASSERT_MPI(MPI_Mprobe(previous, MPI_ANY_TAG, comm, &message, &status));
    std::vector<int> in(ints_in(status));
    MPI_Iprobe(previous, 4, comm, &flag, &status);
    EXPECT_FALSE(flag);
    MPI_Request receive;
    ASSERT_MPI(MPI_Imrecv(in.data(), length, MPI_INT, &message, &receive));
    EXPECT_EQ(message, MPI_MESSAGE_NULL);
    MPI_Wait(&receive, &status);
    MPI_Wait(&request, &status);
    EXPECT_TRUE(in == sequence(length, previous));
    MPI_Barrier(comm);
  }
}

TEST_F(Messages, EachFamilyReportsExactlyWhatIsDone) {
  int in[4] = {};
  MPI_Request all[4] = {MPI_REQUEST_NULL};
  MPI_Status statuses[4];
  int indices[4];
  int count = -1;
  for (int tag = 1; tag < 4; ++tag) MPI_Irecv(&in[tag], 1, MPI_INT, rank, tag, comm, &all[tag]);
  MPI_Testany(4, all, &count, &flag, &status);
  EXPECT_FALSE(flag);
  EXPECT_EQ(count, MPI_UNDEFINED);
  MPI_Ssend(&size, 1, MPI_INT, rank, 2, comm);
  MPI_Testall(4, all, &flag, statuses);
  EXPECT_FALSE(flag);
  MPI_Request_get_status_some(4, all, &count, indices, statuses);
  ASSERT_EQ(count, 1);
  EXPECT_EQ(indices[0], 2);
  EXPECT_NE(all[2], MPI_REQUEST_NULL);
  MPI_Waitany(4, all, &count, &status);
  EXPECT_EQ(count, 2);
  EXPECT_EQ(all[2], MPI_REQUEST_NULL);
  for (const int tag : {3, 1}) MPI_Ssend(&size, 1, MPI_INT, rank, tag, comm);
  MPI_Request_get_status_all(4, all, &flag, statuses);
  EXPECT_TRUE(flag);
  EXPECT_EQ(statuses[0].MPI_SOURCE, MPI_ANY_SOURCE);
  MPI_Waitsome(4, all, &count, indices, statuses);
  ASSERT_EQ(count, 2);
  EXPECT_EQ(indices[1], 3);
  EXPECT_EQ(statuses[1].MPI_TAG, 3);
  MPI_Testsome(4, all, &count, indices, MPI_STATUSES_IGNORE);
  EXPECT_EQ(count, MPI_UNDEFINED);
}

TEST_F(Messages, CancelledOperationsLeaveNoTrace) {
  int value = 0;
  const auto cancel = [&] {
    ASSERT_MPI(MPI_Cancel(&request));
    ASSERT_MPI(MPI_Wait(&request, &status));
    MPI_Test_cancelled(&status, &flag);
    EXPECT_TRUE(flag);
  };
  MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 1, comm, &request);
  cancel();
  MPI_Issend(&value, 1, MPI_INT, next, 2, comm, &request);
  cancel();
  MPI_Barrier(comm);
  MPI_Sendrecv_replace(&value, 1, MPI_INT, next, 1, previous, MPI_ANY_TAG, comm, &status);
  EXPECT_EQ(status.MPI_TAG, 1);
}

TEST_F(Messages, OperationsOutliveTheirHandles) {
  const int length = message_lengths[3];
  const std::vector<int> out = sequence(2 * length, 0);
  std::vector<int> in(length);
  MPI_Comm other;
  MPI_Datatype strided;
  MPI_Comm_dup(comm, &other);
  MPI_Type_vector(length, 1, 2, MPI_INT, &strided);
  MPI_Type_commit(&strided);
  MPI_Isend(out.data(), 1, strided, next, 0, other, &request);
  MPI_Request_free(&request);
  MPI_Type_free(&strided);
  MPI_Barrier(comm);
  MPI_Irecv(in.data(), length, MPI_INT, previous, 0, other, &request);
  MPI_Comm_free(&other);
  ASSERT_MPI(MPI_Wait(&request, &status));
  EXPECT_EQ(in.back(), 2 * length - 2);
  MPI_Barrier(comm);
}

TEST_F(Messages, BufferedSendsCopyAndKeepToTheirAllowance) {
  const int length = message_lengths[3];
  std::vector<char> room(length * sizeof(int) + MPI_BSEND_OVERHEAD);
  std::vector<int> data = sequence(length, rank);
  EXPECT_EQ(class_of(MPI_Bsend(data.data(), 1, MPI_INT, next, 0, comm)), MPI_ERR_BUFFER);
  ASSERT_MPI(MPI_Comm_attach_buffer_c(comm, room.data(), room.size()));
  ASSERT_MPI(MPI_Bsend(data.data(), length, MPI_INT, next, 0, comm));
  EXPECT_EQ(class_of(MPI_Bsend(data.data(), length, MPI_INT, next, 0, comm)), MPI_ERR_BUFFER);
  data.assign(length, 0);
  MPI_Comm_iflush_buffer(comm, &request);
  MPI_Test(&request, &flag, &status);
  EXPECT_FALSE(flag);
  MPI_Barrier(comm);
  MPI_Recv(data.data(), length, MPI_INT, previous, 0, comm, &status);
  EXPECT_TRUE(data == sequence(length, previous));
  ASSERT_MPI(MPI_Wait(&request, &status));
  void* address = nullptr;
  int bytes = 0;
  MPI_Comm_detach_buffer(comm, &address, &bytes);
  EXPECT_EQ(address, room.data());
  EXPECT_EQ(bytes, static_cast<int>(room.size()));
}

TEST_F(Messages, GeneralizedRequestRunsItsCallbacksInOrder) {
  std::string calls;
  const auto start = [&] {
    const auto query = [](void* log, MPI_Status* out) {
      *static_cast<std::string*>(log) += "query ";
      return MPI_Status_set_elements_c(out, MPI_BYTE, MPI_Count{5} << 32);
    };
    const auto release = [](void* log) { return *static_cast<std::string*>(log) += "free ", 0; };
    const auto cancel = [](void* log, int) { return *static_cast<std::string*>(log) += "cancel ", 0; };
    ASSERT_MPI(MPI_Grequest_start(query, release, cancel, &calls, &request));
  };
  start();
  MPI_Cancel(&request);
  std::thread completer([handle = request] { MPI_Grequest_complete(handle); });
  ASSERT_MPI(MPI_Wait(&request, &status));
  completer.join();
  MPI_Count bytes = 0;
  MPI_Get_count_c(&status, MPI_BYTE, &bytes);
  EXPECT_EQ(bytes, MPI_Count{5} << 32);
  EXPECT_EQ(calls, "cancel query free ");

  calls.clear();
  start();
  MPI_Request copy = request;
  MPI_Request_free(&request);
  EXPECT_EQ(calls, "");
  ASSERT_MPI(MPI_Grequest_complete(copy));
  EXPECT_EQ(calls, "free ");
}

TEST_F(Messages, ManyReceivesAreMetInReverse) {
  const int count = 100000 / size;
  std::vector<int> in(count);
  std::vector<MPI_Request> receives(count);
  for (int tag = 0; tag < count; ++tag) MPI_Irecv(&in[tag], 1, MPI_INT, previous, tag, comm, &receives[tag]);
  for (int tag = count - 1; tag >= 0; --tag) MPI_Send(&tag, 1, MPI_INT, next, tag, comm);
  ASSERT_MPI(MPI_Waitall(count, receives.data(), MPI_STATUSES_IGNORE));
  EXPECT_TRUE(in == sequence(count, 0));
}

TEST_F(Messages, ThreadsBlockSideBySide) {
  std::vector<std::thread> threads;
  threads.reserve(3);
  for (int tag = 0; tag < 3; ++tag) {
    threads.emplace_back([this, tag] {
      int is_main = -1;
      MPI_Is_thread_main(&is_main);
      EXPECT_FALSE(is_main);
      for (int round = 0; round < 50; ++round) {
        int value = rank + round + tag;
        MPI_Sendrecv_replace(&value, 1, MPI_INT, next, tag, previous, tag, comm, MPI_STATUS_IGNORE);
        EXPECT_EQ(value, previous + round + tag);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

}  // namespace
}  // namespace weft::test
