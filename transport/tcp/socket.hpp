// Non-blocking sockets, and the epoll set that watches them.
#pragma once

#include <sys/uio.h>

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "runtime/bytes.hpp"
#include "runtime/posix.hpp"
#include "transport/tcp/addresses.hpp"

namespace weft::tcp {

struct Endpoint {
  IpAddress address;
  std::uint16_t port = 0;
};

class Poller {
 public:
  Poller();

  int fd() const { return epoll_.get(); }
  // Runs the action of each socket that is ready, and says whether there was one.
  bool dispatch();

 private:
  friend class Socket;

  Fd epoll_;
  std::vector<std::function<void()>> actions_;  // by descriptor
};

enum class Interest : std::uint8_t { none, reading, both };

// Transfers answer with a count of bytes, or with minus errno. A stream that has ended reads as -EPIPE, and
// one that would block moves 0 bytes.
class Socket {
 public:
  Socket() = default;
  explicit Socket(int fd) : fd_(fd) {}
  Socket(Socket&& other) noexcept { swap(other); }
  Socket& operator=(Socket other) noexcept {
    swap(other);
    return *this;
  }
  ~Socket();

  // These two leave errno set if the socket that they return is empty.
  static Socket dial(const Endpoint& to);
  Socket accept() const;
  // Takes a port of the range, or any if that is 0 to 0.
  static Socket listen(bool loopback_only, std::uint16_t lowest_port, std::uint16_t highest_port);

  explicit operator bool() const { return static_cast<bool>(fd_); }
  int fd() const { return fd_.get(); }
  std::uint16_t local_port() const { return local_end().port; }
  IpAddress local_address() const { return local_end().address; }
  // Empty unless the socket is connected.
  std::optional<IpAddress> remote_address() const;
  // For tuning that the socket also works without.
  void prefer(int level, int option, int value) const;

  // The action may be run in vain, and may destroy the socket.
  void watch(Poller& poller, Interest interest, std::function<void()> action);
  void set_interest(Interest interest);

  long read(Bytes into) const;
  long read(Bytes first, Bytes second) const;
  long write(ConstBytes first, ConstBytes second = {}) const;

 private:
  Endpoint local_end() const;
  void swap(Socket& other) noexcept;
  bool change_interest(Interest interest) noexcept;

  Fd fd_;
  Interest interest_ = Interest::none;
  Poller* poller_ = nullptr;
};

// Collects a record of fixed size, and reads nothing past it.
template <class Record>
struct Incoming {
  // Minus errno, or else whether the record is whole.
  long read_from(const Socket& socket) {
    const long got = socket.read(std::as_writable_bytes(std::span(&record, 1)).subspan(filled));
    if (got < 0) return got;
    filled = (filled + got) % sizeof record;
    return got != 0 && filled == 0;
  }

  Record record{};
  std::size_t filled = 0;
};

}  // namespace weft::tcp
