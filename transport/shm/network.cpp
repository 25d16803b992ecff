// A rank's inbox: polling it, sleeping on it, and who has its rings.
#include "transport/shm/network.hpp"

#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <list>
#include <unordered_map>

#include "runtime/system.hpp"
#include "transport/shm/ring_reader.hpp"

namespace weft::shm {
namespace {

constexpr const char* inbox_key = "weft.shm";
// Rings that have gone quiet are looked at only every so many polls, so that polling does not slow with
// peers.
constexpr unsigned polls_per_sweep = 16;
constexpr unsigned polls_to_go_quiet = 4096;
constexpr int cells_per_turn = 64;
// When a sender finds no ring, those that stay unused for this long are recalled.
constexpr std::int64_t recall_period_ns = 2'000'000;

struct InboxAddress {
  RegionKey inbox;
  std::uint64_t doorbell;
};

// Fewer on a large host, whose rings would otherwise take gigabytes.
std::uint32_t rings_on_offer(const Job& job) {
  return std::clamp<std::uint32_t>(1024 / job.local_peers().size(), 8, max_rings);
}

class ShmNetwork final : public Network {
 public:
  ShmNetwork(Transport& transport, Segments& segments);
  ~ShmNetwork() override { segments_.descriptors().withdraw(doorbell_id_); }

  Link* link_to(Peer peer) override;
  bool poll() override;
  int wake_fd() const override { return events_.get(); }
  Rest arm() override;
  void woke() override;
  void disarm() override { inbox_.asleep.store(false, std::memory_order_relaxed); }

 private:
  ShmLink& link_with(Peer peer) { return links_.try_emplace(peer, commons_, peer).first->second; }
  void watch(int fd, std::uint32_t events, Peer peer);
  void log(const ShmLink& link, const char* deed) const {
    transport_.log()(LogLevel::debug, "%s %s", transport_.job().peers().describe(link.peer()).c_str(), deed);
  }
  bool read_cells();
  void on_cell(const Cell& cell);
  void add_reader(ShmLink& link, std::uint32_t index);
  void remove_reader(ShmLink& link, bool failed);
  bool do_chores();
  bool sweep();
  void recall_idle_rings();
  bool settle_endings();

  Transport& transport_;
  Segments& segments_;
  std::unique_ptr<Segment> segment_;
  Inbox& inbox_;
  Commons commons_{transport_, inbox_};
  CellReader cells_;
  std::vector<RingReader*> busy_;
  std::vector<RingReader*> quiet_;
  unsigned polls_ = 0;
  bool sweep_due_ = false;
  std::int64_t next_recall_ns_ = 0;
  std::list<RingReader> readers_;
  std::unordered_map<Peer, ShmLink> links_;
  std::vector<Peer> ended_;   // their processes have
  std::vector<Peer> failed_;  // their links are yet to be destroyed
  // A socket pair: peers write to one end to wake this rank, and see it hang up when this rank dies.
  Fd doorbell_;
  Fd bell_push_;
  std::uint64_t doorbell_id_;
  Fd events_;
  std::uint64_t token_ = random_token();
};

ShmNetwork::ShmNetwork(Transport& transport, Segments& segments)
    : transport_(transport),
      segments_(segments),
      segment_(segments.allocate(sizeof(Inbox))),
      inbox_(*reinterpret_cast<Inbox*>(segment_->data())),
      cells_(inbox_, transport.job().peers().name_of(transport.self())),
      events_(Fd::checked(epoll_create1(EPOLL_CLOEXEC), "create an epoll descriptor")) {
  madvise(segment_->data(), segment_->size(), MADV_DONTDUMP);
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) fail_system("create a socket pair");
  doorbell_ = Fd(ends[0]);
  bell_push_ = Fd(ends[1]);
  watch(doorbell_.get(), EPOLLIN, Peer::none);
  doorbell_id_ = segments.descriptors().offer(bell_push_.get());

