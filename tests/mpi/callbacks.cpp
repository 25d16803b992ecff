// What the program's own functions may do while the library calls them.
#include <thread>

#include "tests/mpi/world.hpp"

namespace weft::test {
namespace {

using Callbacks = Ring;

int meetings = 0;

// As a callback does that needs a lock of the program's, such as Python's.
int meet_another_thread() {
  std::thread([] {
    int one = 0;
    MPI_Comm_size(MPI_COMM_SELF, &one);
    meetings += one;
  }).join();
  return MPI_SUCCESS;
}

void meet_on_error(MPI_Comm* /*comm*/, int* /*code*/, ...) { meet_another_thread(); }

TEST_F(Callbacks, MayWaitForAnotherThreadsCall) {
  meetings = 0;
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(meet_on_error, &handler);
  MPI_Comm_set_errhandler(comm, handler);
  MPI_Errhandler_free(&handler);
  EXPECT_EQ(class_of(MPI_Send(&rank, 1, MPI_INT, size, 0, comm)), MPI_ERR_RANK);
  EXPECT_EQ(meetings, 1);

  int key = 0;
  const auto on_copy = [](MPI_Comm, int, void*, void*, void*, int*) { return meet_another_thread(); };
  const auto on_delete = [](MPI_Comm, int, void*, void*) { return meet_another_thread(); };
  MPI_Comm_create_keyval(on_copy, on_delete, &key, nullptr);
  MPI_Comm_set_attr(comm, key, nullptr);
  MPI_Comm copy;
  ASSERT_MPI(MPI_Comm_dup(comm, &copy));
  MPI_Comm_free(&copy);
  ASSERT_MPI(MPI_Comm_delete_attr(comm, key));
  MPI_Comm_free_keyval(&key);
  EXPECT_EQ(meetings, 3);

  MPI_Grequest_start([](void*, MPI_Status*) { return meet_another_thread(); },
                     [](void*) { return meet_another_thread(); },
                     [](void*, int) { return meet_another_thread(); }, nullptr, &request);
  ASSERT_MPI(MPI_Cancel(&request));
  MPI_Grequest_complete(request);
  ASSERT_MPI(MPI_Wait(&request, &status));
  EXPECT_EQ(meetings, 6);
}

TEST_F(Callbacks, AnOperationMayWaitForAnotherThreadsCall) {
  MPI_Op add;
  const auto add_and_meet = [](void* in, void* inout, int*, MPI_Datatype*) {
    *static_cast<int*>(inout) += *static_cast<int*>(in) + meet_another_thread();
  };
  MPI_Op_create(add_and_meet, true, &add);
  for (int round = 0; round < 20; ++round) {
    int sums[] = {1, 2};
    ASSERT_MPI(MPI_Iallreduce(MPI_IN_PLACE, sums, 1, MPI_INT, add, comm, &request));
    ASSERT_MPI(MPI_Allreduce(MPI_IN_PLACE, sums + 1, 1, MPI_INT, add, comm));
    ASSERT_MPI(MPI_Wait(&request, &status));
    EXPECT_EQ(sums[0], size);
    EXPECT_EQ(sums[1], 2 * size);
  }
  MPI_Op_free(&add);
}

TEST_F(Callbacks, EachValueIsDeletedOnceThoughSettersOverlap) {
  int deletions[3] = {};
  int key = 0;
  const auto on_delete = [](MPI_Comm owner, int own_key, void* value, void* first) {
    ++*static_cast<int*>(value);
    if (value == first) std::thread(MPI_Comm_set_attr, owner, own_key, static_cast<int*>(first) + 1).join();
    return MPI_SUCCESS;
  };
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, deletions);
  MPI_Comm_set_attr(comm, key, &deletions[0]);
  MPI_Comm_set_attr(comm, key, &deletions[2]);
  MPI_Comm_delete_attr(comm, key);
  MPI_Comm_free_keyval(&key);
  for (const int times : deletions) EXPECT_EQ(times, 1);
}

TEST_F(Callbacks, CannotFreeTheObjectThatIsBeingFreed) {
  int key = 0;
  const auto on_delete = [](MPI_Comm owner, int, void* code, void*) {
    *static_cast<int*>(code) = MPI_Comm_free(&owner);
    return MPI_SUCCESS;
  };
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, nullptr);
  MPI_Comm copy;
  MPI_Comm_dup(comm, &copy);
  MPI_Comm_set_attr(copy, key, &flag);
  ASSERT_MPI(MPI_Comm_free(&copy));
  EXPECT_EQ(flag, MPI_ERR_COMM);
  MPI_Comm_free_keyval(&key);
}

bool combined = false;

void note_combining(void* /*in*/, void* /*inout*/, int* /*count*/, MPI_Datatype* /*type*/) {
  combined = true;
}

// Only the program's calls can advance a reduction of its own, and here each call has an answer at hand.
TEST_F(Callbacks, RunInEveryTestAndWaitThatHasSomethingToReturn) {
  if (size != 2) GTEST_SKIP() << "it needs two ranks";
  static int number = 0;
  void (*const calls[])(MPI_Request*) = {
      [](MPI_Request* done) { MPI_Wait(done, MPI_STATUS_IGNORE); },
      [](MPI_Request* done) { MPI_Test(done, &number, MPI_STATUS_IGNORE); },
      [](MPI_Request* done) { MPI_Waitall(1, done, MPI_STATUSES_IGNORE); },
      [](MPI_Request* done) { MPI_Testall(1, done, &number, MPI_STATUSES_IGNORE); },
      [](MPI_Request* done) { MPI_Waitany(1, done, &number, MPI_STATUS_IGNORE); },
      [](MPI_Request* done) { MPI_Testsome(1, done, &number, &number, MPI_STATUSES_IGNORE); }};
  MPI_Op op;
  MPI_Op_create(note_combining, 1, &op);
  for (const auto call : calls) {
    combined = false;
    if (rank == 1) MPI_Recv(nullptr, 0, MPI_INT, 0, 0, comm, &status);
    MPI_Ireduce(&rank, &flag, 1, MPI_INT, op, 0, comm, &request);
    if (rank == 0) MPI_Send(nullptr, 0, MPI_INT, 1, 0, comm);
    while (rank == 0 && !combined) {
      MPI_Request done;
      MPI_Isend(nullptr, 0, MPI_INT, MPI_PROC_NULL, 0, comm, &done);
      call(&done);
    }
    ASSERT_MPI(MPI_Wait(&request, &status));
  }
  MPI_Op_free(&op);
}

}  // namespace
}  // namespace weft::test
