// Moving data between a type's layout and packed bytes.
#include <algorithm>

#include "datatype/datatype.hpp"

namespace weft {
namespace {

[[gnu::always_inline]] inline void copy_run(std::byte* to, std::int64_t to_stride, const std::byte* from,
                                            std::int64_t from_stride, std::size_t count, std::size_t bytes) {
  if (count == 1) return copy_bytes(to, from, bytes);
  copy_strided(to, to_stride, from, from_stride, count, bytes);
}

}  // namespace

void pack(const Datatype& layout, const std::byte* base, std::size_t offset, Bytes out) {
  layout.for_each_run(offset, out.size(), [base, packed = out.data()](const Run& run) mutable {
    copy_run(packed, run.bytes, displaced(base, run.offset), run.stride, run.count, run.bytes);
    packed += run.count * run.bytes;
  });
}

void unpack(const Datatype& layout, std::byte* base, std::size_t offset, ConstBytes in) {
  layout.for_each_run(offset, in.size(), [base, packed = in.data()](const Run& run) mutable {
    copy_run(displaced(base, run.offset), run.stride, packed, run.bytes, run.count, run.bytes);
    packed += run.count * run.bytes;
  });
}

void copy(const Buffer& from, const Buffer& to, std::size_t size) {
  if (!to.layout) return from.read(0, {to.base, size});
  if (!from.layout) return to.write(0, {from.base, size});
  if (from.layout == to.layout) {
    return from.layout->for_each_run(0, size, [&](const Run& run) {
      copy_run(displaced(to.base, run.offset), run.stride, displaced(from.base, run.offset), run.stride,
               run.count, run.bytes);
    });
  }
  std::byte staging[4 * KiB];
  for (std::size_t done = 0; done < size; done += sizeof(staging)) {
    const Bytes piece(staging, std::min(sizeof(staging), size - done));
    from.read(done, piece);
    to.write(done, piece);
  }
}

}  // namespace weft