  inbox_.rings_taken = ~0U << rings_on_offer(transport.job());
  if (transport.settings().cross_memory_attach) {
    inbox_.process_id = getpid();
    inbox_.token = token_;
    inbox_.token_address = reinterpret_cast<std::uint64_t>(&token_);
  }
  transport.on_failure([this](Peer peer) {
    failed_.push_back(peer);
    sweep_due_ = true;
  });
  const InboxAddress address{segments.describe({segment_->data(), segment_->size()}), doorbell_id_};
  transport.job().publish(inbox_key, bytes_of(address));
}

void ShmNetwork::watch(int fd, std::uint32_t events, Peer peer) {
  epoll_event event{events, {.fd = index_of(peer)}};
  if (epoll_ctl(events_.get(), EPOLL_CTL_ADD, fd, &event) != 0) fail_system("watch a socket");
}

Link* ShmNetwork::link_to(Peer peer) {
  if (!segments_.shares_with(peer)) return nullptr;
  const auto published = transport_.job().lookup(peer, inbox_key);
  if (!published)
    fail(Errc::invalid, "it does not allow shared memory; give all ranks the same WEFT_TRANSPORTS");
  ConstBytes bytes = *published;
  const auto address = take<InboxAddress>(bytes);
  Fd doorbell = segments_.fetch(peer, address.doorbell);
  PeerMapping inbox = segments_.map(peer, address.inbox);
  if (!doorbell || !inbox.data) fail(Errc::peer_failed, "its process has ended");
  if (address.inbox.size != sizeof(Inbox)) fail(Errc::protocol, "it runs another version of Weft");
  watch(doorbell.get(), EPOLLONESHOT, peer);
  ShmLink& link = link_with(peer);
  link.attach(std::move(inbox), std::move(doorbell));
  return &link;
}

bool ShmNetwork::poll() {
  bool busy = false;
  inbox_.polls.store(++polls_, std::memory_order_relaxed);
  for (RingReader* reader : busy_) busy |= reader->poll();
  if (cells_.has_cell()) busy = read_cells();
  if (!commons_.with_chores.empty()) [[unlikely]]
    busy |= do_chores();
  if (polls_ % polls_per_sweep == 0 || sweep_due_) [[unlikely]]
    busy |= sweep();
  return busy;
}

bool ShmNetwork::read_cells() {
  transport_.take_pause_suggestion();
  for (int count = 0; count < cells_per_turn && cells_.has_cell() && !transport_.take_pause_suggestion();
       ++count)
    cells_.read_oldest([this](const Cell& cell) { on_cell(cell); });
  return true;
}

void ShmNetwork::on_cell(const Cell& cell) {
  PeerTable& peers = transport_.job().peers();
  const Peer from = peers.meet(cell.sender.load(std::memory_order_relaxed));
  ConstBytes payload(cell.payload.data(), std::min<std::size_t>(cell.bytes, max_message_bytes));
  if (transport_.failed(from)) return;
  // The way back shows when a guest dies, which no launcher may tell, and wakes a sender whose ring is full.
  if (peers.is_guest(from) || cell.kind == ring_taken) transport_.link(from);
  if (cell.kind < first_kind::link) return transport_.deliver(from, cell.kind, payload);
  if (cell.kind == ring_returned) return remove_reader(link_with(from), false);
  if (cell.kind != ring_taken || payload.size() != sizeof(std::uint32_t))
    return deliver(transport_, link_with(from), cell.kind, payload);
  add_reader(link_with(from), take<std::uint32_t>(payload) % max_rings);
}

void ShmNetwork::add_reader(ShmLink& link, std::uint32_t index) {
  madvise(&inbox_.rings[index], offsetof(Ring, shuttles), MADV_POPULATE_WRITE);
  link.set_opposite_ring(index);
  log(link, "takes a ring");
  busy_.push_back(&readers_.emplace_back(transport_, inbox_.rings[index], index, link));
}

void ShmNetwork::remove_reader(ShmLink& link, bool failed) {
  const auto reader =
      std::ranges::find_if(readers_, [&](const RingReader& one) { return &one.link == &link; });
  if (reader == readers_.end()) return;
  if (!failed) {
    reader->drain();
    log(link, "gives its ring back");
  }
  // A peer that has failed but lives may still write there.
  if (!failed || link.process_has_ended()) {
    reader->vacate(failed);
    inbox_.rings_taken.fetch_and(~(1U << reader->index));
  }
  std::erase(busy_, &*reader);
  std::erase(quiet_, &*reader);
  readers_.erase(reader);
}

bool ShmNetwork::do_chores() {
  bool busy = false;
  std::erase_if(commons_.with_chores, [&](ShmLink* link) {
    busy |= link->do_chores();
    return !link->has_chores();
  });
  return busy;
}

bool ShmNetwork::sweep() {
  sweep_due_ = false;
  if (polls_ % polls_to_go_quiet == 0 && busy_.size() > 4) {
    std::erase_if(busy_, [&](RingReader* reader) {
      if (std::exchange(reader->lately_busy, false)) return false;
      quiet_.push_back(reader);
      return true;
    });
  }
  const bool busy = 0 != std::erase_if(quiet_, [&](RingReader* reader) {
                      if (!reader->poll()) return false;
                      busy_.push_back(reader);
                      return true;
                    });
  if (inbox_.ring_wanted.load(std::memory_order_relaxed)) [[unlikely]]
    recall_idle_rings();
  if (ended_.empty() && failed_.empty() && !inbox_.given_up.load(std::memory_order_relaxed)) return busy;
  return settle_endings();
}

// The clock algorithm: a ring is recalled when the hand comes round and finds it unused since the last time.
void ShmNetwork::recall_idle_rings() {
  const std::int64_t now_ns = monotonic_ns();
  if (now_ns < next_recall_ns_) return;
  next_recall_ns_ = now_ns + recall_period_ns;
  inbox_.ring_wanted = false;
  for (RingReader& reader : readers_) {
    if (!std::exchange(reader.used_since_recalls, false) && !reader.recalled)
      reader.recalled = reader.link.recall_opposite_ring();
  }
}

bool ShmNetwork::settle_endings() {
  if (inbox_.given_up.exchange(false)) {
    const Peer peer = transport_.job().peers().find(inbox_.given_up_by);
    if (peer != Peer::none) transport_.fail(peer, "it has stopped taking this rank's messages");
  }
  for (const Peer peer : std::exchange(ended_, {})) {
    // What a rank sent before it ended still counts.
    for (std::uint32_t cells = 0; cells < 2 * cell_count && cells_.has_cell(); ++cells)
      cells_.read_oldest([this](const Cell& cell) { on_cell(cell); });
    for (RingReader& reader : readers_) {
      if (reader.link.peer() == peer) reader.drain();
    }
    transport_.fail(peer, "its process has ended");
  }
  for (const Peer peer : std::exchange(failed_, {})) {
    const auto link = links_.find(peer);
    if (link == links_.end()) continue;
    remove_reader(link->second, true);
    std::erase(commons_.with_chores, &link->second);
    links_.erase(link);
  }
  return true;
}

Rest ShmNetwork::arm() {
  inbox_.asleep.store(true);
  sweep_due_ = true;
  return commons_.with_chores.empty() ? Rest::deep : Rest::light;
}

void ShmNetwork::woke() {
  sweep_due_ = true;
  epoll_event events[16];
  const int count = epoll_wait(events_.get(), events, std::size(events), 0);
  for (int i = 0; i < count; ++i) {
    char rings[64];
    const auto peer = static_cast<Peer>(events[i].data.fd);
    if (peer == Peer::none) {
      recv(doorbell_.get(), rings, sizeof rings, MSG_DONTWAIT);
    } else {
      ended_.push_back(peer);
    }
  }
}

}  // namespace
}  // namespace weft::shm

void weft::open_shm_network(Transport& transport, Segments& segments) {
  transport.add_network(std::make_unique<shm::ShmNetwork>(transport, segments), true);
}
