// Finding a program on this host, with the directory and environment that all its ranks share.
#pragma once

#include "launcher/child.hpp"
#include "launcher/loop.hpp"
#include "launcher/messages.hpp"

namespace weft::launcher {

struct StartError {
  int status;
  std::string text;
};

// Passes on what the loader in the ranks has to say. A daemon has one, from before it starts any.
class LoaderNotices {
 public:
  LoaderNotices(Loop& loop, std::function<void(const Report&)> report);

 private:
  Fd pipe_;
  std::optional<Event> event_;
};

// Moves this process to the program's directory. Throws a StartError if the program is missing.
Child enter_program(const Launch& launch, int number, int host,
                    const std::function<void(const Report&)>& report);
// Throws a StartError if it cannot be executed.
pid_t start_program(Child child, const std::string& host);

}  // namespace weft::launcher
