#include "runtime/job/pmix_job.hpp"

#include <pmix.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>

#include "runtime/job/wire.hpp"
#include "runtime/log.hpp"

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

pmix_info_t pmix_flag(const char* key) {
  pmix_info_t info{};
  const bool yes = true;
  PMIx_Info_load(&info, key, &yes, PMIX_BOOL);
  return info;
}

struct ReleaseValue {
  void operator()(pmix_value_t* value) const { PMIX_VALUE_RELEASE(value); }
};
using PmixValue = std::unique_ptr<pmix_value_t, ReleaseValue>;

// Null if there is no such value. An optional one is looked for only in what the server has already sent.
PmixValue get_value(const std::string& name_space, pmix_rank_t rank, const char* key, bool optional) {
  pmix_proc_t process{.rank = rank};
  name_space.copy(process.nspace, PMIX_MAX_NSLEN);
  const pmix_info_t flag = pmix_flag(PMIX_OPTIONAL);
  pmix_value_t* value = nullptr;
  const ExcusedLeaks excused;
  const pmix_status_t status = PMIx_Get(&process, key, optional ? &flag : nullptr, optional ? 1 : 0, &value);
  return PmixValue(status == PMIX_SUCCESS ? value : nullptr);
}

int number_in(const PmixValue& value, int otherwise) {
  if (value && value->type == PMIX_UINT32) return static_cast<int>(value->data.uint32);
  return value && value->type == PMIX_INT ? value->data.integer : otherwise;
}

std::optional<std::string> bytes_in(const PmixValue& value) {
  if (!value || value->type != PMIX_BYTE_OBJECT) return {};
  return std::string(value->data.bo.bytes, value->data.bo.size);
}

}  // namespace

PmixJob::PmixJob() {
  PmixJob::rejoin();
  size_ = number_in(get_value(name_space_, PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, false), 0);
  if (size_ < 1 || size_ > max_job_size || index_of(self_) < 0 || index_of(self_) >= size_)
    fail(Errc::protocol, "PMIx calls this process rank %d of %d", index_of(self_), size_);
  peers_ = PeerTable(job_id_for(name_space_), size_);
  app_number_ = number_in(get_value(name_space_, index_of(self_), PMIX_APPNUM, true), 0);
  read_layout();
}

void PmixJob::read_layout() {
  char* node_list = nullptr;
  const ExcusedLeaks excused;
  check_pmix(PMIx_Resolve_nodes(name_space_.c_str(), &node_list), "list the job's hosts");
  const Words listed = split(node_list ? node_list : "", ",");
  free(node_list);

  std::vector<int> node_of_peer(size_, listed.size() == 1 ? 0 : -1);
  if (listed.size() == 1) hosts_ = listed;
  for (std::size_t i = 0; i < listed.size() && listed.size() > 1; ++i) {
    pmix_proc_t* peers = nullptr;
    std::size_t count = 0;
    check_pmix(PMIx_Resolve_peers(listed[i].c_str(), name_space_.c_str(), &peers, &count),
               "list a host's ranks");
    for (const pmix_proc_t& peer : std::span(peers, count)) {
      if (peer.rank < node_of_peer.size()) node_of_peer[peer.rank] = static_cast<int>(hosts_.size());
    }
    PMIX_PROC_FREE(peers, count);
    if (count != 0) hosts_.push_back(listed[i]);
  }

  local_peers_.clear();
  for (int peer = 0; peer < size_; ++peer) {
    if (node_of_peer[peer] < 0) fail(Errc::protocol, "PMIx does not say which host rank %d is on", peer);
    if (node_of_peer[peer] == node_of_peer[index_of(self_)]) local_peers_.push_back(Peer{peer});
  }
  nodes_ = NodeMap(node_of_peer);
  node_count_ = static_cast<int>(hosts_.size());
}

std::optional<std::string> PmixJob::job_value(const char* key) const {
  return bytes_in(get_value(name_space_, PMIX_RANK_WILDCARD, key, true));
}

void PmixJob::publish(const char* key, ConstBytes value) {
  card_ += wire::encode(std::string_view(key), wire::text_in(value));
}

void PmixJob::exchange() {
  pmix_value_t value{PMIX_BYTE_OBJECT};
  std::string padded = card_ + wire::encode(std::string(), std::string());  // PMIx drops an empty value
  value.data.bo = {padded.data(), padded.size()};
  card_key_ += "+";  // a new one each time, since PMIx keeps what it has fetched
  const ExcusedLeaks excused;
  check_pmix(PMIx_Put(PMIX_GLOBAL, card_key_.c_str(), &value), "publish this rank's addresses");
  check_pmix(PMIx_Commit(), "publish this rank's addresses");
  const pmix_info_t collect = pmix_flag(PMIX_COLLECT_DATA);
  check_pmix(PMIx_Fence(nullptr, 0, &collect, 1), "wait for the other ranks to start");
}

std::optional<std::vector<std::byte>> PmixJob::lookup(Peer peer, const char* key) const {
  const std::optional<std::string> card =
      bytes_in(get_value(name_space_, index_of(peer), card_key_.c_str(), false));
  if (!card) fail(Errc::system, "PMIx does not have the addresses of rank %d", index_of(peer));
  return find_on_card(*card, key);
}

std::optional<std::vector<std::byte>> PmixJob::find_on_card(std::string_view card, std::string_view key) {
  for (ConstBytes rest = wire::bytes_in(card); !rest.empty();) {
    const auto entry_key = wire::read<std::string_view>(rest);
    const ConstBytes value = wire::bytes_in(wire::read<std::string_view>(rest));
    if (entry_key == key) return std::vector(value.begin(), value.end());
  }
  return {};
}

void PmixJob::barrier(Engine& engine) {
  struct Fence {
    Engine& engine;
    std::atomic<bool> done = false;
    pmix_status_t status = PMIX_SUCCESS;
    // Under Slurm, a fence that collects nothing returns without waiting for the other hosts.
    pmix_info_t collect = pmix_flag(PMIX_COLLECT_DATA);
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
  auto* argument = new std::shared_ptr<Fence>(fence);
  const pmix_status_t started = PMIx_Fence_nb(nullptr, 0, &fence->collect, 1, finish, argument);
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
  if (self_ != Peer{0} || std::ranges::find(warned_, text) != warned_.end()) return;
  warned_.push_back(text);
  Log()(LogLevel::warning, "%s", text.c_str());
}

void PmixJob::abort(int status, const std::string& message) {
  std::fflush(stdout);
  if (!message.empty())
    Log()(LogLevel::error, "rank %d on %s: %s", index_of(self_), host_of(self_).c_str(), message.c_str());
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
