#pragma once

#include <span>

#include "runtime/job/rank_line.hpp"

namespace weft::launcher {

// What each rank is blocked in, with like ranks folded together, and then what that suggests.
std::string hang_report(std::span<const line::RankState> ranks, bool whole_stacks = false);

}  // namespace weft::launcher
