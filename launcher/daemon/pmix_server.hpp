// The host's PMIx server, for ranks that use another library. There is one in a process, and it lasts from
// its first job until the process exits.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "launcher/loop.hpp"
#include "launcher/messages.hpp"

namespace weft::launcher {

class PmixNamespace;

class PmixServer {
 public:
  PmixServer(Loop& loop, const Topology& topology) : topology_(topology), mailbox_(loop) {}

 private:
  friend class PmixNamespace;
  friend struct PmixUpcalls;

  void start(const std::string& host);

  const Topology& topology_;
  Mailbox mailbox_;
  std::map<std::string, PmixNamespace*> name_spaces_;
};

// One job of that server's.
class PmixNamespace {
 public:
  // All of these run on the loop.
  struct Listener {
    std::function<void(const Report&)> report;
    std::function<void(int rank)> connected;
    std::function<void(int rank)> finalized;
    // It has gone without finalizing. Of several at one moment, only the first is told.
    std::function<void(int rank)> vanished;
    std::function<void(int rank, int status, const std::string& message)> aborted;
  };

  PmixNamespace(PmixServer& server, const Launch& launch, int host, Listener listener);
  PmixNamespace(const PmixNamespace&) = delete;
  ~PmixNamespace();

  // Lets a rank connect, and returns the variables that it needs for that.
  Words admit(int rank);

  // Passes on all that the server has heard so far.
  void drain() { server_.mailbox_.drain(); }

  void on(const Gather& gathered);
  void on(const Fetch& fetch);
  void on(const Spawned& spawned);

 private:
  friend struct PmixUpcalls;
  using Reply = std::function<void(const std::string& data)>;

  void describe_job();
  void start_fence(const std::set<std::uint32_t>& ranks, const std::string& data, Reply reply);

  PmixServer& server_;
  const Launch& launch_;
  int host_;
  Listener listener_;
  std::map<std::string, std::deque<Reply>> fences_;
  std::map<int, std::deque<Reply>> fetches_;
  std::map<int, Reply> spawns_;  // by ticket; each gets the new namespace, or nothing
  int last_ticket_ = 0;
};

}  // namespace weft::launcher
