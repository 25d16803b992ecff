// Spawning: the parents' root opens a port and has the launcher start a job, which connects in MPI_Init.
#include <filesystem>
#include <limits>

#include "api/mpi/comm/create.hpp"
#include "api/mpi/dynamic/meeting.hpp"
#include "api/mpi/entry.hpp"
#include "runtime/text.hpp"

namespace weft::mpi {
namespace {

constinit MPI_Comm parent_handle = nullptr;

// The arguments of MPI_Comm_spawn_multiple that count only at the root.
struct SpawnArguments {
  int count;
  const char* const* commands;
  char*** argvs;
  const int* maxprocs;
  const MPI_Info* infos;
};

SpawnedProgram describe_program(const char* command, char** argv, int maxprocs, const Info& hints) {
  check_pointer("command", command);
  if (*command == '\0') fail(MPI_ERR_ARG, "command is empty");
  check_range(MPI_ERR_ARG, "maxprocs", maxprocs, 0, max_job_size);
  const std::filesystem::path here = std::filesystem::current_path();
  const auto value_of = [&](const char* key) { return hints.find(key) ? *hints.find(key) : ""; };
  const auto absolute = [&](const std::string& path) { return path.empty() ? "" : (here / path).string(); };
  Words folders;
  for (const std::string& folder : split(value_of("path"), ":")) folders.push_back(absolute(folder));
  SpawnedProgram program{.arguments = {command},
                         .count = maxprocs,
                         .directory = value_of("wdir").empty() ? here.string() : absolute(value_of("wdir")),
                         .search_path = join(folders, ":"),
                         .host_list = value_of("host"),
                         .hostfile = absolute(value_of("hostfile")),
                         .origin = here};
  if (const std::string* handler = hints.find("mpi_initial_errhandler"))
    program.environment.push_back("WEFT_INITIAL_ERRHANDLER=" + *handler);
  for (; argv && *argv; ++argv) program.arguments.emplace_back(*argv);
  return program;
}

std::vector<SpawnedProgram> describe_programs(const SpawnArguments& given) {
  check_range(MPI_ERR_ARG, "count", given.count, 1);
  check_pointer("array_of_commands", given.commands);
  check_pointer("array_of_maxprocs", given.maxprocs);
  check_pointer("array_of_info", given.infos);
  std::vector<SpawnedProgram> programs;
  std::int64_t total = 0;
  for (int i = 0; i < given.count; ++i) {
    programs.push_back(describe_program(given.commands[i], given.argvs ? given.argvs[i] : nullptr,
                                        given.maxprocs[i], hints_of(given.infos[i])));
    total += given.maxprocs[i];
  }
  check_range(MPI_ERR_ARG, given.count == 1 ? "maxprocs" : "the sum of array_of_maxprocs", total, 1,
              max_job_size);
  return programs;
}

std::string trade_with_children(std::vector<SpawnedProgram> programs, const std::string& mine) {
  Words names;
  for (const SpawnedProgram& program : programs) names.push_back(program.arguments[0]);
  std::string why;
  try {
    Port port(process());
    for (SpawnedProgram& program : programs)
      program.environment.push_back(format("%s=%s", parent_port_variable, port.name().c_str()));
    const auto outcome = process().job->spawn(programs);
    if (auto theirs = trade_with_caller(port, mine, [&] { return outcome->failed.load(); })) return *theirs;
    why = outcome->why;
  } catch (const std::runtime_error& error) {
    why = error.what();
  }
  fail(MPI_ERR_SPAWN, "cannot spawn %s: %s", join(names, ", ").c_str(), why.c_str());
}

void spawn_job(const SpawnArguments& given, int root, Comm& comm, MPI_Comm* intercomm, int* errcodes) {
  expect_comm("intercomm", intercomm);
  int total = 0;
  const auto trade = [&](const std::string& mine) {
    std::vector<SpawnedProgram> programs = describe_programs(given);
    for (const SpawnedProgram& program : programs) total += program.count;
    return trade_with_children(std::move(programs), mine);
  };
  try {
    const Ref<Comm> children = meet_group(comm, root, trade);
    if (errcodes) std::fill_n(errcodes, children->peers->size(), MPI_SUCCESS);
    *intercomm = add_comm(children);
  } catch (const MpiError& error) {
    if (error.code != MPI_ERR_SPAWN) throw;
    comm.team().broadcast(Buffer::of(&total, sizeof total), root);
    if (errcodes) std::fill_n(errcodes, total, MPI_ERR_SPAWN);
    throw;
  }
}

}  // namespace

void meet_parents() {
  const char* port = std::getenv(parent_port_variable);
  if (!port || !std::getenv("PMIX_NAMESPACE")) return;
  const Ref<Comm> parents = meet_group(comm_of(MPI_COMM_WORLD), 0, [port](const std::string& mine) {
    return trade_with_port(port, mine, std::numeric_limits<double>::infinity());
  });
  parents->rename("MPI_COMM_PARENT");
  parent_handle = add_comm(parents);
  process().job->note_parents_met();
}

MPI_Comm parent_comm() {
  if (!comms.find(parent_handle)) parent_handle = MPI_COMM_NULL;
  return parent_handle;
}

WEFT_MPI(Comm_spawn, const char* command, char** argv, int maxprocs, MPI_Info info, int root, MPI_Comm comm,
         MPI_Comm* intercomm, int* array_of_errcodes) {
  return guarded(comms, comm, [&](Comm& found) {
    spawn_job({1, &command, &argv, &maxprocs, &info}, root, found, intercomm, array_of_errcodes);
  });
}

WEFT_MPI(Comm_spawn_multiple, int count, char** array_of_commands, char*** array_of_argv,
         const int array_of_maxprocs[], const MPI_Info array_of_info[], int root, MPI_Comm comm,
         MPI_Comm* intercomm, int* array_of_errcodes) {
  return guarded(comms, comm, [&](Comm& found) {
    spawn_job({count, array_of_commands, array_of_argv, array_of_maxprocs, array_of_info}, root, found,
              intercomm, array_of_errcodes);
  });
}

}  // namespace weft::mpi
