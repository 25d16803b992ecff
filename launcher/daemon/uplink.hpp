// The standard input and output of a relay or daemon, which lead towards mpirun.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include "launcher/frames.hpp"
#include "launcher/loop.hpp"
#include "launcher/messages.hpp"

namespace weft::launcher {

class Uplink {
 public:
  struct Listener {
    std::function<void(Route route, Order order)> order;
    Action ended;
  };

  Uplink(Loop& loop, std::string address, Listener listener)
      : address_(std::move(address)),
        listener_(std::move(listener)),
        output_(loop, take_over(STDOUT_FILENO)),
        input_(loop, take_over(STDIN_FILENO),
               [this](std::string_view piece) { piece.empty() ? listener_.ended() : frames_.feed(piece); }) {}

  void send(const Report& report, Route route = {}) { output_.write(frame(address_, encode(report, route))); }
  bool is_idle() const { return output_.empty(); }

 private:
  // Moves the channel off a standard descriptor, where a library might print.
  static Fd take_over(int fd) {
    Fd moved = Fd::checked(fcntl(fd, F_DUPFD_CLOEXEC, 3), "take over the standard streams");
    const Fd null = Fd::checked(open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null");
    dup2(null.get(), fd);
    return moved;
  }

  void receive(const std::string& address, const std::string& message) const {
    if (address == any_daemon || address == address_)
      listener_.order(decode_route(message), decode_order(message));
  }

  std::string address_;
  Listener listener_;
  Deframer frames_{{[this](const auto& address, const auto& message) { receive(address, message); },
                    [](std::string_view /*noise*/) {}}};
  Writer output_;
  Reader input_;
};

}  // namespace weft::launcher
