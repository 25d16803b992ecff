#include "io/stream.hpp"

#include <algorithm>
#include <climits>
#include <cstring>

#include "datatype/checked.hpp"
#include "datatype/external32.hpp"

namespace weft::io {

Stream::Stream(const Buffer& data, Conversion conversion)
    : data_(data), layout_(data.layout), conversion_(std::move(conversion)), size_(data.size) {
  if (!conversion_.signature || size_ == 0) return;
  size_ = checked.multiply(conversion_.signature->external_bytes(), conversion_.count);
  descend(*conversion_.signature, conversion_.count);
}

std::byte* Stream::take(std::size_t bytes) {
  if (!conversion_.signature) {
    const std::size_t at = std::exchange(memory_bytes_, memory_bytes_ + bytes);
    if (!data_.layout) return data_.base + at;
    reserve(bytes);
    data_.read(at, {staging_.get(), bytes});
    return staging_.get();
  }
  // Only whole values are converted, so the piece may end inside one more.
  while (end_ - begin_ < bytes && find_values()) {
    const std::size_t wanted = std::max(bytes - (end_ - begin_), value_->external_bytes());
    reserve(wanted);
    end_ += convert(Direction::write, &staging_[end_], wanted);
  }
  return staging_.get() + std::exchange(begin_, begin_ + bytes);
}

std::byte* Stream::room(std::size_t bytes) {
  if (!staged()) return data_.base + memory_bytes_;
  reserve(bytes);
  return staging_.get() + end_;
}

void Stream::fill(std::size_t bytes) {
  if (!conversion_.signature) {
    if (data_.layout) data_.write(memory_bytes_, {staging_.get(), bytes});
    memory_bytes_ += bytes;
    return;
  }
  end_ += bytes;
  if (!holding_) begin_ += convert(Direction::read, staging_.get() + begin_, end_ - begin_);
}

void Stream::hold(Direction direction) {
  reserve(size_);
  holding_ = direction == Direction::read;
  if (!holding_) end_ = convert(direction, staging_.get(), size_);
}

void Stream::convert_held() {
  holding_ = false;
  fill(0);
}

// Makes room for that many more bytes after end_.
void Stream::reserve(std::size_t bytes) {
  if (staging_ && end_ + bytes <= capacity_) return;
  const std::size_t kept = end_ - begin_;
  std::unique_ptr<std::byte[]> old;
  const std::byte* from = staging_.get() + begin_;
  if (!staging_ || kept + bytes > capacity_) {
    old = std::exchange(staging_, std::make_unique_for_overwrite<std::byte[]>(kept + bytes + spare_bytes));
    capacity_ = kept + bytes + spare_bytes;
  }
  if (kept != 0) std::memmove(staging_.get(), from, kept);
  begin_ = 0;
  end_ = kept;
}

void Stream::descend(const Datatype& type, std::size_t count) {
  const std::vector<Datatype::Part>& parts = type.parts();
  if (parts.size() == 1) return descend(*parts[0].type, count * parts[0].count);
  if (!parts.empty()) return levels_.push_back({&type, count, 0});
  value_ = &type;
  values_left_ = count;
}

bool Stream::find_values() {
  while (values_left_ == 0 && !levels_.empty()) {
    Level& level = levels_.back();
    const Datatype::Part& part = level.type->parts()[level.next_part];
    level.next_part = (level.next_part + 1) % level.type->parts().size();
    if (level.next_part == 0 && --level.items_left == 0) levels_.pop_back();
    descend(*part.type, part.count);
  }
  return values_left_ != 0;
}

// Converts as many of the next values as `bytes` hold in the file's form, and returns their size there.
std::size_t Stream::convert(Direction direction, std::byte* in_file, std::size_t bytes) {
  const std::size_t first = values_done_;
  std::size_t done = 0;
  while (values_done_ - first < INT_MAX && find_values() && value_->external_bytes() <= bytes - done) {
    const std::size_t count =
        std::min({values_left_, (bytes - done) / value_->external_bytes(), INT_MAX - (values_done_ - first)});
    if (!runs_user_code()) convert_external32(direction, count, in_file + done);
    done += count * value_->external_bytes();
    memory_bytes_ += count * value_->size();
    values_left_ -= count;
    values_done_ += count;
  }
  const auto count = static_cast<int>(values_done_ - first);
  if (runs_user_code() && count != 0) conversion_.function(static_cast<std::int64_t>(first), count, in_file);
  return count == INT_MAX ? done + convert(direction, in_file + done, bytes - done) : done;
}

void Stream::convert_external32(Direction direction, std::size_t count, std::byte* in_file) {
  std::byte packed[4 * KiB];
  // A resized value would be looked for at its extent.
  const std::size_t at_once = value_->is_contiguous(2) ? sizeof packed / value_->size() : 1;
  for (std::size_t done = 0; done < count; done += at_once) {
    const std::size_t values = std::min(at_once, count - done);
    const Bytes piece(packed, values * value_->size());
    std::byte* external = in_file + done * value_->external_bytes();
    if (direction == Direction::write) {
      data_.read(memory_bytes_ + done * value_->size(), piece);
      pack_external32(*value_, packed, values, external);
    } else {
      unpack_external32(*value_, packed, values, external);
      data_.write(memory_bytes_ + done * value_->size(), piece);
    }
  }
}

}  // namespace weft::io
