#pragma once

#include <cstdint>

namespace weft {

// How the bounds of a new type follow from those of its pieces. Libraries read the standard differently.
enum class BoundsRule : std::uint8_t {
  values,         // the bounds that have been set, or else those of the values, padded to their alignment
  pieces,         // those of the pieces, set or not
  padded_pieces,  // the same, padded at the end
  aligned_pieces  // those that have been set, or else those of the pieces, padded after each
};

}  // namespace weft
