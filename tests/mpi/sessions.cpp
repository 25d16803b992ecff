// Sessions beside MPI_Init. Those without it are among the scenes.
#include "tests/mpi/world.hpp"

namespace weft::test {
namespace {

struct Sessions : Ring {
  Sessions() { MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session); }
  ~Sessions() override { MPI_Session_finalize(&session); }

  MPI_Session session = MPI_SESSION_NULL;
};

TEST_F(Sessions, EveryProcessSetMakesACommunicatorOfItsSize) {
  int count = 0;
  MPI_Session_get_num_psets(session, MPI_INFO_NULL, &count);
  std::vector<int> sizes;
  for (int n = 0; n < count; ++n) {
    char name[MPI_MAX_PSET_NAME_LEN];
    int length = sizeof name;
    ASSERT_MPI(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, n, &length, name));
    MPI_Group group;
    MPI_Comm made;
    MPI_Info info;
    ASSERT_MPI(MPI_Group_from_session_pset(session, name, &group));
    ASSERT_MPI(MPI_Comm_create_from_group(group, "one tag", MPI_INFO_NULL, MPI_ERRORS_RETURN, &made));
    int members = 1;
    MPI_Allreduce(MPI_IN_PLACE, &members, 1, MPI_INT, MPI_SUM, made);
    sizes.push_back(members);
    MPI_Session_get_pset_info(session, name, &info);
    MPI_Info_get(info, "mpi_size", sizeof name - 1, name, &flag);
    EXPECT_EQ(name, std::to_string(members));
    MPI_Comm_free(&made);
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, n, &length, name);
    MPI_Info_set(info, "mpi_pset_name", name);
    ASSERT_MPI(MPI_Comm_split_type(comm, MPI_COMM_TYPE_RESOURCE_GUIDED, 0, info, &made));
    MPI_Comm_size(made, &flag);
    EXPECT_EQ(flag, members);
    MPI_Info_free(&info);
    MPI_Comm_free(&made);
    MPI_Group_free(&group);
  }
  EXPECT_EQ(sizes, (std::vector{size, 1, size}));
}

TEST_F(Sessions, WhatIsDerivedFromOneUsesItsBuffer) {
  MPI_Group world;
  MPI_Group all;
  MPI_Comm made;
  MPI_Comm copy;
  MPI_Group_from_session_pset(session, "mpi://WORLD", &world);
  MPI_Group_excl(world, 0, nullptr, &all);
  MPI_Comm_create_from_group(all, "", MPI_INFO_NULL, MPI_ERRORS_RETURN, &made);
  MPI_Comm_split(made, 0, 0, &copy);
  ASSERT_MPI(MPI_Session_attach_buffer(session, MPI_BUFFER_AUTOMATIC, 0));
  EXPECT_EQ(class_of(MPI_Bsend(&rank, 1, MPI_INT, next, 0, comm)), MPI_ERR_BUFFER);
  ASSERT_MPI(MPI_Bsend(&rank, 1, MPI_INT, next, 0, copy));
  MPI_Recv(&flag, 1, MPI_INT, previous, 0, copy, &status);
  EXPECT_EQ(flag, previous);
  for (MPI_Comm* each : {&made, &copy}) MPI_Comm_free(each);
  for (MPI_Group* each : {&world, &all}) MPI_Group_free(each);
}

MPI_Session session_heard = MPI_SESSION_NULL;

void hear_session(MPI_Session* which, int* /*code*/, ...) { session_heard = *which; }

TEST_F(Sessions, ErrorsGoToTheSessionsHandler) {
  MPI_Errhandler handler;
  MPI_Session_create_errhandler(hear_session, &handler);
  EXPECT_EQ(class_of(MPI_Comm_set_errhandler(comm, handler)), MPI_ERR_ERRHANDLER);
  MPI_Session_set_errhandler(session, handler);
  MPI_Errhandler_free(&handler);
  MPI_Group group;
  EXPECT_EQ(class_of(MPI_Group_from_session_pset(session, "mpi://MOON", &group)), MPI_ERR_ARG);
  EXPECT_EQ(session_heard, session);

  MPI_Info info;
  MPI_Session other;
  MPI_Info_create(&info);
  MPI_Info_set(info, "thread_level", "lots");
  EXPECT_EQ(class_of(MPI_Session_init(info, MPI_ERRORS_RETURN, &other)), MPI_ERR_INFO_VALUE);
  EXPECT_EQ(class_of(MPI_Session_finalize(&other)), MPI_ERR_SESSION);
  MPI_Info_free(&info);
}

}  // namespace
}  // namespace weft::test
