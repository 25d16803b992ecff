#include "runtime/job/job.hpp"

#include <unistd.h>

#include <climits>
#include <cstdlib>

#include "runtime/job/daemon_job.hpp"
#include "runtime/job/lone_job.hpp"
#include "runtime/job/pmix_job.hpp"
#include "runtime/text.hpp"

namespace weft {
namespace {

// Under a launcher with no PMIx, every process would take itself for a job of one.
void refuse_other_launchers() {
  for (const auto& [name, remedy] : {std::pair("SLURM_STEP_NUM_TASKS", "'srun --mpi=pmix' or Weft's mpirun"),
                                     std::pair("PMI_SIZE", "Weft's mpirun, 'srun --mpi=pmix' or prterun")}) {
    const char* value = std::getenv(name);
    if (!value || to_integer(value).value_or(0) <= 1) continue;
    // Weft's own is for scripts. A rank that has removed PMIx's variables wants its child to run alone.
    if (const char* own = std::getenv(format("WEFT_INTERNAL_%s", name).c_str());
        own && std::string_view(own) == value)
      continue;
    fail(Errc::invalid,
         "this is one of %s processes (%s) from a launcher that offers no PMIx; start it with %s", value,
         name, remedy);
  }
}

}  // namespace

std::string this_host_name() {
  char name[HOST_NAME_MAX + 1] = {};
  gethostname(name, HOST_NAME_MAX);
  return name;
}

std::shared_ptr<const SpawnOutcome> Job::spawn(const std::vector<SpawnedProgram>& /*programs*/) {
  auto outcome = std::make_shared<SpawnOutcome>();
  outcome->fail("this job has no launcher");
  return outcome;
}

std::unique_ptr<Job> join_job() {
  const char* name_space = std::getenv("PMIX_NAMESPACE");
  if (!name_space) {
    refuse_other_launchers();
    return std::make_unique<LoneJob>();
  }
  const char* rank_text = std::getenv("PMIX_RANK");
  const auto rank = static_cast<Rank>(to_integer(rank_text ? rank_text : "").value_or(0));
  try {
    // Another launcher that one of Weft's has started passes the invitation on, but names another job.
    const char* invitation = std::getenv(line::invitation_variable);
    if (invitation && std::string_view(invitation).starts_with(std::string(name_space) + ":"))
      return std::make_unique<DaemonJob>(line::Invitation::parse(invitation), rank);
    return std::make_unique<PmixJob>();
  } catch (const Error&) {
    // Nothing can merge the ranks' messages yet. If rank 0 has failed too, the job ends before the others
    // speak.
    if (rank != 0) sleep(2);
    throw;
  }
}

}  // namespace weft
