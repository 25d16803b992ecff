// Where two groups' roots find each other: a TCP socket, whose name carries the addresses and a secret.
#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "api/process.hpp"
#include "transport/tcp/socket.hpp"

namespace weft::mpi {

// A caller tells its secret only to a listener that has shown the label, since an address may lead elsewhere.
struct PortKey {
  std::uint64_t label = 0;
  std::array<std::uint64_t, 2> secret{};
};

// A thread of its own proves the callers, so that a wrong name is refused while nobody accepts.
class Port {
 public:
  explicit Port(Process& process);
  Port(const Port&) = delete;
  ~Port() { close(); }

  const std::string& name() const { return name_; }
  // The oldest proven caller, if any. The engine is interrupted when there is a new one.
  tcp::Socket take_caller();
  void close();
  bool closed() const { return closed_; }

 private:
  void admit_callers();

  Engine& engine_;
  double timeout_s_;
  PortKey key_{random_token(), {random_token(), random_token()}};
  tcp::Socket listener_;
  std::string name_;
  Bell closing_;
  std::atomic<bool> closed_ = false;
  std::mutex mutex_;
  std::deque<tcp::Socket> callers_;
  std::thread doorkeeper_;
};

// These block, so call them away from the engine.

// Returns once the port has taken the secret. Throws MPI_ERR_PORT otherwise, within the timeout.
tcp::Socket call_port(const std::string& name, double timeout_s);

// For any stream socket, of which they take no byte too many. They fail if it ends.
bool send_text(int socket, std::string_view text);
std::optional<std::string> receive_text(int socket);
// Whether it has something to say, or has ended, in this time.
bool speaks_within(int socket, double timeout_s);

}  // namespace weft::mpi
