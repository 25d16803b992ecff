// The daemon's end of the lines of one job's ranks.
#pragma once

#include <deque>
#include <list>
#include <map>

#include "launcher/loop.hpp"
#include "launcher/messages.hpp"

namespace weft::launcher {

class RankLines {
 public:
  struct Listener {
    // Returns why this process cannot be that rank, or nothing.
    std::function<std::string(int rank)> objection;
    std::function<void(int rank, pid_t pid)> connected;
    std::function<void(int rank, line::FromRank kind, ConstBytes values)> message;
    std::function<void(int rank)> closed;
  };

  RankLines(Loop& loop, const std::string& name_space, Listener listener);

  std::string invitation() const { return invitation_.text(); }

  // Returns whether the rank has a line. Only the first packet may carry a file.
  bool tell(int rank, const std::string& packet, int file = -1);
  // Takes in all that a rank has sent, before its exit is judged.
  void drain(int rank);

 private:
  struct Line {
    Fd socket;
    pid_t pid = 0;
    int rank = no_rank;
    std::string message;
    std::deque<std::string> unsent;
    std::optional<Event> readable;
    std::optional<Event> writable;
  };
  using Lines = std::list<Line>;

  void accept_all();
  void read_all(Lines::iterator line);
  bool take_packet(Lines::iterator line, std::string_view packet);
  bool take_hello(Lines::iterator line, ConstBytes values);
  static void flush(Line& line);

  Loop& loop_;
  Listener listener_;
  line::Invitation invitation_;
  Fd socket_;
  Event event_;
  Lines lines_;
  std::map<int, Lines::iterator> line_of_rank_;
  std::string packet_;
};

}  // namespace weft::launcher
