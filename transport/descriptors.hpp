// Hands descriptors to the other ranks of a host, in ways that leave nothing behind: they take them with
// pidfd_getfd, or ask over an abstract Unix socket.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <mutex>
#include <thread>
#include <unordered_set>

#include "runtime/posix.hpp"

namespace weft {

// It answers from a thread of its own, so that a rank may ask while it holds its engine, even of one that
// asks it.
class DescriptorExchange {
 public:
  // What a rank publishes. Anyone can see the socket's name, so a request must bring the token. The user is
  // no test: a rank may change its own, or have another in a container.
  struct Address {
    bool reachable_from(const Address& other) const { return network_namespace == other.network_namespace; }

    std::uint64_t name;
    std::uint64_t token;
    std::uint64_t network_namespace;
    std::uint64_t process_id;  // 0 if other ranks are not to reach into this process
  };

  explicit DescriptorExchange(bool may_attach);
  ~DescriptorExchange() { stop(); }

  void start();
  void stop();

  const Address& address() const { return address_; }

  // The descriptor stays the caller's, and open until it is withdrawn. Returns a number that is not 0.
  std::uint64_t offer(int fd);
  void withdraw(std::uint64_t id);

  // Empty if the other rank has withdrawn the descriptor. Where the kernel forbids taking it from that
  // process, this asks, and then waits for as long as that rank is stopped.
  Fd fetch(const Address& owner, std::uint64_t id) const;

 private:
  void serve();

  Address address_;
  Fd socket_;
  std::mutex mutex_;
  std::unordered_set<std::uint64_t> offered_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace weft
