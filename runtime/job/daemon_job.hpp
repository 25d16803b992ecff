// A job under Weft's own launcher, served over a line to the host's daemon. It makes no PMIx call: a PMIx
// server goes by the user id that a client claims, which in a container is another, and gives each client the
// whole job to read.
#pragma once

#include <deque>
#include <mutex>

#include "runtime/job/job_table.hpp"
#include "runtime/job/process_job.hpp"
#include "runtime/job/rank_line.hpp"
#include "runtime/job/rank_reporter.hpp"

namespace weft {

class DaemonJob : public ProcessJob {
 public:
  DaemonJob(const line::Invitation& invitation, Rank rank);

  void announce() override;
  void exchange() override;
  void barrier(Engine& engine) override;
  Peer introduce(const Introduction& introduction) override;
  std::shared_ptr<const SpawnOutcome> spawn(const std::vector<SpawnedProgram>& programs) override;
  void note_parents_met() override;
  void need_all_ranks(bool needed) override;
  void leave() override;
  void rejoin() override;
  void attach(Engine& engine, const Observer& observer) override;
  bool wants_profile() const override { return wants_profile_; }
  void send_profile(const Profile& profile) override;
  void warn_once(const std::string& text) override;
  void inform_once(const std::string& text) override;
  void note_loss(Peer lost) override;
  [[noreturn]] void abort(int status, const std::string& message) override;
  [[noreturn]] void abort_after_loss(Peer lost, const std::string& message) override;

 protected:
  // With no line, until connect().
  DaemonJob() = default;
  line::Welcome connect(const line::Invitation& invitation);
  int socket_fd() const { return socket_.get(); }
  bool connected() const { return static_cast<bool>(socket_); }
  // The descriptor that is readable when the line is.
  virtual int line_fd() const { return socket_.get(); }
  // The daemon has gone. This returns only if the process is exiting already.
  virtual void on_line_closed() const;
  virtual void before_exit() {}

  int node_of_rank(Rank rank) const override { return table_.node_of(rank); }
  Words read_hosts() const override { return table_.hosts(); }

 private:
  bool has_record(Rank rank) const override { return table_.has_record(rank); }
  std::string fetch_record(Rank rank) const override;
  void request_record(Rank rank) override;

  void tell(std::string message) const;
  void notify(LogLevel level, const std::string& text);
  // Takes one packet. What would call back into the layers above is only put by for hear_news().
  line::Received listen(int flags) const;
  void hear_news();
  void on_death(Peer peer, const std::string& cause);
  line::RankState state() const;

  Fd socket_;
  JobTable table_;
  bool wants_profile_ = false;
  bool needs_all_ = true;
  Engine* engine_ = nullptr;
  std::unique_ptr<RankReporter> reporter_;
  Observer observer_;
  std::map<int, std::shared_ptr<SpawnOutcome>> spawns_;  // by ticket
  int tickets_ = 0;
  std::map<PeerName, std::string> unmet_dead_;  // with the cause; an introduction may still be on its way
  Bell news_bell_;
  mutable std::mutex sending_;
  mutable std::deque<std::string> news_;
  mutable bool in_barrier_ = false;
};

}  // namespace weft
