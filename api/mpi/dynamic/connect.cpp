// Ports, and the calls that join groups which were started apart.
#include <sys/socket.h>

#include <map>

#include "api/mpi/comm/create.hpp"
#include "api/mpi/dynamic/meeting.hpp"
#include "api/mpi/entry.hpp"

namespace weft::mpi {
namespace {

// Never destroyed, since programs call MPI from exit handlers.
std::map<std::string, std::shared_ptr<Port>>& open_ports() {
  static auto* const ports = new std::map<std::string, std::shared_ptr<Port>>;
  return *ports;
}

std::string port_name_in(const char* port_name) {
  if (!port_name) fail_null("port_name", MPI_ERR_PORT);
  return port_name;
}

std::shared_ptr<Port> open_port_named(const char* port_name) {
  const auto found = open_ports().find(port_name_in(port_name));
  if (found == open_ports().end()) fail(MPI_ERR_PORT, "port_name is not a port that this process has open");
  return found->second;
}

// The standard wants a limit. A short peer timeout is meant for silent hosts, and not for busy servers.
double patience_in(const Info& hints) {
  constexpr double least_default_s = 30;
  const std::string* value = hints.find("timeout");
  if (!value) return std::max(process().settings.peer_timeout_s, least_default_s);
  const double seconds = to_real(*value).value_or(-1);
  if (!(seconds >= 0))
    fail(MPI_ERR_INFO_VALUE, "the key timeout is '%s', but must be a number of seconds", value->c_str());
  return seconds;
}

// No launcher tells of a death in another run, so only a connection can.
MPI_Comm add_watched(const Ref<Comm>& comm) {
  constexpr int most_watched = 256;
  const Group& remote = *comm->peers;
  for (int step = 0; step < std::min(remote.size(), most_watched); ++step) {
    const Peer peer = remote.peer((comm->rank + step) % remote.size());
    if (process().job->peers().is_guest(peer)) process().transport.link(peer);
  }
  return add_comm(comm);
}

std::string trade_over_socket(int fd, const std::string& mine) {
  int type = 0;
  socklen_t size = sizeof type;
  if (getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &size) != 0 || type != SOCK_STREAM)
    fail(MPI_ERR_ARG, "fd is %d, which is not a stream socket", fd);
  static constexpr WaitNote note{};
  const Engine::Away away(process().engine, &note);
  const std::optional<std::string> theirs = send_text(fd, mine) ? receive_text(fd) : std::nullopt;
  if (!theirs) fail(MPI_ERR_OTHER, "the socket is not connected, or its other end closed it without joining");
  return *theirs;
}

}  // namespace

WEFT_MPI(Open_port, MPI_Info info, char* port_name) {
  return guarded([&] {
    hints_of(info);
    check_pointer("port_name", port_name);
    const auto port = std::make_shared<Port>(process());
    open_ports()[port->name()] = port;
    copy_text("port_name", port_name, MPI_MAX_PORT_NAME, port->name());
  });
}

WEFT_MPI(Close_port, const char* port_name) {
  return guarded([&] {
    open_port_named(port_name)->close();
    open_ports().erase(port_name);
  });
}

WEFT_MPI(Comm_accept, const char* port_name, MPI_Info info, int root, MPI_Comm comm, MPI_Comm* newcomm) {
  return guarded(comms, comm, [&](Comm& found) {
    expect_comm("newcomm", newcomm);
    *newcomm = add_watched(meet_group(found, root, [&](const std::string& mine) {
      hints_of(info);
      const std::shared_ptr<Port> port = open_port_named(port_name);
      const auto theirs = trade_with_caller(*port, mine, [&] { return port->closed(); });
      if (!theirs) fail(MPI_ERR_PORT, "another thread has closed the port");
      return *theirs;
    }));
  });
}

WEFT_MPI(Comm_connect, const char* port_name, MPI_Info info, int root, MPI_Comm comm, MPI_Comm* newcomm) {
  return guarded(comms, comm, [&](Comm& found) {
    expect_comm("newcomm", newcomm);
    *newcomm = add_watched(meet_group(found, root, [&](const std::string& mine) {
      return trade_with_port(port_name_in(port_name), mine, patience_in(hints_of(info)));
    }));
  });
}

WEFT_MPI(Comm_join, int fd, MPI_Comm* intercomm) {
  return guarded([&] {
    expect_comm("intercomm", intercomm);
    *intercomm = add_watched(meet_group(
        comm_of(MPI_COMM_SELF), 0, [fd](const std::string& mine) { return trade_over_socket(fd, mine); }));
  });
}

}  // namespace weft::mpi
