// A program's data as the file holds it: packed, converted, and handed over in order, a piece at a time.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "datatype/datatype.hpp"
#include "io/disk_file.hpp"

namespace weft::io {

// How the values of one access are represented in the file, where that is not as in memory.
struct Conversion {
  // `count` items with the values of the data. The external_bytes() of each is its size in the file.
  Ref<const Datatype> signature;
  std::size_t count = 0;
  // The program's own way to convert some values, from the one at `first` on. Empty for external32.
  std::function<void(std::int64_t first, int count, std::byte* in_file)> function;
};

// Make and destroy one with the engine held. The rest may run the program's code: call it away from the
// engine.
class Stream {
 public:
  Stream() = default;
  Stream(const Buffer& data, Conversion conversion);

  std::uint64_t size() const { return size_; }
  // Whether pieces pass through memory of the stream's own, and so should be short.
  bool staged() const { return data_.layout || conversion_.signature; }
  bool runs_user_code() const { return static_cast<bool>(conversion_.function); }
  // How much of the program's packed data has been handed over.
  std::size_t memory_bytes() const { return memory_bytes_; }

  // The next bytes to write. They last until the next call.
  std::byte* take(std::size_t bytes);
  // Where to read the next bytes to; and then how many there were.
  std::byte* room(std::size_t bytes);
  void fill(std::size_t bytes);

  // For an access on a thread that may not run the program's code: converts all that is to be written now,
  // or keeps all that is read until convert_held().
  void hold(Direction direction);
  bool holds() const { return holding_; }
  void convert_held();

 private:
  static constexpr std::size_t spare_bytes = 64;  // spares a new allocation for the value that a piece cuts

  // Where the walk over the signature is in one level of its nesting.
  struct Level {
    const Datatype* type;
    std::size_t items_left;
    std::size_t next_part;
  };

  void descend(const Datatype& type, std::size_t count);
  bool find_values();
  std::size_t convert(Direction direction, std::byte* in_file, std::size_t bytes);
  void convert_external32(Direction direction, std::size_t count, std::byte* in_file);
  void reserve(std::size_t bytes);

  Buffer data_;
  Ref<const Datatype> layout_;
  Conversion conversion_;
  std::uint64_t size_ = 0;
  std::size_t memory_bytes_ = 0;

  std::unique_ptr<std::byte[]> staging_;
  std::size_t capacity_ = 0;
  std::size_t begin_ = 0;  // [begin_, end_) of the staging is in the file's form and not yet handed over
  std::size_t end_ = 0;
  bool holding_ = false;

  std::vector<Level> levels_;
  const Datatype* value_ = nullptr;  // the next values_left_ values are of this kind
  std::size_t values_left_ = 0;
  std::size_t values_done_ = 0;
};

}  // namespace weft::io
