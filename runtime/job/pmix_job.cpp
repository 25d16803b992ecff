#include "runtime/job/pmix_job.hpp"

#include <sys/timerfd.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <deque>

#include "runtime/job/pmix_info.hpp"
#include "runtime/log.hpp"
#include "runtime/text.hpp"

// Null unless the program runs under LeakSanitizer.
extern "C" {
[[gnu::weak, gnu::visibility("default")]] void __lsan_ignore_object(const void* block);
[[gnu::weak, gnu::visibility("default")]] int __sanitizer_install_malloc_and_free_hooks(
    void (*allocated)(const volatile void*, std::size_t), void (*freed)(const volatile void*));
}

namespace weft {
namespace {

// PMIx 4.2 leaks a few blocks, on its own thread too, in init and in each look-up. That would fail every
// program built with AddressSanitizer, so what is allocated while one of these lives is never called a leak.
class ExcusedLeaks {
 public:
  ExcusedLeaks() {
    [[maybe_unused]] static const bool hooked =
        __lsan_ignore_object &&
        __sanitizer_install_malloc_and_free_hooks(excuse, [](const volatile void*) {});
    ++living_;
  }
  ~ExcusedLeaks() { --living_; }

 private:
  static void excuse(const volatile void* block, std::size_t /*bytes*/) {
    if (living_ > 0) __lsan_ignore_object(const_cast<const void*>(block));
  }

  static inline std::atomic<int> living_{0};
};

void check_pmix(pmix_status_t status, const char* action) {
  if (status != PMIX_SUCCESS)
    fail(Errc::system, "cannot %s through PMIx: %s", action, PMIx_Error_string(status));
}

struct ReleaseValue {
  void operator()(pmix_value_t* value) const { PMIX_VALUE_RELEASE(value); }
};
using PmixValue = std::unique_ptr<pmix_value_t, ReleaseValue>;

// Null if there is no such value.
PmixValue get_value(const std::string& name_space, pmix_rank_t rank, const char* key, PmixInfoList& options) {
  const pmix_proc_t process = pmix_process(name_space, rank);
  pmix_value_t* value = nullptr;
  const ExcusedLeaks excused;
  const pmix_status_t status = PMIx_Get(&process, key, options.data(), options.size(), &value);
  return PmixValue(status == PMIX_SUCCESS ? value : nullptr);
}

// An optional one is looked for only in what the server has already sent.
PmixValue get_value(const std::string& name_space, pmix_rank_t rank, const char* key, bool optional) {
  PmixInfoList options;
  if (optional) options.add_flag(PMIX_OPTIONAL);
  return get_value(name_space, rank, key, options);
}

int number_in(const PmixValue& value, int otherwise) {
  if (value && value->type == PMIX_UINT32) return static_cast<int>(value->data.uint32);
  return value && value->type == PMIX_INT ? value->data.integer : otherwise;
}

std::optional<std::string> record_in(const pmix_value_t* value) {
  if (!value || value->type != PMIX_BYTE_OBJECT) return {};
  return std::string(value->data.bo.bytes, value->data.bo.size);
}

// From "0,1,5", in rising order.
std::vector<Peer> peers_in(const PmixValue& value, int job_size) {
  std::vector<Peer> peers;
  if (!value || value->type != PMIX_STRING || !value->data.string) return peers;
  for (const std::string& word : split(value->data.string, ",")) {
    if (const std::int64_t rank = to_integer(word).value_or(-1); rank >= 0 && rank < job_size)
      peers.push_back(static_cast<Peer>(rank));
  }
  std::ranges::sort(peers);
  return peers;
}

Words list_hosts(const std::string& name_space) {
  char* list = nullptr;
  const ExcusedLeaks excused;
  check_pmix(PMIx_Resolve_nodes(name_space.c_str(), &list), "list the job's hosts");
  Words hosts = split(list ? list : "", ",");
  free(list);
  return hosts;
}

// A server may give up on a rank that is slow to start, so a look-up that fails is made again.
constexpr long retry_delay_ns = 20'000'000;

// What PMIx_Spawn_nb may read until it answers.
class PmixSpawn {
 public:
  explicit PmixSpawn(std::vector<SpawnedProgram> wanted) : programs_(std::move(wanted)) {
    for (SpawnedProgram& program : programs_) {
      PmixInfoList& keys = keys_.emplace_back();
      if (!program.host_list.empty()) keys.add(PMIX_HOST, program.host_list);
      if (!program.hostfile.empty()) keys.add(PMIX_HOSTFILE, program.hostfile);
      if (const char* path = std::getenv("PATH"); !program.search_path.empty())
        program.environment.push_back(format("PATH=%s:%s", program.search_path.c_str(), path ? path : ""));
      apps.push_back({.cmd = program.arguments[0].data(),
                      .argv = list(program.arguments),
                      .env = list(program.environment),
                      .cwd = program.directory.data(),
                      .maxprocs = program.count,
                      .info = keys.data(),
                      .ninfo = keys.size()});
    }
  }

