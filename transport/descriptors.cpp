#include "transport/descriptors.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <cstring>

#include "runtime/error.hpp"
#include "runtime/job/ancestry.hpp"
#include "runtime/system.hpp"

namespace weft {
namespace {

struct DescriptorRequest {
  std::uint64_t token;
  std::uint64_t id;
};

struct SocketName {
  explicit SocketName(std::uint64_t name) {
    const int letters =
        std::snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "weft-%016" PRIx64, name);
    length = offsetof(sockaddr_un, sun_path) + 1 + letters;
  }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }

  sockaddr_un address{AF_UNIX, {}};
  socklen_t length;
};

// One byte, which says whether a descriptor comes with it.
struct DescriptorReply {
  void attach(int fd) {
    has_it = 1;
    cmsghdr* first = CMSG_FIRSTHDR(&header);
    *first = {CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(first), &fd, sizeof fd);
  }
  Fd detach() {
    const cmsghdr* first = CMSG_FIRSTHDR(&header);
    int fd = -1;
    if (first && first->cmsg_type == SCM_RIGHTS) std::memcpy(&fd, CMSG_DATA(first), sizeof fd);
    return Fd(fd);
  }

  char has_it = 0;
  iovec part{&has_it, 1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  msghdr header{nullptr, 0, &part, 1, control, sizeof control, 0};
};

Fd open_datagram_socket() {
  return Fd::checked(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), "open a socket to share memory through");
}

// An id holds the owner's number for a descriptor, and its inode, since numbers are used again.
std::uint64_t id_of(int number, int fd) {
  struct stat file {};
  return fstat(fd, &file) == 0 ? std::uint64_t{file.st_ino} << 32 | static_cast<std::uint32_t>(number) : 0;
}

int number_in(std::uint64_t id) { return static_cast<int>(id & UINT32_MAX); }

Fd take_from_process(std::uint64_t process_id, std::uint64_t id) {
  const Fd process(static_cast<int>(syscall(SYS_pidfd_open, process_id, 0)));
  Fd taken(static_cast<int>(syscall(SYS_pidfd_getfd, process.get(), number_in(id), 0)));
  return id_of(number_in(id), taken.get()) == id ? std::move(taken) : Fd();
}

}  // namespace

DescriptorExchange::DescriptorExchange(bool may_attach) : socket_(open_datagram_socket()) {
  struct stat network {};
  stat("/proc/self/ns/net", &network);
  address_ = {random_token(), random_token(), network.st_ino, 0};
  if (may_attach) {
    // Under Yama, this lets the other children of the launcher's daemon reach into this process.
    prctl(PR_SET_PTRACER, launching_process(), 0, 0, 0);
    address_.process_id = getpid();
  }
  const SocketName name(address_.name);
  if (bind(socket_.get(), name.get(), name.length) != 0) {
    fail_system("name a socket to share memory through");
  }
}

void DescriptorExchange::start() {
  stopping_ = false;
  thread_ = start_thread("weft-share", [this] { serve(); });
}

void DescriptorExchange::stop() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  const SocketName name(address_.name);
  sendto(socket_.get(), "", 0, MSG_DONTWAIT, name.get(), name.length);
  thread_.join();
}

std::uint64_t DescriptorExchange::offer(int fd) {
  const std::lock_guard lock(mutex_);
  return *offered_.insert(id_of(fd, fd)).first;
}

void DescriptorExchange::withdraw(std::uint64_t id) {
  const std::lock_guard lock(mutex_);
  offered_.erase(id);
}

void DescriptorExchange::serve() {
  for (;;) {
    DescriptorRequest request{};
    sockaddr_un asker{};
    socklen_t asker_bytes = sizeof asker;
    const ssize_t received = recvfrom(socket_.get(), &request, sizeof request, 0,
                                      reinterpret_cast<sockaddr*>(&asker), &asker_bytes);

    const std::lock_guard lock(mutex_);
    if (stopping_ || (received < 0 && errno != EINTR)) return;
    if (received != sizeof request || request.token != address_.token) continue;
    DescriptorReply out;
    out.header.msg_name = &asker;
    out.header.msg_namelen = asker_bytes;
    if (offered_.contains(request.id)) {
      out.attach(number_in(request.id));
    } else {
      out.header.msg_controllen = 0;
    }
    sendmsg(socket_.get(), &out.header, MSG_DONTWAIT | MSG_NOSIGNAL);
  }
}

Fd DescriptorExchange::fetch(const Address& owner, std::uint64_t id) const {
  if (address_.process_id != 0 && owner.process_id != 0) {
    if (Fd taken = take_from_process(owner.process_id, id)) return taken;
  }
  const Fd asker = open_datagram_socket();
  const sockaddr_un any_name{AF_UNIX, {}};
  const SocketName name(owner.name);
  if (bind(asker.get(), reinterpret_cast<const sockaddr*>(&any_name), sizeof(sa_family_t)) != 0)
    fail_system("name a socket to share memory through");
  // Once connected, this socket hears from the owner alone. Asking again shows whether the owner still lives.
  const DescriptorRequest request{owner.token, id};
  pollfd answer{asker.get(), POLLIN, 0};
  do {
    if (connect(asker.get(), name.get(), name.length) != 0) fail(Errc::peer_failed, "its process has ended");
  } while (send(asker.get(), &request, sizeof request, MSG_NOSIGNAL) < 0 || poll(&answer, 1, 250) <= 0);

  DescriptorReply in;
  if (recvmsg(asker.get(), &in.header, MSG_CMSG_CLOEXEC) < 0)
    fail_system("receive a descriptor of shared memory");
  Fd fd = in.detach();
  if (in.has_it && !fd) {
    errno = EMFILE;
    fail_system("receive a descriptor of shared memory");
  }
  return fd;
}

}  // namespace weft
