#include "tests/mpi/world.hpp"

namespace weft::test {
namespace {

using Errors = Ring;

void expect_error(int code, int error_class, const std::string& words) {
  EXPECT_EQ(class_of(code), error_class) << words;
  EXPECT_NE(text_of(code).find(words), std::string::npos) << text_of(code);
}

TEST_F(Errors, BadArgumentsAreNamedWithTheirRange) {
  int value = 0;
  expect_error(
      MPI_Send(&value, 1, MPI_INT, size, 0, comm), MPI_ERR_RANK,
      "MPI_Send: dest is " + std::to_string(size) + ", but must be from 0 to " + std::to_string(size - 1));
  expect_error(MPI_Ssend_c(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm), MPI_ERR_RANK, "MPI_Ssend_c: dest");
  expect_error(MPI_Recv(&value, 1, MPI_INT, -9, 0, comm, &status), MPI_ERR_RANK, "source is -9");
  expect_error(MPI_Isend(&value, 1, MPI_INT, 0, MPI_ANY_TAG, comm, &request), MPI_ERR_TAG, "tag is -2");
  expect_error(MPI_Iprobe(0, -7, comm, &flag, &status), MPI_ERR_TAG, "tag is -7");
  expect_error(MPI_Send(&value, -1, MPI_INT, 0, 0, comm), MPI_ERR_COUNT, "count is -1");
  expect_error(MPI_Send(nullptr, 1, MPI_INT, 0, 0, comm), MPI_ERR_BUFFER, "buf");
  expect_error(MPI_Send(&value, 1, MPI_DATATYPE_NULL, 0, 0, comm), MPI_ERR_TYPE, "MPI_DATATYPE_NULL");
  expect_error(MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_NULL), MPI_ERR_COMM, "MPI_COMM_NULL");
  expect_error(MPI_Send(&value, 1, MPI_INT, 0, 0, nullptr), MPI_ERR_COMM, "comm is 0x0");
  expect_error(MPI_Irecv(&value, 1, MPI_INT, 0, 0, comm, nullptr), MPI_ERR_ARG, "request is NULL");
  expect_error(MPI_Waitall(-1, &request, &status), MPI_ERR_COUNT, "count is -1");
  expect_error(MPI_Request_free(&request), MPI_ERR_REQUEST, "MPI_REQUEST_NULL");
  expect_error(MPI_Init(nullptr, nullptr), MPI_ERR_OTHER, "already initialized");
}

TEST_F(Errors, ATextNeverDescribesAnotherError) {
  const auto send_to = [&](int dest) { return MPI_Send(nullptr, 0, MPI_INT, dest, 0, comm); };
  std::vector<int> codes;
  for (int dest = 1000; dest < 1200; ++dest) codes.push_back(send_to(dest));
  for (int dest = 1000; dest < 1200; ++dest)
    expect_error(codes[dest - 1000], MPI_ERR_RANK, "dest is " + std::to_string(dest));
  EXPECT_EQ(send_to(1001), codes[1]);
  for (int dest = 2000; size == 1 && dest < 3100; ++dest) send_to(dest);
  EXPECT_TRUE(size > 1 || text_of(codes[1]) == "MPI_ERR_RANK: invalid rank");
}

TEST_F(Errors, FreedHandlesStayInvalidWhenTheirSlotIsUsedAgain) {
  MPI_Isend(&rank, 1, MPI_INT, MPI_PROC_NULL, 0, comm, &request);
  MPI_Request stale = request;
  for (int round = 0; round < 300; ++round) {
    ASSERT_MPI(MPI_Wait(&request, &status));
    MPI_Isend(&rank, 1, MPI_INT, MPI_PROC_NULL, 0, comm, &request);
    EXPECT_EQ(MPI_Request_fromint(MPI_Request_toint(request)), request);
    expect_error(MPI_Wait(&stale, &status), MPI_ERR_REQUEST, "has been freed");
  }
  MPI_Wait(&request, &status);

  MPI_Request both[2] = {MPI_REQUEST_NULL, stale};
  MPI_Irecv(&flag, 1, MPI_INT, 0, 0, comm, both);
  expect_error(MPI_Waitall(2, both, MPI_STATUSES_IGNORE), MPI_ERR_REQUEST, "has been freed");
  expect_error(MPI_Start(both), MPI_ERR_REQUEST, "not a persistent one");
  MPI_Cancel(both);
  MPI_Wait(both, &status);
}

TEST_F(Errors, ADuplicateThatIsNotReadyCarriesNoMessage) {
  MPI_Comm copy;
  // The others cannot complete theirs before rank 0 has started.
  if (rank == 0) {
    for (int other = 1; other < size; ++other) MPI_Recv(nullptr, 0, MPI_INT, other, 0, comm, &status);
  }
  ASSERT_MPI(MPI_Comm_idup(comm, &copy, &request));
  if (rank != 0) {
    expect_error(MPI_Send(&rank, 1, MPI_INT, 0, 0, copy), MPI_ERR_COMM, "has not completed");
    expect_error(MPI_Iprobe(MPI_ANY_SOURCE, 0, copy, &flag, &status), MPI_ERR_COMM, "has not completed");
    MPI_Send(nullptr, 0, MPI_INT, 0, 0, comm);
  }
  ASSERT_MPI(MPI_Wait(&request, &status));
  ASSERT_MPI(MPI_Sendrecv(&rank, 1, MPI_INT, next, 0, &flag, 1, MPI_INT, previous, 0, copy, &status));
  EXPECT_EQ(flag, previous);
  MPI_Comm_free(&copy);
}

TEST_F(Errors, DeeplyNestedTypesWorkOrAreRefused) {
  if (size > 1) GTEST_SKIP() << "it needs no other rank";
  const auto nest = [](int levels, const auto& wrap) {
    MPI_Datatype type;
    MPI_Type_dup(MPI_INT, &type);
    for (int level = 1; level < levels; ++level) {
      MPI_Datatype outer;
      if (wrap(level, type, &outer) != MPI_SUCCESS) break;
      MPI_Type_free(&type);
      type = outer;
    }
    MPI_Type_commit(&type);
    return type;
  };
  MPI_Datatype chain =
      nest(200000, [](int, MPI_Datatype in, MPI_Datatype* out) { return MPI_Type_dup(in, out); });
  ASSERT_MPI(MPI_Type_free(&chain));

  int refusal = MPI_SUCCESS;
  MPI_Datatype mixed = nest(20000, [&](int level, MPI_Datatype inner, MPI_Datatype* outer) {
    const int lengths[] = {1, 1};
    const MPI_Aint places[] = {0, MPI_Aint{4} * level};
    const MPI_Datatype members[] = {inner, MPI_UNSIGNED};
    return refusal = MPI_Type_create_struct(2, lengths, places, members, outer);
  });
  expect_error(refusal, MPI_ERR_ARG, "nested only 16384 deep");
  const std::vector<int> values = sequence(16385, 0);
  std::vector<unsigned char> packed(4 * values.size());
  MPI_Aint position = 0;
  ASSERT_MPI(
      MPI_Pack_external("external32", values.data(), 1, mixed, packed.data(), std::ssize(packed), &position));
  EXPECT_EQ(position, std::ssize(packed));
  EXPECT_EQ(packed[packed.size() - 2], 16384 / 256);
  MPI_Type_free(&mixed);
}

TEST_F(Errors, TruncationWritesNothingPastTheBuffer) {
  for (const int length : {2, message_lengths[2], message_lengths[3]}) {
    const std::vector<int> out = sequence(length, 0);
    std::vector<int> in(length, -1);
    MPI_Isend(out.data(), length, MPI_INT, next, 3, comm, &request);
    expect_error(MPI_Recv(in.data(), length / 2, MPI_INT, previous, 3, comm, &status), MPI_ERR_TRUNCATE,
                 "sent " + std::to_string(length * sizeof(int)) + " bytes with tag 3");
    EXPECT_EQ(status.MPI_SOURCE, previous);
    EXPECT_EQ(in[length / 2], -1);
    ASSERT_MPI(MPI_Wait(&request, &status));
  }
}

struct Heard {
  MPI_Comm comm;
  int code;
  int times;
} heard;

void hear(MPI_Comm* comm, int* code, ...) { heard = {*comm, *code, heard.times + 1}; }

TEST_F(Errors, AFailedRequestReachesItsOwnHandlerAndStatus) {
  heard = {};
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(hear, &handler);
  MPI_Comm_set_errhandler(comm, handler);
  MPI_Errhandler_free(&handler);
  int values[2] = {};
  MPI_Request all[3];
  MPI_Status statuses[3];
  for (int tag = 0; tag < 3; ++tag) MPI_Irecv(values, 1, MPI_INT, previous, tag, comm, &all[tag]);
  for (int tag = 0; tag < 3; ++tag)
    MPI_Send(sequence(2, 0).data(), tag == 1 ? 2 : 1, MPI_INT, next, tag, comm);
  EXPECT_EQ(MPI_Waitall(3, all, statuses), MPI_ERR_IN_STATUS);
  EXPECT_EQ(statuses[0].MPI_ERROR, MPI_SUCCESS);
  EXPECT_EQ(class_of(statuses[1].MPI_ERROR), MPI_ERR_TRUNCATE);
  EXPECT_EQ(statuses[2].MPI_ERROR, MPI_SUCCESS);
  EXPECT_EQ(all[1], MPI_REQUEST_NULL);
  EXPECT_EQ(heard.comm, comm);
  EXPECT_EQ(class_of(heard.code), MPI_ERR_TRUNCATE);
  EXPECT_EQ(heard.times, 1);

  expect_error(MPI_Comm_size(comm, nullptr), MPI_ERR_ARG, "MPI_Comm_size");
  EXPECT_EQ(heard.times, 2);
  ASSERT_MPI(MPI_Errhandler_get(comm, &handler));
  MPI_Errhandler copy = handler;
  ASSERT_MPI(MPI_Errhandler_free(&handler));
  EXPECT_EQ(class_of(MPI_Errhandler_free(&copy)), MPI_ERR_ERRHANDLER);
}

TEST_F(Errors, EveryClassHasItsOwnText) {
  for (int code = MPI_SUCCESS; code <= MPI_ERR_ABI; ++code) {
    ASSERT_MPI(MPI_Error_class(code, &flag));
    EXPECT_EQ(flag, code);
    EXPECT_EQ(text_of(code).find("MPI_"), 0U);
  }
  EXPECT_EQ(class_of(MPI_Error_class(-5, &flag)), MPI_ERR_ARG);
}

TEST_F(Errors, ProgramsAddAndRemoveCodes) {
  int added_class = 0;
  int code = 0;
  int* last = nullptr;
  MPI_Add_error_class(&added_class);
  MPI_Add_error_code(added_class, &code);
  EXPECT_EQ(text_of(code), "");
  MPI_Add_error_string(code, "mesh is tangled");
  expect_error(code, added_class, "mesh is tangled");
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &last, &flag);
  EXPECT_GE(*last, added_class);
  EXPECT_EQ(class_of(MPI_Add_error_string(MPI_ERR_TAG, "mine")), MPI_ERR_ARG);
  EXPECT_EQ(class_of(MPI_Remove_error_class(added_class)), MPI_ERR_ARG);
  ASSERT_MPI(MPI_Remove_error_string(code));
  ASSERT_MPI(MPI_Remove_error_code(code));
  ASSERT_MPI(MPI_Remove_error_class(added_class));
  EXPECT_EQ(class_of(MPI_Error_class(code, &flag)), MPI_ERR_ARG);
}

TEST_F(Errors, RemovedDatatypeNamesWork) {
  MPI_Datatype type;
  MPI_Aint bound = 0;
  const int lengths[] = {1, 2};
  const MPI_Aint places[] = {8, 32};
  ASSERT_MPI(MPI_Type_hindexed(2, lengths, places, MPI_INT, &type));
  MPI_Type_lb(type, &bound);
  EXPECT_EQ(bound, 8);
  MPI_Type_ub(type, &bound);
  EXPECT_EQ(bound, 40);
  MPI_Type_extent(MPI_Type_f2c(MPI_Type_c2f(type)), &bound);
  EXPECT_EQ(bound, 32);
  MPI_Type_free(&type);
}

}  // namespace
}  // namespace weft::test