  static void finish(pmix_status_t status, char* /*name_space*/, void* argument) {
    const std::unique_ptr<PmixSpawn> spawn(static_cast<PmixSpawn*>(argument));
    if (status == PMIX_ERR_NOT_SUPPORTED) {
      spawn->outcome->fail("this job's launcher cannot spawn; start the job with Weft's mpirun");
    } else if (status != PMIX_SUCCESS) {
      spawn->outcome->fail(format("the launcher answers %s", PMIx_Error_string(status)));
    }
  }

  std::vector<pmix_app_t> apps;
  std::shared_ptr<SpawnOutcome> outcome = std::make_shared<SpawnOutcome>();

 private:
  char** list(const Words& words) { return lists_.emplace_back(pointers_to(words)).data(); }

  std::vector<SpawnedProgram> programs_;
  std::deque<PmixInfoList> keys_;
  std::deque<std::vector<char*>> lists_;
};

}  // namespace

// The way from PMIx's thread to the helper. Each request shares it, since one may outlast the job.
struct PmixJob::Answers {
  void add(Rank rank, std::optional<std::string> record) {
    const std::lock_guard lock(mutex);
    const itimerspec soon{.it_value = {0, record ? 1 : retry_delay_ns}};
    if (record || unread.empty()) timerfd_settime(timer.get(), 0, &soon, nullptr);
    unread.emplace_back(rank, std::move(record));
  }

  Fd timer = Fd::checked(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK), "create a timer");
  std::mutex mutex;
  std::vector<std::pair<Rank, std::optional<std::string>>> unread;
};

PmixJob::PmixJob() : answers_(std::make_shared<Answers>()) {
  PmixJob::rejoin();
  const auto job_value = [this](const char* key) {
    return get_value(name_space_, PMIX_RANK_WILDCARD, key, true);
  };
  size_ = number_in(get_value(name_space_, PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, false), 0);
  if (size_ < 1 || size_ > max_job_size || index_of(self_) < 0 || index_of(self_) >= size_)
    fail(Errc::protocol, "PMIx calls this process rank %d of %d", index_of(self_), size_);
  peers_ = PeerTable(job_id_for(name_space_), size_);
  app_number_ = number_in(get_value(name_space_, index_of(self_), PMIX_APPNUM, true), 0);
  universe_size_ = number_in(job_value(PMIX_UNIV_SIZE), size_);
  local_peers_ = peers_in(job_value(PMIX_LOCAL_PEERS), size_);
  if (!std::ranges::binary_search(local_peers_, self_))
    fail(Errc::protocol, "PMIx does not list rank %d among those of its host", index_of(self_));
  if (std::ssize(local_peers_) < size_) node_count_ = static_cast<int>(list_hosts(name_space_).size());
}

