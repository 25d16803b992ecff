#include "transport/tcp/socket.hpp"

#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

// The data path uses syscall(), since libc's wrappers are cancellation points and pay two atomic instructions
// for it.
namespace weft::tcp {
namespace {

constexpr int socket_flags = SOCK_NONBLOCK | SOCK_CLOEXEC;

union SocketAddress {
  SocketAddress() = default;
  explicit SocketAddress(const Endpoint& at) {
    if (at.address.is_v4()) {
      v4 = {AF_INET, htons(at.port)};
      std::memcpy(&v4.sin_addr, &at.address.bytes[12], 4);
    } else {
      v6 = {AF_INET6, htons(at.port)};
      std::memcpy(&v6.sin6_addr, at.address.bytes.data(), 16);
    }
  }
  socklen_t size() const { return any.sa_family == AF_INET ? sizeof v4 : sizeof v6; }

  sockaddr_in6 v6{};
  sockaddr_in v4;
  sockaddr any;
};

long outcome_of_transfer(long result) {
  if (result >= 0) return result;
  return errno == EAGAIN || errno == EINTR || errno == ENOBUFS || errno == ENOMEM ? 0 : -errno;
}

long outcome_of_read(long result) { return result == 0 ? -EPIPE : outcome_of_transfer(result); }

Socket closed_with_errno(Socket socket) {
  const int error = errno;
  socket = Socket();
  errno = error;
  return socket;
}

Socket listen_at(const Endpoint& at) {
  const SocketAddress address(at);
  Socket listener(socket(address.any.sa_family, SOCK_STREAM | socket_flags, 0));
  if (!listener) return listener;
  if (at.port != 0) listener.prefer(SOL_SOCKET, SO_REUSEADDR, 1);
  if (!at.address.is_v4()) listener.prefer(IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (bind(listener.fd(), &address.any, address.size()) == 0 && listen(listener.fd(), INT32_MAX) == 0)
    return listener;
  return closed_with_errno(std::move(listener));
}

}  // namespace

Poller::Poller() : epoll_(Fd::checked(epoll_create1(EPOLL_CLOEXEC), "create an epoll set")) {}

bool Poller::dispatch() {
  std::array<epoll_event, 64> events;
  const long count = syscall(SYS_epoll_pwait, fd(), events.data(), events.size(), 0, nullptr, 0);
  for (long i = 0; i < count; ++i) {
    const std::function<void()> action = actions_[events[i].data.u64];
    if (action) action();
  }
  return count > 0;
}

Socket::~Socket() {
  if (!poller_) return;
  change_interest(Interest::none);  // closing is not enough while a forked child has the descriptor
  poller_->actions_[fd()] = nullptr;
}

void Socket::swap(Socket& other) noexcept {
  std::swap(fd_, other.fd_);
  std::swap(interest_, other.interest_);
  std::swap(poller_, other.poller_);
}

Socket Socket::dial(const Endpoint& to) {
  const SocketAddress address(to);
  Socket caller(socket(address.any.sa_family, SOCK_STREAM | socket_flags, 0));
  if (!caller || connect(caller.fd(), &address.any, address.size()) == 0 || errno == EINPROGRESS)
    return caller;
  return closed_with_errno(std::move(caller));
}

Socket Socket::accept() const { return Socket(accept4(fd(), nullptr, nullptr, socket_flags)); }

Socket Socket::listen(bool loopback_only, std::uint16_t lowest_port, std::uint16_t highest_port) {
  IpAddress address = loopback_only ? IpAddress::loopback() : IpAddress{};
  const unsigned port_count = highest_port - lowest_port + 1;
  const std::uint64_t start =
      random_token() % port_count;  // so that a host's ranks seldom try the same ports
  for (unsigned i = 0; i < port_count; ++i) {
    const auto port = static_cast<std::uint16_t>(lowest_port + (start + i) % port_count);
    Socket listener = listen_at({address, port});
    if (!listener && errno == EAFNOSUPPORT) {
      address = *IpAddress::parse("0.0.0.0");
      listener = listen_at({address, port});
    }
    if (listener) return listener;
    if (port == 0 || (errno != EADDRINUSE && errno != EACCES)) fail_system("listen for TCP connections");
  }
  fail(Errc::system,
       "no port from %u to %u is free, and each rank of a host needs one; widen WEFT_PORT_RANGE", lowest_port,
       highest_port);
}

Endpoint Socket::local_end() const {
  SocketAddress address;
  socklen_t size = sizeof address;
  if (getsockname(fd(), &address.any, &size) != 0) fail_system("find a socket's port");
  return {IpAddress::from(&address.any).value_or(IpAddress()), ntohs(address.v4.sin_port)};
}

std::optional<IpAddress> Socket::remote_address() const {
  SocketAddress address;
  socklen_t size = sizeof address;
  return getpeername(fd(), &address.any, &size) == 0 ? IpAddress::from(&address.any) : std::nullopt;
}

void Socket::prefer(int level, int option, int value) const {
  setsockopt(fd(), level, option, &value, sizeof value);
}

void Socket::watch(Poller& poller, Interest interest, std::function<void()> action) {
  if (poller.actions_.size() <= static_cast<std::size_t>(fd())) poller.actions_.resize(fd() + 1);
  poller.actions_[fd()] = std::move(action);
  poller_ = &poller;
  set_interest(interest);
}

void Socket::set_interest(Interest interest) {
  if (!change_interest(interest)) fail_system("watch a socket");
}

bool Socket::change_interest(Interest interest) noexcept {
  if (interest == interest_) return true;
  epoll_event event{interest == Interest::both ? EPOLLIN | EPOLLOUT : +EPOLLIN, {}};
  event.data.u64 = fd();
  int change = interest_ == Interest::none ? EPOLL_CTL_ADD : EPOLL_CTL_MOD;
  if (interest == Interest::none) change = EPOLL_CTL_DEL;
  if (epoll_ctl(poller_->fd(), change, fd(), &event) != 0) return false;
  interest_ = interest;
  return true;
}

long Socket::read(Bytes into) const {
  return outcome_of_read(syscall(SYS_recvfrom, fd(), into.data(), into.size(), 0, nullptr, nullptr));
}

long Socket::read(Bytes first, Bytes second) const {
  std::array<iovec, 2> parts{{{first.data(), first.size()}, {second.data(), second.size()}}};
  msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  return outcome_of_read(syscall(SYS_recvmsg, fd(), &message, 0));
}

long Socket::write(ConstBytes first, ConstBytes second) const {
  if (second.empty())
    return outcome_of_transfer(
        syscall(SYS_sendto, fd(), first.data(), first.size(), MSG_NOSIGNAL, nullptr, 0));
  std::array<iovec, 2> parts{{{const_cast<std::byte*>(first.data()), first.size()},
                              {const_cast<std::byte*>(second.data()), second.size()}}};
  const msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  return outcome_of_transfer(syscall(SYS_sendmsg, fd(), &message, MSG_NOSIGNAL));
}

}  // namespace weft::tcp
