#include "runtime/job/rank_line.hpp"

#include <sys/stat.h>

#include <cerrno>
#include <cinttypes>

#include "runtime/text.hpp"
#include "runtime/version.hpp"

namespace weft::line {
namespace {

struct FileMessage {
  FileMessage(const char* data, std::size_t size) : part{const_cast<char*>(data), size} {}
  FileMessage(const FileMessage&) = delete;

  iovec part;
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  msghdr header{.msg_iov = &part, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
};

}  // namespace

// The first two fields stay the same in every version.
std::string Invitation::text() const {
  return format("%s:%u:%s:%" PRIx64 ":%" PRIu64, name_space.c_str(), protocol_version, socket_name.c_str(),
                token, network_namespace);
}

Invitation Invitation::parse(std::string_view text) {
  const Words fields = split(text, ":\n");
  if (fields.size() != 5 || to_integer(fields[1]) != protocol_version)
    fail(Errc::mismatch, "this program uses Weft %s, and mpirun is of a version that it cannot talk to",
         version);
  return {fields[0], fields[2], std::strtoull(fields[3].c_str(), nullptr, 16),
          std::strtoull(fields[4].c_str(), nullptr, 10)};
}

std::string make_name_space() {
  return format("weft-%016" PRIx64 "%016" PRIx64, random_token(), random_token());
}

std::uint64_t own_network_namespace() {
  struct stat status {};
  return stat("/proc/self/ns/net", &status) == 0 ? status.st_ino : 0;
}

sockaddr_un address_of(const std::string& socket_name) {
  sockaddr_un address{AF_UNIX};
  socket_name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  return address;
}

bool send_packet(int socket, std::string_view packet, int flags, int file) {
  FileMessage message(packet.data(), packet.size());
  if (file < 0) {
    message.header.msg_controllen = 0;
  } else {
    cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
    *rights = {.cmsg_len = CMSG_LEN(sizeof file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), &file, sizeof file);
  }
  return TEMP_FAILURE_RETRY(sendmsg(socket, &message.header, flags | MSG_NOSIGNAL)) >= 0;
}

Received receive_packet(int socket, std::string& packet, int flags, Fd* file) {
  packet.resize(packet_bytes);
  FileMessage message(packet.data(), packet.size());
  if (!file) message.header.msg_controllen = 0;
  ssize_t size = 0;
  // A reset only says that the other end left packets unread; those that it sent still follow.
  do {
    size = recvmsg(socket, &message.header, flags | MSG_CMSG_CLOEXEC);
  } while (size < 0 && (errno == EINTR || errno == ECONNRESET));
  if (size <= 0) return size < 0 && errno == EAGAIN ? Received::nothing_yet : Received::closed;
  packet.resize(size);
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&message.header); file && rights) {
    int fd = -1;
    std::memcpy(&fd, CMSG_DATA(rights), sizeof fd);
    *file = Fd(fd);
  }
  return Received::packet;
}

}  // namespace weft::line