// From 5.0.7, PMIx_Resolve_peers is a request to the server, though the client has the answer.
std::vector<Peer> PmixJob::peers_on(const std::string& host) const {
  PmixInfoList options;
  options.add_flag(PMIX_OPTIONAL);
  options.add_flag(PMIX_NODE_INFO);
  options.add(PMIX_HOSTNAME, host);
  return peers_in(get_value(name_space_, PMIX_RANK_UNDEF, PMIX_LOCAL_PEERS, options), size_);
}

const PmixJob::Layout& PmixJob::layout() const {
  if (layout_) return *layout_;
  Words hosts = list_hosts(name_space_);
  if (node_count_ == 1)
    return layout_.emplace(Layout{{}, hosts.size() == 1 ? hosts : Words{this_host_name()}});
  std::vector<int> node_of_peer(size_, -1);
  for (int node = 0; node < std::ssize(hosts); ++node) {
    for (const Peer peer : peers_on(hosts[node])) node_of_peer[index_of(peer)] = node;
  }
  if (const auto lost = std::ranges::find(node_of_peer, -1); lost != node_of_peer.end())
    fail(Errc::protocol, "PMIx does not say which host rank %td is on", lost - node_of_peer.begin());
  return layout_.emplace(Layout{NodeMap(node_of_peer), std::move(hosts)});
}

int PmixJob::node_of_rank(Rank rank) const { return node_count_ == 1 ? 0 : layout().nodes.node_of(rank); }

void PmixJob::announce() {
  pmix_value_t value{PMIX_BYTE_OBJECT};
  std::string padded = own_record_ + wire::encode(std::string(), std::string());  // PMIx drops an empty value
  value.data.bo = {padded.data(), padded.size()};
  const ExcusedLeaks excused;
  check_pmix(PMIx_Put(PMIX_GLOBAL, record_key_.c_str(), &value), "publish this rank's addresses");
  check_pmix(PMIx_Commit(), "publish this rank's addresses");
}

void PmixJob::exchange() {
  record_key_ += "+";  // a new one each time, since PMIx keeps what it has fetched
  records_.clear();
  announce();
  PmixInfoList options;
  options.add_flag(PMIX_COLLECT_DATA);
  const ExcusedLeaks excused;
  check_pmix(PMIx_Fence(nullptr, 0, options.data(), options.size()), "wait for the other ranks to start");
}

std::string PmixJob::fetch_record(Rank rank) const {
  while (!has_record(rank)) {
    if (!connected_) fail(Errc::system, "PMIx does not have the addresses of rank %d", rank);
    if (auto record = record_in(get_value(name_space_, rank, record_key_.c_str(), false).get())) {
      records_[rank] = std::move(*record);
    } else {
      usleep(retry_delay_ns / 1000);
    }
  }
  return records_[rank];
}

void PmixJob::request_record(Rank rank) {
  struct Request {
    std::shared_ptr<Answers> answers;
    pmix_proc_t process;
    std::string key;
    ExcusedLeaks excused{};
  };
  const auto answer = [](pmix_status_t status, pmix_value_t* value, void* argument) {
    const std::unique_ptr<Request> asked(static_cast<Request*>(argument));
    asked->answers->add(static_cast<Rank>(asked->process.rank),
                        record_in(status == PMIX_SUCCESS ? value : nullptr));
  };
  auto* request = new Request{answers_, pmix_process(name_space_, rank), record_key_};
  const pmix_status_t started =
      PMIx_Get_nb(&request->process, request->key.c_str(), nullptr, 0, answer, request);
  if (started != PMIX_SUCCESS) answer(started, nullptr, request);
}

void PmixJob::take_answers() {
  std::unique_lock lock(answers_->mutex);
  const itimerspec never{};
  timerfd_settime(answers_->timer.get(), 0, &never, nullptr);
  auto unread = std::exchange(answers_->unread, {});
  lock.unlock();
  for (auto& [rank, record] : unread) {
    if (record) records_[rank] = std::move(*record);
    if (has_record(rank)) {
      on_resolved(Peer{rank});
    } else if (connected_) {
      request_record(rank);
    }
  }
  engine_->interrupt();
}

