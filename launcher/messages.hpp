// What the launcher and its daemons say to each other: Orders go out and Reports come back.
#pragma once

#include <variant>

#include "launcher/topology.hpp"
#include "runtime/job/rank_line.hpp"
#include "runtime/job/words.hpp"
#include "runtime/log.hpp"

namespace weft::launcher {

enum class Stream : std::uint8_t { out, err };

inline constexpr int no_rank = -1;
inline constexpr int every_rank = -2;

// Travels with each message: whom an order is for, or whom a report is from. Ranks are those of `job`.
struct Route {
  static constexpr int own_machine = -1;  // the one at the far end of the link
  static constexpr int every_machine = -2;
  static constexpr int every_job = -1;

  int machine = own_machine;
  int job = every_job;  // 0 is the one on the command line, and the spawned ones follow
};

// A daemon's first words. Its place in Report and its first two members stay the same in every version.
struct Hello {
  std::uint32_t protocol = 0;
  std::string version;
  Cpus cpus;
  std::string ssh_connection;
  WEFT_FIELDS(protocol, version, cpus, ssh_connection)
};

// Crosses one link. The first tells a daemon that it can be cut off.
struct Ping {
  double timeout_s = 0;
  WEFT_FIELDS(timeout_s)
};

// Hosts for a daemon to start daemons on; or, coming back, those that it could not reach.
struct Branch {
  struct Machine {
    int number = 0;
    std::string name;
    std::string user;
    WEFT_FIELDS(number, name, user)
  };

  std::vector<Machine> machines;
  Words ssh;  // none to fork them
  std::string command;
  double peer_timeout_s = 0;
  WEFT_FIELDS(machines, ssh, command, peer_timeout_s)
};

// A daemon's last words.
struct Leaving {
  std::string why;
  std::string said;
  WEFT_FIELDS(why, said)
};

struct Lost {
  std::vector<int> machines;
  std::vector<int> cut_off;  // those that were reached through them
  bool had_started = false;
  std::string why;
  std::string said;  // the end of what its ssh or srun has printed
  WEFT_FIELDS(machines, cut_off, had_started, why, said)
};

// The whole job, which is the same for every daemon.
struct Launch {
  struct Program {
    Words arguments;
    Words environment;
    std::string directory;
    int rank_count = 0;
    WEFT_FIELDS(arguments, environment, directory, rank_count)
  };

