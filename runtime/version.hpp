#pragma once

#include <cstdint>

namespace weft {

inline constexpr const char* version = PACKAGE_VERSION;

// Ranks, and a launcher and its daemons, talk only when this agrees.
inline constexpr std::uint32_t protocol_version = 2;

}  // namespace weft