void PmixJob::attach(Engine& engine, const Observer& /*observer*/) {
  engine_ = &engine;
  engine.serve(answers_->timer.get(), [this] {
    take_answers();
    return true;
  });
}

std::shared_ptr<const SpawnOutcome> PmixJob::spawn(const std::vector<SpawnedProgram>& programs) {
  auto* spawn = new PmixSpawn(programs);
  auto outcome = spawn->outcome;
  const ExcusedLeaks excused;
  const pmix_status_t started =
      PMIx_Spawn_nb(nullptr, 0, spawn->apps.data(), spawn->apps.size(), PmixSpawn::finish, spawn);
  if (started != PMIX_SUCCESS) PmixSpawn::finish(started, nullptr, spawn);
  return outcome;
}

void PmixJob::barrier(Engine& engine) {
  struct Fence {
    Engine& engine;
    std::atomic<bool> done = false;
    pmix_status_t status = PMIX_SUCCESS;
    PmixInfoList options = {};
  };
  // PMIx's thread shares the fence, since an error may end the wait first.
  const auto fence = std::shared_ptr<Fence>(new Fence{engine});
  const auto finish = [](pmix_status_t status, void* argument) {
    const std::unique_ptr<std::shared_ptr<Fence>> owner(static_cast<std::shared_ptr<Fence>*>(argument));
    Fence& finished = **owner;
    finished.status = status;
    finished.done = true;
    finished.engine.interrupt();
  };
  // Under Slurm, a fence that collects nothing returns without waiting for the other hosts.
  fence->options.add_flag(PMIX_COLLECT_DATA);
  auto* argument = new std::shared_ptr<Fence>(fence);
  const pmix_status_t started = PMIx_Fence_nb(nullptr, 0, fence->options.data(), 1, finish, argument);
  if (started != PMIX_SUCCESS) finish(started == PMIX_OPERATION_SUCCEEDED ? PMIX_SUCCESS : started, argument);
  engine.wait([&] { return fence->done.load(); }, {WaitNote::Kind::finalize});
  check_pmix(fence->status, "wait for the other ranks");
}

void PmixJob::leave() {
  if (std::exchange(connected_, false)) PMIx_Finalize(nullptr, 0);
}

void PmixJob::rejoin() {
  if (connected_) return;
  // PMIx starts a thread. It would not say why it cannot, and that thread must not take the program's
  // signals.
  start_thread("weft-trial", [] {}).join();
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pmix_proc_t process{};
  const ExcusedLeaks excused;
  const pmix_status_t status = PMIx_Init(&process, nullptr, 0);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (status != PMIX_SUCCESS) {
    fail(Errc::system,
         "cannot reach the launcher's PMIx server (%s); if no launcher started this process, "
         "unset PMIX_NAMESPACE",
         PMIx_Error_string(status));
  }
  connected_ = true;
  name_space_ = process.nspace;
  self_ = static_cast<Peer>(process.rank);
}

// Without a launcher to merge them, the first rank of the job speaks for all.
void PmixJob::warn_once(const std::string& text) {
  if (self_ == Peer{0}) log_once(LogLevel::warning, text);
}

void PmixJob::inform_once(const std::string& text) {
  if (self_ == Peer{0}) log_once(LogLevel::info, text);
}

void PmixJob::abort(int status, const std::string& message) {
  std::fflush(stdout);
  if (!message.empty())
    Log()(LogLevel::error, "rank %d on %s: %s", index_of(self_), this_host_name().c_str(), message.c_str());
  if (connected_) PMIx_Abort(status, message.c_str(), nullptr, 0);
  _exit(status);
}

void PmixJob::abort_after_loss(Peer /*lost*/, const std::string& message) {
  // A launcher that has seen the death ends this rank first, and so the report stays its own.
  std::fflush(stdout);
  sleep(1);
  PmixJob::abort(1, message);
}

}  // namespace weft
