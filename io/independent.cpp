// Independent access. A write touches the program's blocks and nothing else. A read of many small blocks
// takes the holes between them too, which is known as data sieving.
#include <algorithm>
#include <memory>

#include "io/access.hpp"

namespace weft::io {
namespace {

constexpr std::size_t staged_piece_bytes = 1 * MiB;
// To read this much more costs about as much as another system call, and far less than another round trip.
constexpr std::size_t sieved_bytes_per_block = 16 * KiB;

// Calls visit(offset, bytes) for each block, until that returns false.
template <class Visit>
void for_each_block(const View& view, const Range& range, Visit visit) {
  bool more = true;
  view.for_each_run(range, [&](const Run& run) {
    for (std::size_t i = 0; more && i < run.count; ++i)
      more = visit(run.offset + static_cast<std::int64_t>(i) * run.stride, run.bytes);
  });
}

void write_piece(DiskFile& file, const View& view, const Range& piece, const std::byte* data) {
  for_each_block(view, piece, [&](std::int64_t offset, std::size_t bytes) {
    file.write(offset, {std::exchange(data, data + bytes), bytes});
    return true;
  });
}

std::size_t read_blocks(DiskFile& file, const View& view, const Range& piece, std::byte* out) {
  std::size_t done = 0;
  for_each_block(view, piece, [&](std::int64_t offset, std::size_t bytes) {
    const std::size_t found = file.read(offset, {out + done, bytes});
    done += found;
    return found == bytes;
  });
  return done;
}

std::size_t read_through_sieve(DiskFile& file, const View& view, const Range& piece, std::byte* out) {
  const Bounds bounds = view.bounds_of(piece);
  const auto sieve = std::make_unique_for_overwrite<std::byte[]>(bounds.width());
  const auto found = static_cast<std::int64_t>(file.read(bounds.low, Bytes(sieve.get(), bounds.width())));
  const Range present = found == bounds.width() ? piece : view.before(bounds.low + found, piece);
  view.for_each_run(present, [&](const Run& run) {
    copy_strided(out, run.bytes, &sieve[run.offset - bounds.low], run.stride, run.count, run.bytes);
    out += run.count * run.bytes;
  });
  return present.size();
}

}  // namespace

void access_independently(DiskFile& file, Access& access, const Hints& hints) {
  const View& view = access.view;
  const bool may_sieve = access.direction == Direction::read && hints.sieve_reads != Choice::disable &&
                         view.block_bytes() < sieved_bytes_per_block && view.ascends(access.range);
  for (Range left = access.range; left.size() != 0;) {
    Range piece = left;
    if (access.stream.staged()) piece.end = std::min(left.end, left.first + staged_piece_bytes);
    if (may_sieve) {
      const std::int64_t start = view.offset_of(piece.first);
      piece = view.before(start + std::min(hints.sieve_bytes, INT64_MAX - start), piece);
    }
    left.first = piece.end;
    const Bounds bounds = view.bounds_of(piece);

    if (access.direction == Direction::write) {
      const std::byte* data = access.stream.take(piece.size());
      const DiskFile::Lock lock(file, Direction::write, bounds.low, bounds.high);
      write_piece(file, view, piece, data);
      continue;
    }
    const std::uint64_t width = bounds.width();
    const bool sieves = may_sieve && width != piece.size() &&
                        (hints.sieve_reads == Choice::enable ||
                         width / sieved_bytes_per_block <= piece.size() / view.block_bytes());
    std::size_t found = 0;
    {
      const DiskFile::Lock lock(file, Direction::read, bounds.low, bounds.high);
      found =
          (sieves ? read_through_sieve : read_blocks)(file, view, piece, access.stream.room(piece.size()));
    }
    access.stream.fill(found);
    if (found != piece.size()) return;
  }
}

}  // namespace weft::io