  std::string name_space;
  Words hosts;
  std::vector<int> host_of_rank;
  std::vector<Program> programs;
  std::string directory;  // the launcher's
  std::string path;
  int input_rank = 0;
  bool on_terminal = false;
  bool profile = false;
  bool mpich_abi = false;
  std::uint32_t window_bytes = 0;  // how much of a stream may be on its way
  int number = 0;                  // as in Route
  int universe_size = 0;
  bool survives_losses = false;
  MemoryPolicy memory = {};
  WEFT_FIELDS(name_space, hosts, host_of_rank, programs, directory, path, input_rank, on_terminal, profile,
              mpich_abi, window_bytes, number, universe_size, survives_losses, memory)
};

// One daemon's part of it.
struct Start {
  int host = 0;
  std::vector<std::vector<int>> bindings;  // the CPUs of each of its ranks; none leaves it free
  WEFT_FIELDS(host, bindings)
};

// A rank's addresses. The first process to join as each rank is of round 0; a script may then run others.
struct Record {
  int round = 0;
  int rank = 0;
  std::string data;
  WEFT_FIELDS(round, rank, data)
};

struct RecordWanted {
  int round = 0;
  int rank = 0;
  WEFT_FIELDS(round, rank)
};

// Going in, all the ranks that a host has left are there; coming back, those of every host are.
struct Barrier {
  WEFT_FIELDS()
};

// Going in, a host's share of a PMIx client's fence; coming back, the shares of all `host_count`
// that gave this key.
struct Gather {
  std::string key;
  int host_count = 0;
  std::string data;
  WEFT_FIELDS(key, host_count, data)
};

// A PMIx client's look-up of a rank on another host, and then the answer.
struct Fetch {
  int asking_host = 0;
  int rank = 0;
  bool answered = false;
  std::string data;
  WEFT_FIELDS(asking_host, rank, answered, data)
};

struct Output {
  int rank = 0;
  Stream stream{};
  std::string data;  // none at the end
  WEFT_FIELDS(rank, stream, data)
};

struct Credit {
  int rank = 0;
  Stream stream{};
  std::uint64_t bytes = 0;
  WEFT_FIELDS(rank, stream, bytes)
};

struct Input {
  std::string data;  // none at the end
  WEFT_FIELDS(data)
};

struct InputTaken {
  bool wants_more = false;
  WEFT_FIELDS(wants_more)
};

struct Signal {
  int number = 0;
  WEFT_FIELDS(number)
};

struct Died {
  std::string cause;
  std::vector<PeerName> peers;
  WEFT_FIELDS(cause, peers)
};

// Kill a rank that another has given up for dead, so that this is true.
struct Expel {
  int rank = 0;
  std::string witness;
  WEFT_FIELDS(rank, witness)
};

struct Spawn {
  int rank = 0;
  int ticket = 0;  // negative if PMIx has it
  std::vector<SpawnedProgram> programs;
  WEFT_FIELDS(rank, ticket, programs)
};

struct Spawned {
  int rank = 0;
  int ticket = 0;
  std::string name_space;
  std::string error;  // none if all its ranks have met their parents
  WEFT_FIELDS(rank, ticket, name_space, error)
};

struct MetParents {
  WEFT_FIELDS()
};

// No process of this job is left on any host.
struct JobEnded {
  int number = 0;
  JobId id{};
  int size = 0;
  WEFT_FIELDS(number, id, size)
};

// Wait, send the ranks a signal, wait again, and kill what is left.
struct End {
  double delay_s = 0;
  int signal = 0;
  double patience_s = 0;
  WEFT_FIELDS(delay_s, signal, patience_s)
};

struct Query {
  WEFT_FIELDS()
};

// A rank that needs all the others has initialized for the `count`th time; or one has exited without fault,
// after doing so that often.
struct Joined {
  int rank = 0;
  int count = 0;
  bool exited = false;
  int pid = 0;
  WEFT_FIELDS(rank, count, exited, pid)
};

struct Failure {
  enum class Kind : std::uint8_t {
    error,    // of the launch, of a host, or of a rank that nobody depends on
    dying,    // its line has closed, and how it ended will follow
    witness,  // it has lost a peer and runs on, so a failure of its own would be a consequence
    death,    // it crashed or left early
    killed,   // by a signal that gave it no time to say so
    abort,
    loss,  // it lost a peer, so the cause probably lies elsewhere
  };

  Kind kind{};
  int rank = no_rank;
  int status = 1;
  std::string text;
  int lost_rank = no_rank;  // which the launcher finds from `lost`
  PeerName lost = {};
  std::string cause = {};  // the text for other ranks, which put this one's number and host before it
  line::RankState::Stage stage = line::RankState::Stage::running;
  bool unborn = false;  // it was spawned, and has not met its parents
  WEFT_FIELDS(kind, rank, status, text, lost, cause, stage, unborn)
};

struct Exited {
  int rank = 0;
  int wait_status = 0;
  WEFT_FIELDS(rank, wait_status)
};

struct Warning {
  std::string text;
  LogLevel level = LogLevel::warning;
  WEFT_FIELDS(text, level)
};

struct State {
  int rank = 0;
  line::RankState state;
  WEFT_FIELDS(rank, state)
};

struct Profiled {
  int rank = 0;
  line::RankProfile profile;
  WEFT_FIELDS(rank, profile)
};

// No process of the job is left on this host, and all their output has been sent.
struct Done {
  WEFT_FIELDS()
};

using Order = std::variant<Ping, Branch, Launch, Start, Record, Barrier, Gather, Fetch, Credit, Input, Signal,
                           Died, Expel, End, Query, Spawned, JobEnded>;
using Report =
    std::variant<Hello, Ping, Branch, Leaving, Lost, Record, RecordWanted, Barrier, Gather, Fetch, Output,
                 InputTaken, Joined, Failure, Exited, Warning, State, Profiled, Spawn, MetParents, Done>;

std::string encode(const Order& order, Route route = {});
std::string encode(const Report& report, Route route = {});
// These throw on a message that makes no sense, and the second on a Hello from another version.
Order decode_order(std::string_view message);
Report decode_report(std::string_view message);
Route decode_route(std::string_view message);

// "rank 3", or "rank 3 of spawned job 1".
std::string name_rank(int job, int rank);

}  // namespace weft::launcher
