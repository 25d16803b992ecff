#include "io/view.hpp"

#include <algorithm>
#include <span>
#include <unordered_map>

#include "io/error.hpp"

namespace weft::io {
namespace {

// How the blocks of part of a type follow each other.
struct Outline {
  // Takes in a part that starts at `next`.
  void meet(std::int64_t next) {
    goes_back |= next < last;
    overlaps |= next < end;
  }

  std::int64_t first = 0;  // where the first and the last block start
  std::int64_t last = 0;
  std::int64_t end = 0;
  std::uint64_t blocks = 0;
  std::uint64_t runs = 0;
  bool goes_back = false;
  bool overlaps = false;
};

// It looks at each loop once, and never at a loop's turns.
class Outliner {
 public:
  Outline of(std::span<const Loop> steps) {
    Outline whole;
    for (const Loop& step : steps) {
      const Outline part = of(step);
      if (whole.blocks == 0) {
        whole = part;
        continue;
      }
      whole.meet(part.first);
      whole = {whole.first,
               part.last,
               part.end,
               whole.blocks + part.blocks,
               whole.runs + part.runs,
               whole.goes_back || part.goes_back,
               whole.overlaps || part.overlaps};
    }
    return whole;
  }

 private:
  Outline of(const Loop& loop) {
    Outline turn{.end = static_cast<std::int64_t>(loop.bytes), .blocks = 1, .runs = 1};
    if (const Body* body = loop.body.get()) {
      if (!bodies_.contains(body)) bodies_[body] = of(body->steps);
      turn = bodies_[body];
      turn.runs *= loop.count;
    }
    if (loop.count > 1) turn.meet(turn.first + loop.stride);
    const std::int64_t last_turn = loop.offset + static_cast<std::int64_t>(loop.count - 1) * loop.stride;
    turn.first += loop.offset;
    turn.last += last_turn;
    turn.end += last_turn;
    turn.blocks *= loop.count;
    return turn;
  }

  std::unordered_map<const Body*, Outline> bodies_;
};

Outline checked_outline(const char* name, const Datatype& type, bool writable) {
  const Outline outline = Outliner().of(type.steps());
  if (type.true_bounds().low < 0) fail(Fault::io, "%s has a negative displacement, but a view may not", name);
  if (outline.goes_back || (type.size() != 0 && type.extent() < 0))
    fail(Fault::io, "%s goes backwards, but the displacements of a view must never decrease", name);
  if (outline.overlaps && writable)
    fail(Fault::io, "%s overlaps itself, which is allowed only in a file that is opened to read only", name);
  return outline;
}

}  // namespace

View::View(std::int64_t displacement, const Datatype& etype, const Datatype& filetype, bool writable)
    : displacement_(displacement), etype_bytes_(std::max<std::size_t>(etype.size(), 1)) {
  checked_outline("etype", etype, writable);
  Outline tile = checked_outline("filetype", filetype, writable);
  if (filetype.size() % etype_bytes_ != 0) {
    fail(Fault::argument, "filetype has %zu bytes, but must be made of etypes, which have %zu",
         filetype.size(), etype_bytes_);
  }
  if (filetype.size() != 0 && filetype.is_contiguous(2) && filetype.true_bounds().low == 0) return;
  filetype_ = &filetype;
  if (empty()) return;
  block_bytes_ = filetype.size() / tile.blocks;
  if (tile.blocks > 1) run_bytes_ = filetype.size() / tile.runs;
  ascends_ = !tile.overlaps;
  // Programs that use one tile alone often give it no thought, so tiles are only judged when they are used.
  tiles_ascend_ = tile.end - tile.first <= filetype.extent();
  tiles_go_back_ = tile.last - tile.first > filetype.extent();
}

Range View::range(std::uint64_t position, std::uint64_t size, Direction direction) const {
  if (empty() && size != 0 && direction == Direction::write)
    fail(Fault::io, "the filetype is empty, so the view has no room for data");
  if (empty() || size == 0) return {position, position};
  const Range range{position, position + size};
  __uint128_t end = __uint128_t{position} + size;
  if (filetype_ && end <= INT64_MAX)
    end = (end - 1) / filetype_->size() * filetype_->extent() + filetype_->true_bounds().high;
  if (end + displacement_ >= INT64_MAX) fail(Fault::argument, "the access reaches past the largest offset");
  if (!tiles_ascend_ && !in_one_tile(range) && (tiles_go_back_ || direction == Direction::write)) {
    fail(Fault::io, "the view goes backwards where the filetype repeats: its extent, %jd, is too small",
         intmax_t{filetype_->extent()});
  }
  return range;
}

std::int64_t View::offset_of(std::uint64_t position) const {
  auto offset = static_cast<std::int64_t>(position);
  if (filetype_ && !empty())
    filetype_->for_each_run(position, 1, [&](const Run& run) { offset = run.offset; });
  return displacement_ + offset;
}

Bounds View::bounds_of(const Range& range) const {
  if (ascends(range)) return {offset_of(range.first), offset_of(range.end - 1) + 1};
  const Bounds tile = filetype_->true_bounds();
  const auto start_of_tile = [&](std::uint64_t position) {
    return displacement_ + static_cast<std::int64_t>(position / filetype_->size()) * filetype_->extent();
  };
  return {start_of_tile(range.first) + tile.low, start_of_tile(range.end - 1) + tile.high};
}

Range View::before(std::int64_t offset, Range range) const {
  for (std::uint64_t low = range.first; low < range.end;) {
    const std::uint64_t middle = low + (range.end - low) / 2;
    if (offset_of(middle) < offset) {
      low = middle + 1;
    } else {
      range.end = middle;
    }
  }
  return range;
}

std::uint64_t View::position_after(std::int64_t offset) const {
  if (offset <= displacement_ || empty()) return 0;
  std::uint64_t position = offset - displacement_;
  if (filetype_) {
    const std::uint64_t tiles = filetype_->extent() == 0 ? 1 : position / filetype_->extent() + 1;
    position = before(offset, {0, tiles * filetype_->size()}).end;
  }
  return round_up(position, etype_bytes_);
}

}  // namespace weft::io
