// What WEFT_LOG=info says. Many ranks offer each line, and the job shows it once.
#pragma once

#include <string>

#include "runtime/job/job.hpp"

namespace weft {

// The version, and how many ranks each host has.
std::string describe_job(const Job& job);
// The binary interface through which this process reaches Weft.
std::string describe_abi();
// `device` is empty for shared memory.
std::string describe_route(const Job& job, Peer peer, const char* transport, const std::string& device);

}  // namespace weft
