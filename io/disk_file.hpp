// One process's descriptor of a file: every system call that io/ makes. Any of them may take long, so call
// these away from the engine. They throw FileError.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

#include "runtime/bytes.hpp"
#include "runtime/engine.hpp"
#include "runtime/posix.hpp"

namespace weft::io {

enum class Direction : std::uint8_t { read, write };

// The path in a file's name, which may start with the kind of its file system, as "ufs:/tmp/a" does.
std::string path_in(std::string_view name);
void remove_file(const std::string& path);

class DiskFile {
 public:
  // An NFS client keeps its own cache, and may widen a write to a whole cached page. It drops that cache when
  // it takes a lock and writes it back when it lets go, so each access there holds one on its pages.
  // Elsewhere this does nothing.
  class Lock {
   public:
    Lock(DiskFile& file, Direction direction, std::int64_t first, std::int64_t end);
    Lock(const Lock&) = delete;
    ~Lock();

   private:
    DiskFile& file_;
    std::unique_lock<std::mutex> turn_;  // threads share the descriptor, and with it its locks
  };

  explicit DiskFile(std::string_view name) : needs_locks(name.starts_with("nfs:")), path_(path_in(name)) {}

  // `flags` are those of open(2).
  void open(int flags, unsigned permissions);
  void close();

  const std::string& path() const { return path_; }
  // For the hang report, while a call here has not returned.
  WaitNote note() const { return {.object = at_the_disk_.c_str()}; }
  std::size_t block_bytes() const { return block_bytes_; }
  // Whether it has changed through this descriptor since the last sync().
  bool dirty() const { return dirty_; }

  // Reads less only at the end of the file.
  std::size_t read(std::int64_t offset, Bytes out) const;
  void write(std::int64_t offset, ConstBytes data);
  std::int64_t size();
  void resize(std::int64_t size);
  void preallocate(std::int64_t size);
  void sync();

  // open() sets this on NFS. It must also be set where another rank sees NFS, as on the server's own disk.
  bool needs_locks;

 private:
  Lock revalidate() { return {*this, readable_ ? Direction::read : Direction::write, 0, 1}; }

  std::string path_;
  std::string at_the_disk_ = path_ + ", at the disk";
  Fd fd_;
  std::size_t block_bytes_ = 0;
  bool readable_ = false;
  bool writable_ = false;
  std::atomic<bool> dirty_ = false;
  std::mutex lock_turn_;
};

}  // namespace weft::io
