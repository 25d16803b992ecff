// The ranks of one job on this host: starting them, judging how they end, and leaving nothing of them behind.
#pragma once

#include <set>

#include "launcher/child.hpp"
#include "launcher/daemon/addresses.hpp"
#include "launcher/daemon/pmix_server.hpp"
#include "launcher/daemon/rank_lines.hpp"
#include "launcher/daemon/rank_streams.hpp"

namespace weft::launcher {

class Ranks {
 public:
  // What the jobs of a host share.
  struct Host {
    const Topology& topology;
    PmixServer& pmix;
    std::function<void(const Report&)> report;
    Action reap;
    std::function<bool()> is_last_job;
  };

  Ranks(Loop& loop, Launch launch, Start start, const Host& host);

  void on(const Record& record) { addresses_.on(record); }
  void on(const Barrier& barrier);
  void on(const Gather& gathered) { pmix_.on(gathered); }
  void on(const Fetch& fetch) { pmix_.on(fetch); }
  void on(const Credit& credit) { streams_.on(credit); }
  void on(const Input& input);
  void on(const Signal& signal);
  void on(const Died& died);
  void on(const End& end);
  void on(const Query& query);
  void on(const Expel& expel);
  void on(const Spawned& spawned);
  void on(const JobEnded& ended);

  // For any child of this process.
  void on_child_ended(pid_t pid, int wait_status);
  bool done() const { return done_; }

 private:
  using Stage = line::RankState::Stage;

  struct Rank {
    int number = 0;
    int program = 0;
    pid_t child = 0;  // 0 before it starts and after it ends
    pid_t pid = 0;    // of the process that initialized, which a wrapper may have started
    Stage stage = Stage::not_initialized;
    int joins = 0;
    int round = -1;        // as in Record; -1 if it has had no line, so that only PMIx speaks for it
    bool is_born = false;  // it was not spawned, or has met its parents
    bool in_barrier = false;
    bool is_absent = false;  // for good, so that nobody waits for it
    bool is_witness = false;
    bool judged = false;
    std::optional<int> unjudged_wait_status;
    std::optional<Event> dying;  // set once its connection has closed, or is known to be closing

    bool has_line() const { return round >= 0; }
    bool is_active() const { return stage == Stage::initializing || stage == Stage::running; }
  };

  void start_next();
  void start(Rank& rank, std::size_t local_index);
  Rank* find(int number);
  std::string objection_to(int number);
  void on_connected(Rank& rank, pid_t pid);
  void on_pmix_connected(Rank& rank);
  void note_birth(Rank& rank);
  void note_absence(Rank& rank);
  void enter_barrier(Rank& rank);
  void report_barrier_if_full();
  void tell_all(const std::string& packet);
  void on_message(Rank& rank, line::FromRank kind, ConstBytes values);
  void on_disconnected(Rank& rank);
  void await_exit(Rank& rank);
  void on_exit(Rank& rank, int wait_status);
  void judge_exit(Rank& rank);
  void on_abort(Rank& rank, int status, const std::string& message);
  void blame(Rank& rank, Failure::Kind kind, int status, const std::string& what, PeerName lost = {},
             const std::string& details = "");
  void ask_to_flush();
  void on_flushed(const Rank& rank);
  void send_end_signal();
  void finish_if_gone();
  void linger();
  void sweep();

  Loop& loop_;
  const Launch launch_;
  const Start start_;
  const Host host_;
  const std::function<void(const Report&)>& report_ = host_.report;
  rlim_t open_files_;
  std::deque<Rank> ranks_;
  std::vector<Child> programs_;
  std::size_t started_ = 0;
  int running_ = 0;
  int in_barrier_ = 0;
  bool barrier_reported_ = false;
  int present_ = 0;
  int unborn_ = 0;
  std::vector<std::string> deaths_;  // as packets for ranks that join later
  std::vector<Input> early_input_;
  std::optional<End> end_;
  bool signalled_ = false;
  std::set<int> flushing_;
  std::set<bool> crashes_described_;  // one of a witness, and one of another rank
  std::uint64_t lingering_limit_bytes_ = 0;
  std::uint64_t lingered_bytes_ = 0;
  int lingers_ = 0;
  int vain_sweeps_ = 0;
  bool done_ = false;
  RankStreams streams_;
  RankLines lines_;
  Addresses addresses_;
  PmixNamespace pmix_;
  Event starter_{loop_, [this] { start_next(); }};
  Event flusher_{loop_, [this] { ask_to_flush(); }};
  Event signaller_{loop_, [this] { send_end_signal(); }};
  Event lingerer_{loop_, [this] { linger(); }};
  Event sweeper_{loop_, [this] { sweep(); }};
};

}  // namespace weft::launcher
