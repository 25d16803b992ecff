// Owners of kernel objects, and the few system services that every layer needs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <thread>
#include <utility>

namespace weft {

class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd();

  // Takes what a system call returned, or throws "cannot <action>".
  static Fd checked(int fd, const char* action);

  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// Readable and writable pages that cost nothing until they are touched.
class Mapping {
 public:
  Mapping() = default;
  // Shares `fd` from `offset`, or is private and zeroed if `fd` is negative.
  explicit Mapping(std::size_t bytes, int fd = -1, std::size_t offset = 0, std::size_t alignment = 1);
  Mapping(Mapping&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  Mapping& operator=(Mapping other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Mapping();

  std::byte* data() const { return data_; }
  std::size_t size() const { return size_; }

 private:
  std::byte* data_ = nullptr;
  std::size_t size_ = 0;
};

// A descriptor that one thread makes readable to wake another.
class Bell {
 public:
  Bell();
  int fd() const { return fd_.get(); }
  void ring() const;
  void silence() const;

 private:
  Fd fd_;
};

// A descriptor that becomes readable at a set time. Setting or clearing it makes it unreadable again.
class Timer {
 public:
  Timer();
  int fd() const { return fd_.get(); }
  void set_after(std::int64_t delay_ns) const;
  void clear() const { set_after(0); }
  // Whether it has gone off since it was last set or taken.
  bool take() const;

 private:
  Fd fd_;
};

std::size_t page_bytes();
std::int64_t monotonic_ns();
std::uint64_t random_token();

// Starts a thread that takes none of the program's signals.
std::thread start_thread(const char* name, std::function<void()> body);

}  // namespace weft
