#include "runtime/job/job_log.hpp"

#include <link.h>

#include <map>

#include "runtime/job/words.hpp"
#include "runtime/text.hpp"
#include "runtime/version.hpp"

namespace weft {

std::string describe_job(const Job& job) {
  constexpr int most_named = 64;
  std::map<int, std::vector<int>> ranks_of_node;
  for (int rank = 0; rank < job.size(); ++rank) ranks_of_node[job.node_of(Peer{rank})].push_back(rank);
  Words hosts;
  for (const auto& [node, ranks] : ranks_of_node) {
    if (std::ssize(hosts) == most_named) break;
    hosts.push_back(format("%s (%zu)", job.host_of(Peer{ranks[0]}).c_str(), ranks.size()));
  }
  if (job.node_count() > most_named) hosts.emplace_back("...");
  return format("Weft %s runs %d rank%s on %d host%s: %s", version, job.size(), job.size() == 1 ? "" : "s",
                job.node_count(), job.node_count() == 1 ? "" : "s", join(hosts, ", ").c_str());
}

std::string describe_abi() {
  const char* abi = "the standard's";
  const auto look = [](dl_phdr_info* object, std::size_t /*size*/, void* found) {
    const std::string_view path = object->dlpi_name;
    const std::string_view name = path.substr(path.rfind('/') + 1);
    if (is_among(name, "libmpi.so.12* libmpich.so*")) *static_cast<const char**>(found) = "MPICH's";
    if (is_among(name, "libmpi.so.40* liboshmem.so.40*")) *static_cast<const char**>(found) = "Open MPI's";
    return 0;
  };
  dl_iterate_phdr(look, &abi);
  return format("ABI: %s", abi);
}

std::string describe_route(const Job& job, Peer peer, const char* transport, const std::string& device) {
  // A line for each pair of hosts would drown a large job's output.
  constexpr int most_paired = 8;
  const std::string here = job.host_of(job.self());
  const std::string there = job.host_of(peer);
  const std::string whom = there == here                     ? "each other"
                           : job.node_count() <= most_paired ? there
                                                             : "other hosts";
  return format("ranks on %s reach %s by %s%s%s", here.c_str(), whom.c_str(), transport,
                device.empty() ? "" : " on ", device.c_str());
}

}  // namespace weft
