// The bytes of a file that one rank sees: copies of a filetype, the tiles, laid from a displacement on. An
// *offset* counts the bytes of the file, and a *position* those of the view.
#pragma once

#include <cstdint>

#include "datatype/datatype.hpp"
#include "io/disk_file.hpp"

namespace weft::io {

// The positions [first, end).
struct Range {
  std::uint64_t size() const { return end - first; }

  std::uint64_t first = 0;
  std::uint64_t end = 0;
};

class View {
 public:
  // Every byte of the file.
  View() = default;
  // Both types are in the file's representation. Throws if one goes backwards, or overlaps itself in a file
  // that is `writable`.
  View(std::int64_t displacement, const Datatype& etype, const Datatype& filetype, bool writable);

  std::int64_t displacement() const { return displacement_; }
  void move_to(std::int64_t displacement) { displacement_ = displacement; }
  std::size_t etype_bytes() const { return etype_bytes_; }
  bool empty() const { return filetype_ && filetype_->size() == 0; }
  // The mean sizes of its blocks, and of its strided runs of them.
  std::size_t block_bytes() const { return block_bytes_; }
  std::size_t run_bytes() const { return run_bytes_; }

  // Throws unless these bytes can be accessed. The rest takes only ranges that have passed.
  Range range(std::uint64_t position, std::uint64_t size, Direction direction) const;
  // Whether each byte of a range lies after the one before. Only reads may have it otherwise.
  bool ascends(const Range& range) const { return ascends_ && (tiles_ascend_ || in_one_tile(range)); }

  std::int64_t offset_of(std::uint64_t position) const;
  // The offsets that a range lies within.
  Bounds bounds_of(const Range& range) const;
  // The part of an ascending range that lies before an offset.
  Range before(std::int64_t offset, Range range) const;
  // The position of the first etype that starts at or after an offset.
  std::uint64_t position_after(std::int64_t offset) const;

  // Calls visit(Run), with offsets in the file.
  template <class Visit>
  void for_each_run(const Range& range, Visit&& visit) const {
    if (!filetype_) return visit(Run{offset_of(range.first), 0, 1, range.size()});
    filetype_->for_each_run(range.first, range.size(), [&](const Run& run) {
      const bool joined = run.count == 1 || run.stride == static_cast<std::int64_t>(run.bytes);
      visit(joined ? Run{run.offset + displacement_, 0, 1, run.count * run.bytes}
                   : Run{run.offset + displacement_, run.stride, run.count, run.bytes});
    });
  }

 private:
  bool in_one_tile(const Range& range) const {
    return range.size() == 0 || range.first / filetype_->size() == (range.end - 1) / filetype_->size();
  }

  std::int64_t displacement_ = 0;
  std::size_t etype_bytes_ = 1;
  Ref<const Datatype> filetype_;  // null if there are no holes
  std::size_t block_bytes_ = SIZE_MAX;
  std::size_t run_bytes_ = SIZE_MAX;
  bool ascends_ = true;
  bool tiles_ascend_ = true;
  bool tiles_go_back_ = false;
};

}  // namespace weft::io
