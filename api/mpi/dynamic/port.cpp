#include "api/mpi/dynamic/port.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cinttypes>
#include <climits>
#include <list>

#include "api/mpi/error.hpp"
#include "runtime/job/words.hpp"
#include "runtime/text.hpp"
#include "runtime/version.hpp"

namespace weft::mpi {
namespace {

constexpr std::size_t longest_port_name = 255;  // which programs built for MPICH have room for
constexpr std::size_t most_unproven_callers = 256;
constexpr std::uint64_t longest_text = 1 * GiB;

// "weft/PORT/NETWORK-STACK/LABEL/SECRET/SECRET/ADDRESS,ADDRESS"
struct PortAddress {
  PortKey key;
  std::uint16_t port = 0;
  std::uint64_t stack_id = 0;
  std::vector<tcp::IpAddress> addresses;
};

PortAddress parse_port_name(const std::string& name) {
  PortAddress parsed;
  int end = 0;
  const bool whole =
      sscanf(name.c_str(), "weft/%" SCNu16 "/%" SCNx64 "/%" SCNx64 "/%" SCNx64 "/%" SCNx64 "/%n",
             &parsed.port, &parsed.stack_id, &parsed.key.label, parsed.key.secret.data(),
             &parsed.key.secret[1], &end) == 5 &&
      end != 0;
  if (!whole) fail(MPI_ERR_PORT, "port_name is not the name of a port from Weft's MPI_Open_port");
  for (const std::string& word : split(name.substr(end), ", \r\n")) {
    if (const auto address = tcp::IpAddress::parse(word)) parsed.addresses.push_back(*address);
  }
  return parsed;
}

int milliseconds_until(std::int64_t deadline_ns) {
  return static_cast<int>(
      std::clamp<std::int64_t>((deadline_ns - monotonic_ns() + 999'999) / 1'000'000, 0, INT_MAX));
}

std::int64_t deadline_after(double seconds) {
  return monotonic_ns() + static_cast<std::int64_t>(std::min(seconds, 1e9) * 1e9);
}

// Either end may wait long for the other, whose host may fail meanwhile.
void tune_for_meeting(const tcp::Socket& socket, double timeout_s) {
  constexpr int probes = 3;
  const int interval_s = static_cast<int>(std::clamp(timeout_s / (probes + 1), 1.0, 3600.0));
  socket.prefer(IPPROTO_TCP, TCP_NODELAY, 1);
  socket.prefer(SOL_SOCKET, SO_KEEPALIVE, 1);
  socket.prefer(IPPROTO_TCP, TCP_KEEPIDLE, interval_s);
  socket.prefer(IPPROTO_TCP, TCP_KEEPINTVL, interval_s);
  socket.prefer(IPPROTO_TCP, TCP_KEEPCNT, probes);
}

// Calls `transfer`, a send or receive that does not block, until it has moved `size` bytes.
template <class Transfer>
bool transfer_whole(int socket, short event, std::size_t size, const Transfer& transfer) {
  for (std::size_t done = 0; done < size;) {
    const ssize_t moved = transfer(done);
    if (moved == 0 || (moved < 0 && errno != EAGAIN && errno != EINTR)) return false;
    pollfd ready{socket, event};
    if (moved < 0) poll(&ready, 1, -1);
    done += std::max<ssize_t>(moved, 0);
  }
  return true;
}

bool receive_whole(int socket, void* into, std::size_t size) {
  return transfer_whole(socket, POLLIN, size, [&](std::size_t done) {
    return recv(socket, static_cast<char*>(into) + done, size - done, MSG_DONTWAIT);
  });
}

// Tells Weft's texts from whatever else a socket of MPI_Comm_join may carry, and from another version's.
constexpr std::uint64_t text_mark = std::uint64_t{0x74666577} << 32 | protocol_version;

}  // namespace

Port::Port(Process& process)
    : engine_(process.engine),
      timeout_s_(process.settings.peer_timeout_s),
      listener_(tcp::Socket::listen(false, process.settings.lowest_port, process.settings.highest_port)),
      name_(format("weft/%u/%" PRIx64 "/%" PRIx64 "/%" PRIx64 "/%" PRIx64 "/", listener_.local_port(),
                   tcp::network_stack_id(), key_.label, key_.secret[0], key_.secret[1])) {
  for (const tcp::Interface& own : tcp::find_interfaces()) {
    const std::string word = (name_.ends_with('/') ? "" : ",") + own.address.text();
    if (!own.loopback && name_.size() + word.size() <= longest_port_name) name_ += word;
  }
  doorkeeper_ = start_thread("weft-port", [this] { admit_callers(); });
}

void Port::close() {
  if (closed_.exchange(true)) return;
  closing_.ring();
  doorkeeper_.join();
  shutdown(listener_.fd(), SHUT_RDWR);  // a forked child may have it too
  listener_ = {};
  callers_.clear();
  engine_.interrupt();
}

tcp::Socket Port::take_caller() {
  const std::lock_guard lock(mutex_);
  if (callers_.empty()) return {};
  tcp::Socket caller = std::move(callers_.front());
  callers_.pop_front();
  return caller;
}

void Port::admit_callers() {
  struct Unproven {
    tcp::Socket socket;
    tcp::Incoming<decltype(PortKey::secret)> secret = {};
  };
  std::list<Unproven> unproven;
  while (!closed_) {
    std::vector<pollfd> watched = {{closing_.fd(), POLLIN}, {listener_.fd(), POLLIN}};
    for (const Unproven& caller : unproven) watched.push_back({caller.socket.fd(), POLLIN});
    poll(watched.data(), watched.size(), -1);
    unproven.remove_if([this](Unproven& caller) {
      const long outcome = caller.secret.read_from(caller.socket);
      if (outcome <= 0 || caller.secret.record != key_.secret) return outcome != 0;
      caller.socket.write(bytes_of(key_.label));
      const std::lock_guard lock(mutex_);
      callers_.push_back(std::move(caller.socket));
      engine_.interrupt();
      return true;
    });
    tcp::Socket socket = listener_.accept();
    const bool is_full =
        socket ? unproven.size() == most_unproven_callers : errno == EMFILE || errno == ENFILE;
    // A real caller answers at once, so the oldest that has not is a stranger.
    if (is_full) unproven.empty() ? void(usleep(10'000)) : unproven.pop_front();
    if (!socket) continue;
    tune_for_meeting(socket, timeout_s_);
    socket.write(bytes_of(key_.label));
    unproven.push_back({std::move(socket)});
  }
}

tcp::Socket call_port(const std::string& name, double timeout_s) {
  struct Attempt {
    tcp::Socket socket;
    tcp::Incoming<std::uint64_t> label = {};
    bool has_told_secret = false;
  };
  const PortAddress port = parse_port_name(name);
  std::vector<tcp::IpAddress> addresses;
  const std::uint64_t own_stack = tcp::network_stack_id();
  if (own_stack == 0 || own_stack != port.stack_id)
    addresses = tcp::order_for_dialling(port.addresses, tcp::find_interfaces());
  if (own_stack == 0 || own_stack == port.stack_id) addresses.push_back(tcp::IpAddress::loopback());
  std::list<Attempt> attempts;
  for (const tcp::IpAddress& address : addresses) {
    tcp::Socket socket = tcp::Socket::dial({address, port.port});
    if (!socket && errno == EMFILE) fail_system("call the port");
    if (socket) attempts.push_back({std::move(socket)});
  }
  const std::int64_t deadline_ns = deadline_after(timeout_s);
  while (!attempts.empty()) {
    if (monotonic_ns() >= deadline_ns) fail(MPI_ERR_PORT, "the port has not answered within %g s", timeout_s);
    std::vector<pollfd> watched;
    for (const Attempt& attempt : attempts) watched.push_back({attempt.socket.fd(), POLLIN});
    poll(watched.data(), watched.size(), milliseconds_until(deadline_ns));
    // The label comes twice: as the greeting, and when the secret has been taken.
    for (auto attempt = attempts.begin(); attempt != attempts.end();) {
      const long outcome = attempt->label.read_from(attempt->socket);
      const bool labelled = outcome > 0 && attempt->label.record == port.key.label;
      if (labelled && std::exchange(attempt->has_told_secret, true)) {
        tune_for_meeting(attempt->socket, timeout_s);
        return std::move(attempt->socket);
      }
      // Several addresses may lead to the port, which must get only one caller.
      if (labelled) {
        attempt->socket.write(bytes_of(port.key.secret));
        attempts.erase(attempts.begin(), attempt);
        attempts.erase(std::next(attempt), attempts.end());
      }
      attempt = labelled || outcome == 0 ? std::next(attempt) : attempts.erase(attempt);
    }
  }
  fail(MPI_ERR_PORT, "no port of that name is open, or its host cannot be reached from here");
}

bool send_text(int socket, std::string_view text) {
  const std::string whole = wire::encode(text_mark, std::uint64_t{text.size()}).append(text);
  return transfer_whole(socket, POLLOUT, whole.size(), [&](std::size_t done) {
    return send(socket, &whole[done], whole.size() - done, MSG_DONTWAIT | MSG_NOSIGNAL);
  });
}

std::optional<std::string> receive_text(int socket) {
  std::uint64_t head[2] = {};
  if (!receive_whole(socket, head, sizeof head)) return {};
  if (head[0] != text_mark || head[1] > longest_text)
    fail(MPI_ERR_PORT, "the other end does not speak the protocol of Weft %s", version);
  std::string text(head[1], '\0');
  return receive_whole(socket, text.data(), text.size()) ? std::optional(text) : std::nullopt;
}

bool speaks_within(int socket, double timeout_s) {
  const std::int64_t deadline_ns = deadline_after(timeout_s);
  pollfd readable{socket, POLLIN};
  while (poll(&readable, 1, milliseconds_until(deadline_ns)) <= 0) {
    if (monotonic_ns() >= deadline_ns) return false;
  }
  return true;
}

}  // namespace weft::mpi
