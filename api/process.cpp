#include "api/process.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "runtime/job/job_log.hpp"
#include "runtime/text.hpp"
#include "transport/networks.hpp"
#include "transport/shm/network.hpp"

namespace weft {
namespace {

bool tried_to_join = false;

// Unlike fflush(nullptr), this does not wait for a thread that is blocked in reading a stream.
void flush_streams() { fcloseall(); }

// A program that frees its work arrays at every step would fault their pages in again at the next. Once glibc
// has freed a mapped block, it keeps twice that size at hand. Unlike mallopt, this overrides no user's
// choice.
void keep_freed_memory_at_hand() {
  void* volatile block = std::malloc(4 * MiB);
  std::free(block);
}

Settings settings_for(Job& job) {
  Settings settings = read_settings(environ, [&](const std::string& text) { job.warn_once(text); });
  // Valgrind cannot see another process write to this one, and would call that memory uninitialized.
  const char* preloaded = std::getenv("LD_PRELOAD");
  if (preloaded && std::strstr(preloaded, "vgpreload")) settings.cross_memory_attach = false;
  return settings;
}

}  // namespace

Process::Process(Job& joined)
    : job(&joined),
      settings(settings_for(joined)),
      engine({.crowded = static_cast<long>(joined.local_peers().size()) > sysconf(_SC_NPROCESSORS_ONLN)}),
      segments(joined, settings),
      transport(engine, joined, settings),
      memory(transport, &segments),
      pml(transport),
      collectives(pml, &segments),
      world(make_ref<Group>(Peer{0}, 1, joined.size())) {}

Profile& Process::start_profile() {
  if (profile) return *profile;
  profile = std::make_unique<Profile>();
  profile->started_ns = monotonic_ns();
  engine.start_profile(*profile);
  pml.start_profile();
  return *profile;
}

void Process::open_ip() {
  if (!std::exchange(has_ip_, true)) open_ip_networks(transport, memory);
}

// A job of one host opens no port, unless its ranks turn out to be unable to share memory.
void Process::connect(Start start) {
  const bool may_share = settings.transports.shm;
  if (may_share && segments.is_open()) open_shm_network(transport, segments);
  if (job->node_count() > 1 || !may_share || (start == Start::alone && job->size() > 1)) open_ip();
  job->need_all_ranks(start == Start::with_world);
  job->announce();
  if (start == Start::with_world && may_share && !segments.whole_node_shares()) {
    if (segments.whole_node_has_started())
      job->warn_once(
          format("some ranks on %s cannot share memory, since their network namespaces differ; "
                 "they use the network",
                 job->host_of(job->self()).c_str()));
    if (!has_ip_) {
      open_ip();
      job->exchange();
    }
  }
  job->attach(
      engine,
      {[this](Peer peer, const std::string& cause) { transport.fail_after_delivery(peer, cause); },
       [this](std::size_t at_most) { return pml.unmatched_messages(at_most); }, [this] { send_profile(); }});
  if (settings.log_level >= LogLevel::info) describe();
}

void Process::describe() {
  if (job->self() == Peer{0}) job->inform_once(describe_job(*job));
  job->inform_once(describe_abi());
  if (settings.transports.shm && segments.is_open())
    job->inform_once(describe_route(*job, job->self(), "shm", ""));
}

void Process::open_to_guests() {
  if (std::exchange(has_guest_access_, true)) return;
  if (!segments.is_open()) {
    segments.open();
    segments.serve_peers(true);
    if (settings.transports.shm) open_shm_network(transport, segments);
  }
  open_ip();
  transport.admit_guests();
  job->announce();
}

Process& Process::acquire(const char* call, Start start) {
  try {
    if (!current_) {
      BiasedLock::register_process();
      // Neither is ever destroyed: the program's exit handlers and other threads may still call in.
      tried_to_join = true;
      job_to_abort_ = join_job().release();
      auto* process = new Process(*job_to_abort_);
      process->connect(start);
      keep_freed_memory_at_hand();
      if (process->job->wants_profile()) process->start_profile();
      current_ = process;
    } else if (current_->users_ == 0) {
      current_->job->rejoin();
      current_->transport.reopen();
    }
    if (start == Start::with_world) current_->job->need_all_ranks(true);
    ++current_->users_;
    if (!std::exchange(current_->helper_runs_, true)) {
      current_->segments.serve_peers(true);
      current_->engine.start_helper([](const char* message) { abort(1, message); });
    }
    return *current_;
  } catch (const std::exception& error) {
    abort(call, error);
  }
}

void Process::send_profile() {
  if (!job->wants_profile()) return;
  for (auto& [peer, totals] : profile->peers)
    totals.transport = peer != job->self() && job->knows(peer) && segments.shares_with(peer)
                           ? "shm"
                           : transport.route_name(peer);
  job->send_profile(*profile);
}

void Process::release(const char* call) {
  Process& process = *current_;
  if (--process.users_ != 0) return;
  try {
    {
      const Engine::Call held(process.engine, call);
      process.transport.close();
      // Another job may close much later, and then wants an answer.
      process.helper_runs_ = process.job->peers().has_guests();
    }
    if (!process.helper_runs_) {
      process.engine.stop_helper();
      process.segments.serve_peers(false);
    }
    const Engine::Call held(process.engine, call);
    if (process.profile)
      --process.profile->calls[call].count;  // the entry above only continued the caller's call
    if (process.profile) process.profile->finished = true;
    process.send_profile();
    process.job->leave();
  } catch (const std::exception& error) {
    abort(call, error);
  }
}

void Process::send_last_profile() {
  if (!current_ || !current_->job->wants_profile() || current_->users_ == 0) return;
  const Engine::Call held(current_->engine, "abort");
  current_->send_profile();
}

void Process::abort(int status, const std::string& message) {
  flush_streams();
  send_last_profile();
  try {
    // Through the launcher, a mistake that every rank makes before initializing is shown once.
    if (!std::exchange(tried_to_join, true)) job_to_abort_ = join_job().release();
  } catch (const std::exception&) {
    job_to_abort_ = nullptr;
  }
  if (job_to_abort_) job_to_abort_->abort(status, message);
  if (!message.empty()) Log()(LogLevel::error, "%s", message.c_str());
  _exit(status);
}

void Process::abort(const char* call, const std::exception& error) {
  const std::string message = format("%s: %s", call, error.what());
  const auto* known = dynamic_cast<const Error*>(&error);
  if (job_to_abort_ && known && known->peer() != Peer::none) {
    flush_streams();
    send_last_profile();
    job_to_abort_->abort_after_loss(known->peer(), message);
  }
  abort(1, message);
}

}  // namespace weft
