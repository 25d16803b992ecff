// One node of the tree of daemons, in mpirun or on another host: the daemons that this process has started,
// by fork, ssh or srun, and the ways through them to those that they have started.
#pragma once

#include <deque>
#include <list>
#include <set>

#include "launcher/frames.hpp"
#include "launcher/heartbeat.hpp"
#include "launcher/loop.hpp"
#include "launcher/messages.hpp"

namespace weft::launcher {

class Daemons {
 public:
  static constexpr std::size_t most_children = 32;

  // Gets every report but Leaving, which becomes Lost; a Ping only from Route::own_machine; and a
  // RecordWanted only the first time.
  using Listener = std::function<void(Route route, Report report)>;
  // Runs in a forked child, on its standard streams, and does not return.
  using Body = void (*)();

  Daemons(Loop& loop, Listener listener) : loop_(loop), listener_(std::move(listener)) {}

  // Without a body this executes mpirun anew, as a process that has threads must.
  void start_here(int machine, Body body);
  // Starts at most `children` of them, and leaves the rest to those. `body` is for a branch with no ssh.
  void start_branch(const Branch& branch, std::size_t children, Body body);
  // One srun for all these machines, which it knows by name.
  void start_step(const std::map<std::string, int>& machines, Words command, Words environment,
                  double peer_timeout_s);

  void send(Route route, const Order& order);
  void broadcast(const Order& order, int job = Route::every_job) { send({Route::every_machine, job}, order); }
  // Keeps a record, and passes it to those that want it, now or later. Each link carries it once.
  void provide(int job, Record record);
  void forget_records(int job);

  // Collects the processes that have ended.
  void reap();
  // Ends the daemons' input, and calls `closed` once they are gone or have had their time.
  void close(Action closed);

  // Whether a host that does not answer is reported as a Branch, for mpirun to try, and not as Lost.
  bool hands_back = false;

 private:
  enum class Way { fork, ssh, srun };

  // One process, and the daemons behind it.
  struct Link {
    Way way = Way::fork;
    Body body = nullptr;
    Words command;
    Words environment;
    std::map<std::string, int> machines;  // by address
    Branch branch;                        // its own machine, then those that it is to start
    pid_t pid = 0;
    int attempts = 0;
    std::int64_t started_ns = 0;
    std::string said;  // the end of all that was not a frame
    std::optional<Writer> input;
    std::optional<Deframer> frames;
    std::optional<Reader> output;
    std::optional<Reader> errors;
  };

  struct Daemon {
    Link* link = nullptr;
    std::string address = any_daemon;
    bool greeted = false;
    bool lost = false;
    Silence silence;
  };

  struct KeptRecord {
    std::optional<std::string> data;
    std::set<Link*> askers;
  };

  Link& add_link(Way way, std::map<std::string, int> machines);
  void start_some();
  void start(Link& link);
  void receive(Link& link, const std::string& address, const std::string& message);
  void greet(int machine, const Hello& hello);
  // Returns whether it has to be asked for further up.
  bool want_record(Link& link, int job, const RecordWanted& wanted);
  void on_exit(Link& link, int wait_status);
  void lose(Link& link, const std::string& why);
  void lose(std::vector<int> machines, const std::string& why, const std::string& said = "");
  void beat();
  bool all_gone() const;
  void finish_closing();

  Loop& loop_;
  Listener listener_;
  double peer_timeout_s_ = 0;
  std::list<Link> links_;
  std::deque<Link*> unstarted_;
  std::map<int, Daemon> daemons_;                            // by machine
  std::map<int, int> child_towards_;                         // for each machine further down
  std::map<std::tuple<int, int, int>, KeptRecord> records_;  // by job, round and rank
  int connecting_ = 0;
  int most_connecting_ = most_children;
  bool closing_ = false;
  Action closed_;
  Event heart_{loop_, [this] { beat(); }};
  Event closer_{loop_, [this] { finish_closing(); }};
};

}  // namespace weft::launcher
