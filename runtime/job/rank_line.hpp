// The line between a rank and the daemon that started it: packets on an abstract Unix socket, which the rank
// learns of from its environment. A packet is its kind and then the values named here.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/engine.hpp"
#include "runtime/job/job.hpp"
#include "runtime/job/wire.hpp"

namespace weft::line {

// Named so that whatever carries PMIx's variables into a container carries this one too.
inline constexpr const char* invitation_variable = "PMIX_WEFT_INVITATION";
// Tells mpirun the name of a job that had begun without it.
inline constexpr const char* name_space_variable = "WEFT_INTERNAL_NAMESPACE";
inline constexpr std::size_t packet_bytes = 32 * KiB;

struct Invitation {
  // Throws if it is from another version.
  static Invitation parse(std::string_view text);
  std::string text() const;

  std::string name_space;
  std::string socket_name;
  std::uint64_t token = 0;
  std::uint64_t network_namespace = 0;  // the daemon's
};

enum class FromRank : std::uint8_t {
  part,      // the beginning of a message that is longer than a packet
  hello,     // token, rank; answered by `welcome` or `refusal`
  announce,  // its address record
  resolve,   // a rank; answered by `resolved` once its record is in the table
  barrier,   // answered by `released` once every rank has sent one
  needs_all,
  leave,
  rejoin,
  notice,   // log level, text
  abort,    // status, text
  witness,  // the name of the first peer that it has lost
  loss,     // a peer's name, text
  flushed,
  crash,    // signal, then lines of "hexadecimal-offset file"
  state,    // RankState
  profile,  // RankProfile
  spawn,    // ticket, programs
  met_parents,
};

enum class ToRank : std::uint8_t {
  welcome,   // Welcome, with the file of the JobTable
  refusal,   // text
  resolved,  // rank
  released,
  peers_died,  // text, names
  job_ended,   // another job's id and size
  query,
  flush,         // the job is about to be killed; answered by `flushed`
  spawn_failed,  // ticket, text
};

struct Welcome {
  int size = 0;
  int node_count = 0;
  int app_number = 0;
  int universe_size = 0;
  bool wants_profile = false;
  bool survives_losses = false;
  WEFT_FIELDS(size, node_count, app_number, universe_size, wants_profile, survives_losses)
};

struct Wait {
  std::string call;
  WaitNote::Kind kind{};
  Peer peer = Peer::none;
  int tag = -1;
  std::uint64_t context = 0;
  std::string object;
  int member_count = 0;
  std::int64_t waited_ns = 0;
  std::vector<int> members;  // rising; none if they are all the job, or not known
  std::string stack;
  std::uint64_t polls = 0;
  WEFT_FIELDS(call, kind, peer, tag, context, object, member_count, waited_ns, members, stack, polls)
};

struct Unmatched : UnmatchedMessage {
  WEFT_FIELDS(peer, tag, context, bytes)
};

struct Guest {
  Peer peer{};
  PeerName name;
  WEFT_FIELDS(peer, name)
};

inline constexpr double settling_s = 0.25;

struct RankState {
  // The daemon answers for a rank that is not running.
  enum class Stage : std::uint8_t { silent, not_initialized, initializing, running, finalized, exited };

  Stage stage = Stage::silent;
  std::vector<Wait> waits;
  std::vector<Unmatched> unmatched;
  bool moving = false;  // something has been sent or has arrived in the last `settling_s`
  std::string last_call;
  std::vector<Guest> guests;  // those among the peers above
  WEFT_FIELDS(stage, waits, unmatched, moving, last_call, guests)
};

struct RankProfile {
  struct Call {
    std::string name;
    Profile::CallTotals totals;
    WEFT_FIELDS(name, totals.count, totals.total_ns, totals.waiting_ns)
  };
  struct Traffic {
    int to = 0;
    std::uint64_t messages = 0;
    std::uint64_t bytes = 0;
    std::string transport;
    WEFT_FIELDS(to, messages, bytes, transport)
  };
  struct Site {
    std::string call;
    std::string frame;
    std::int64_t total_ns = 0;
    WEFT_FIELDS(call, frame, total_ns)
  };

  std::string host;             // which the launcher fills in
  std::int64_t elapsed_ns = 0;  // from init to finalize; 0 if the rank never reported
  std::vector<Call> calls;
  std::vector<Traffic> traffic;
  decltype(Profile::sizes) sizes{};
  std::vector<Site> sites;
  bool cut_short = false;
  WEFT_FIELDS(elapsed_ns, calls, traffic, sizes, sites, cut_short)
};

// A name for a job that no other has, and that nobody can guess.
std::string make_name_space();
// The inode of this process's, or 0 without /proc.
std::uint64_t own_network_namespace();

sockaddr_un address_of(const std::string& socket_name);

// Returns whether the packet was sent. It carries a copy of `file`, unless that is negative.
bool send_packet(int socket, std::string_view packet, int flags = 0, int file = -1);

enum class Received { packet, nothing_yet, closed };
Received receive_packet(int socket, std::string& packet, int flags, Fd* file = nullptr);

}  // namespace weft::line
