// The values of the launcher's options. Each parser throws on one that it does not understand.
#pragma once

#include "launcher/options.hpp"

namespace weft::launcher {

// From 1 to the largest size of a job. `what` names the option or keyword.
int parse_count(const std::string& what, const std::string& text);
// "0-3,8", in its order.
std::vector<int> parse_cpu_list(const std::string& text);

MemoryPolicy parse_memory_policy(const std::string& what, const std::string& text);
void parse_default_slots(PlacementOptions& placement, const std::string& what, const std::string& text);

void parse_map_by(Options& options, const std::string& text);
void parse_rank_by(PlacementOptions& placement, const std::string& text);
void parse_bind_to(PlacementOptions& placement, const std::string& text);

const char* name_of(Level level);

}  // namespace weft::launcher
