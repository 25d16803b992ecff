#include <set>

#include "tests/mpi/world.hpp"

namespace weft::test {
namespace {

struct Tools : Ring {
  Tools() {
    MPI_T_init_thread(MPI_THREAD_MULTIPLE, &flag);
    MPI_T_pvar_session_create(&session);
  }
  ~Tools() override {
    MPI_T_pvar_session_free(&session);
    MPI_T_finalize();
  }

  MPI_T_pvar_handle meter(const char* name, int variable_class) {
    int index = -1;
    MPI_T_pvar_handle handle = MPI_T_PVAR_HANDLE_NULL;
    EXPECT_EQ(MPI_T_pvar_get_index(name, variable_class, &index), MPI_SUCCESS);
    EXPECT_EQ(MPI_T_pvar_handle_alloc(session, index, nullptr, &handle, &flag), MPI_SUCCESS);
    return handle;
  }
  long long read(MPI_T_pvar_handle handle, int entry = 0) {
    std::vector<long long> values(size);
    EXPECT_EQ(MPI_T_pvar_read(session, handle, values.data()), MPI_SUCCESS);
    return values[entry];
  }
  void pass_on() { MPI_Sendrecv(&rank, 1, MPI_INT, next, 0, &flag, 1, MPI_INT, previous, 0, comm, &status); }

  MPI_T_pvar_session session = MPI_T_PVAR_SESSION_NULL;
};

TEST_F(Tools, LevelsFollowTheMatchingQueues) {
  const auto posted = meter("posted_receives", MPI_T_PVAR_CLASS_LEVEL);
  const auto unexpected = meter("unexpected_messages", MPI_T_PVAR_CLASS_LEVEL);
  const long long posted_before = read(posted);
  MPI_Irecv(nullptr, 0, MPI_INT, rank, 1, comm, &request);
  EXPECT_EQ(read(posted), posted_before + 1);
  for (const int tag : {2, 2, 1}) MPI_Send(nullptr, 0, MPI_INT, rank, tag, comm);
  MPI_Wait(&request, &status);
  EXPECT_EQ(read(posted), posted_before);
  EXPECT_GE(read(unexpected), 2);
  for (int i = 0; i < 2; ++i) MPI_Recv(nullptr, 0, MPI_INT, rank, 2, comm, &status);
  EXPECT_TRUE(size > 1 || read(unexpected) == 0);
  EXPECT_EQ(MPI_T_pvar_start(session, posted), MPI_T_ERR_PVAR_NO_STARTSTOP);
  EXPECT_EQ(MPI_T_pvar_reset(session, posted), MPI_T_ERR_PVAR_NO_WRITE);
}

TEST_F(Tools, CountersCountWhileStarted) {
  auto calls = meter("calls", MPI_T_PVAR_CLASS_COUNTER);
  const auto bytes = meter("bytes_sent_by_rank", MPI_T_PVAR_CLASS_AGGREGATE);
  EXPECT_EQ(flag, size);
  for (int round = 1; round <= 2; ++round) {
    pass_on();
    ASSERT_MPI(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES));
    pass_on();
    ASSERT_MPI(MPI_T_pvar_stop(session, MPI_T_PVAR_ALL_HANDLES));
    EXPECT_EQ(read(calls), round);
    EXPECT_EQ(read(bytes, next), 4 * round);
  }
  long long value = 0;
  ASSERT_MPI(MPI_T_pvar_readreset(session, calls, &value));
  EXPECT_EQ(value, 2);
  EXPECT_EQ(read(calls), 0);
  const auto stale = calls;
  ASSERT_MPI(MPI_T_pvar_handle_free(session, &calls));
  EXPECT_EQ(MPI_T_pvar_read(session, stale, &value), MPI_T_ERR_INVALID_HANDLE);
  EXPECT_EQ(MPI_T_pvar_read(MPI_T_PVAR_SESSION_NULL, bytes, &value), MPI_T_ERR_INVALID_SESSION);
}

TEST_F(Tools, TheCategoriesHoldEveryVariableOnce) {
  int categories = 0;
  MPI_T_category_get_num(&categories);
  std::multiset<int> listed;
  int controls = 0;
  for (int category = 0; category < categories; ++category) {
    char name[4];
    int length = sizeof name;
    int counts[2] = {};
    ASSERT_MPI(MPI_T_category_get_info(category, name, &length, nullptr, nullptr, counts, counts + 1, &flag));
    EXPECT_EQ(std::string(name).size(), 3U);
    EXPECT_GT(length, 4);
    std::vector<int> indices(counts[1]);
    ASSERT_MPI(MPI_T_category_get_pvars(category, counts[1], indices.data()));
    listed.insert(indices.begin(), indices.end());
    controls += counts[0];
  }
  MPI_T_pvar_get_num(&flag);
  EXPECT_EQ(std::vector(listed.begin(), listed.end()), sequence(flag, 0));
  MPI_T_cvar_get_num(&flag);
  EXPECT_EQ(controls, flag);
  EXPECT_EQ(MPI_T_category_get_pvars(categories, 0, nullptr), MPI_T_ERR_INVALID_INDEX);
  EXPECT_EQ(MPI_T_event_get_index("any", &flag), MPI_T_ERR_INVALID_NAME);
}

}  // namespace
}  // namespace weft::test
