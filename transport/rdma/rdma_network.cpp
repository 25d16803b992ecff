// Which peers RDMA reaches, the polling of cards, and what their errors mean.
#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>

#include "runtime/text.hpp"
#include "transport/rdma/rdma_link.hpp"

namespace weft::rdma {
namespace {

constexpr const char* record_key = "weft.rdma";
constexpr int poll_batch = 16;
constexpr std::size_t most_ports = 8;
constexpr std::int64_t tick_ns = 200'000;
// When the pool runs short, connections that stay unused for this long are closed.
constexpr std::int64_t idle_connection_ns = 20'000'000;
constexpr std::size_t pings_per_check = 8;

// A rank publishes one of these, and then its addresses.
struct RecordHead {
  std::uint64_t secret;
  std::uint32_t version;
  std::uint32_t connects;
};

// A card, and its descriptors in the connector's epoll set, which is what a sleeping rank waits on.
struct Device {
  Device(const Verbs& verbs, const Log& log, const std::string& name, const Card::Demand& demand)
      : card(verbs, log, name, demand) {}

  Card card;
  std::list<DatagramPair> datagram_pairs;
  tcp::Socket completion_events;
  tcp::Socket device_events;
  bool lost = false;
};

class RdmaNetwork final : public Network {
 public:
  RdmaNetwork(const Verbs& verbs, Transport& transport, RemoteMemory& memory,
              std::shared_ptr<tcp::Connector> connector, Network* fallback)
      : verbs_(verbs),
        transport_(transport),
        connector_(std::move(connector)),
        commons_{transport, memory, *connector_, fallback, {verbs, transport, memory}, [this](Peer peer) {
                   return paths_to(peer);
                 }} {}

  void start(const Port& port, std::span<const Port> all);
  bool publish();

  Link* link_to(Peer peer) override;
  bool poll() override;
  Rest arm() override;

 private:
  Device& open_device(const std::string& name, std::span<const Port> ports);
  std::vector<Path> paths_to(Peer peer) const;
  RdmaLink& link_with(Peer peer);
  template <class Action>
  void guarded(RdmaLink& link, Action&& action);
  void lose_ports(const std::function<bool(const QueuePair&)>& is_lost, const std::string& cause);
  bool flush_writers();
  void tick(bool hurried);
  void ping_some();
  bool poll_device(Device& device);
  std::string describe_failure(const QueuePair& pair, ibv_wc_status status) const;
  void on_completion(DatagramPair& pair, const ibv_wc& completion);
  void on_completion(ReliablePair& pair, const ibv_wc& completion);
  void on_device_event(Device& device);

  const Verbs& verbs_;
  Transport& transport_;
  std::shared_ptr<tcp::Connector> connector_;
  std::uint64_t secret_ = random_token();
  std::list<Port> ports_;
  std::list<Device> devices_;
  std::vector<PortAddress> addresses_;
  std::vector<std::array<DatagramPair*, max_partitions>> pairs_by_port_;
  Commons commons_;
  PeerMap<std::unique_ptr<RdmaLink>> links_;
  std::vector<Peer> failed_;  // their links are yet to be destroyed
  int next_to_ping_ = 0;
  std::int64_t next_tick_ns_ = 0;
  std::int64_t next_pool_check_ns_ = 0;
};

Device& RdmaNetwork::open_device(const std::string& name, std::span<const Port> ports) {
  for (Device& open : devices_) {
    if (open.card.name() == name) return open;
  }
  Card::Demand demand{0, transport_.job().local_peers().size(), transport_.settings().rdma_connections};
  for (const Port& port : ports) demand.datagram_pairs += port.device == name ? port.partitions.size() : 0;
  Device& made = devices_.emplace_back(verbs_, transport_.log(), name, demand);
  const auto watch = [&](int fd, std::function<void()> action) {
    tcp::Socket copy(Fd::checked(fcntl(fd, F_DUPFD_CLOEXEC, 0), "watch an RDMA device").release());
    copy.watch(connector_->poller(), tcp::Interest::reading, std::move(action));
    return copy;
  };
  made.completion_events = watch(made.card.channel()->fd, [this, &card = made.card] {
    ibv_cq* queue = nullptr;
    void* unused = nullptr;
    if (verbs_.get_cq_event(card.channel(), &queue, &unused) != 0) return;
    verbs_.ack_cq_events(queue, 1);
    card.notifying = false;
  });
  made.device_events = watch(made.card.context()->async_fd, [this, &made] { on_device_event(made); });
  return made;
}

void RdmaNetwork::start(const Port& described, std::span<const Port> all) {
  if (pairs_by_port_.size() == most_ports) return;
  Device& device = open_device(described.device, all);
  const Port& port = ports_.emplace_back(described);
  std::array<DatagramPair*, max_partitions> pairs{};
  for (std::size_t i = 0; i < port.partitions.size(); ++i)
    pairs[i] = &device.datagram_pairs.emplace_back(device.card, port, port.partitions[i].index);
  for (PortAddress address : port.addresses) {
    address.port = static_cast<std::uint8_t>(pairs_by_port_.size());
    for (std::size_t i = 0; i < port.partitions.size(); ++i) {
      address.partition_keys[i] = port.partitions[i].key;
      address.datagram_pairs[i] = pairs[i]->number();
    }
    addresses_.push_back(address);
  }
  pairs_by_port_.push_back(pairs);
}

bool RdmaNetwork::publish() {
  if (addresses_.empty()) return false;
  commons_.max_connections = pairs_by_port_.front().front()->card().max_connections();
  commons_.registrations.follow_regions();
  std::vector<std::byte> record;
  const auto append = [&](ConstBytes part) {
    std::copy(part.begin(), part.end(), std::back_inserter(record));
  };
  append(bytes_of(RecordHead{secret_, protocol_version, commons_.max_connections != 0}));
  append(std::as_bytes(std::span(addresses_)));
  transport_.job().publish(record_key, record);
  connector_->serve(tcp::Purpose::inquiry, [](Peer, tcp::Connection) {});
  connector_->check_rdma_hosts = [this](std::int64_t) { ping_some(); };
  transport_.on_failure([this](Peer peer) {
    if (!links_.find(peer) || !links_[peer]) return;
    links_[peer]->abandon();
    failed_.push_back(peer);
  });
  return true;
}

std::vector<Path> RdmaNetwork::paths_to(Peer peer) const {
  const Job& job = transport_.job();
  const auto published = job.lookup(peer, record_key);
  ConstBytes rest = published ? *published : ConstBytes();
  // TCP will say what is wrong with another version.
  if (rest.empty() || take<RecordHead>(rest).version != protocol_version) return {};
  std::vector<PortAddress> theirs;
  while (!rest.empty()) theirs.push_back(take<PortAddress>(rest));
  const bool is_lower = job.peers().name_of(job.self()) < job.peers().name_of(peer);
  std::vector<Path> paths;
  for (const Pairing& pairing :
       is_lower ? pair_addresses(addresses_, theirs) : pair_addresses(theirs, addresses_)) {
    const Pairing::End& own = is_lower ? pairing.lower : pairing.higher;
    const Pairing::End& far = is_lower ? pairing.higher : pairing.lower;
    const PortAddress& here = addresses_[own.address];
    const PortAddress& there = theirs[far.address];
    paths.push_back({pairs_by_port_[here.port][own.partition], here, there,
                     there.datagram_pairs[far.partition], pairing.is_equal_and_apart});
  }
  return paths;
}

RdmaLink& RdmaNetwork::link_with(Peer peer) {
  std::unique_ptr<RdmaLink>& link = links_[peer];
  if (!link) link = std::make_unique<RdmaLink>(commons_, peer);
  return *link;
}

Link* RdmaNetwork::link_to(Peer peer) {
  if (paths_to(peer).empty()) return nullptr;
  const auto published = transport_.job().lookup(peer, record_key);
  ConstBytes record = *published;
  const auto head = take<RecordHead>(record);
  RdmaLink& link = link_with(peer);
  link.attach(head.secret, head.connects != 0);
  return &link;
}

// With the queue pairs go the flush errors that would follow the first cause.
template <class Action>
void RdmaNetwork::guarded(RdmaLink& link, Action&& action) {
  try {
    action();
  } catch (const Error& error) {
    link.abandon();
    if (!transport_.may_hang_up(link.peer())) transport_.fail(link.peer(), error.what());
  }
}

void RdmaNetwork::lose_ports(const std::function<bool(const QueuePair&)>& is_lost, const std::string& cause) {
  for (Device& device : devices_) {
    for (DatagramPair& pair : device.datagram_pairs) pair.broken |= is_lost(pair);
  }
  for (int index = 0; links_.find(Peer{index}); ++index) {
    RdmaLink* link = links_[Peer{index}].get();
    if (link && link->has_broken_port()) guarded(*link, [&] { fail(Errc::system, "%s", cause.c_str()); });
  }
  for (auto found = commons_.pool.begin(); found != commons_.pool.end();) {
    ReliablePair& pair = **found++;
    if (!is_lost(pair)) continue;
    guarded(pair.link, [&] { pair.link.on_connection_failed(pair, cause); });
    found = commons_.pool.begin();
  }
}

bool RdmaNetwork::poll() {
  commons_.polling = true;
  commons_.now_ns = monotonic_ns();
  if (commons_.registrations.may_be_stale()) revoke_stale_keys(commons_);
  bool busy = flush_writers();
  for (Device& device : devices_) busy |= poll_device(device);
  if (commons_.now_ns >= next_tick_ns_) {
    const std::size_t failures = transport_.failed_peers().size();
    tick(false);
    busy |= transport_.failed_peers().size() != failures;
  }
  busy |= flush_writers();
  commons_.polling = false;
  return busy;
}

bool RdmaNetwork::flush_writers() {
  std::vector<RdmaLink*>& writers = commons_.writers;
  if (writers.empty()) return false;
  bool moved = false;
  for (std::size_t i = 0; i < writers.size(); ++i)  // the list may grow
    guarded(*writers[i], [&] { moved |= writers[i]->flush(); });
  std::erase_if(writers, [](RdmaLink* link) { return link->retire_as_writer(); });
  return moved;
}

void RdmaNetwork::tick(bool hurried) {
  std::vector<RdmaLink*>& timed = commons_.timed;
  // Thousands of links must not fill every poll.
  next_tick_ns_ = commons_.now_ns + std::max<std::int64_t>(tick_ns, std::ssize(timed) * 2'000);
  for (std::size_t i = 0; i < timed.size(); ++i) guarded(*timed[i], [&] { timed[i]->tick(hurried); });
  std::erase_if(timed, [](RdmaLink* link) { return link->retire_as_timed(); });

  // The clock algorithm: a connection is closed when the hand finds it unused since the last time.
  if (commons_.now_ns >= next_pool_check_ns_ && std::exchange(commons_.pool_is_short, false)) {
    next_pool_check_ns_ = commons_.now_ns + idle_connection_ns;
    for (ReliablePair* pair : std::vector(commons_.pool.begin(), commons_.pool.end()))
      pair->link.close_if_idle(*pair);
  }
  for (Device& device : devices_) {
    for (DatagramPair& pair : device.datagram_pairs) {
      if (pair.post_error() == 0 || pair.broken) continue;
      lose_ports([&](const QueuePair& one) { return &one == &pair; },
                 pair.port().name() + ": cannot post to a queue pair: " + strerror(pair.post_error()));
    }
  }
  for (const Peer peer : std::exchange(failed_, {})) {
    std::erase(commons_.writers, links_[peer].get());
    std::erase(timed, links_[peer].get());
    links_[peer].reset();
  }
}

// A launcher usually tells of a death much sooner, but there may be none that knows both ranks.
void RdmaNetwork::ping_some() {
  if (!links_.find(Peer{next_to_ping_})) next_to_ping_ = 0;
  for (std::size_t pinged = 0; pinged < pings_per_check && links_.find(Peer{next_to_ping_});
       ++next_to_ping_) {
    RdmaLink* link = links_[Peer{next_to_ping_}].get();
    if (!link || transport_.may_hang_up(link->peer())) continue;
    link->ping();
    ++pinged;
  }
}

bool RdmaNetwork::poll_device(Device& device) {
  if (device.lost) return false;
  Card& card = device.card;
  std::array<ibv_wc, poll_batch> completions;
  const int count = ibv_poll_cq(card.completions(), poll_batch, completions.data());
  try {
    if (count < 0) fail(Errc::system, "its completion queue has failed");
    for (const ibv_wc& completion : std::span(completions).first(count)) {
      const auto found = card.pairs.find(completion.qp_num);
      QueuePair* pair =
          found != card.pairs.end() && found->second->owns(completion) ? found->second : nullptr;
      if (auto* datagrams = dynamic_cast<DatagramPair*>(pair)) {
        on_completion(*datagrams, completion);
        continue;
      }
      auto* slot = reinterpret_cast<std::byte*>(completion.wr_id);
      const bool is_shared = is_receive(completion) && card.is_shared_slot(slot);
      if (pair) on_completion(static_cast<ReliablePair&>(*pair), completion);
      if (is_shared) card.recycle(slot);
    }
  } catch (const Error& error) {
    device.lost = true;
    lose_ports([&](const QueuePair& pair) { return &pair.card() == &card; },
               card.name() + ": " + error.what());
  }
  return count != 0;
}

// A flush comes first where the driver itself fails a queue pair, as Soft-RoCE does for an interface set
// down.
std::string RdmaNetwork::describe_failure(const QueuePair& pair, ibv_wc_status status) const {
  if (status == IBV_WC_RETRY_EXC_ERR) return describe_silence(pair, transport_.settings());
  const std::string port = pair.port().name();
  if (status == IBV_WC_WR_FLUSH_ERR)
    return "the driver has ended its connection on RDMA port " + port + describe_port_state(pair);
  return "a transfer on RDMA port " + port + " failed: " + ibv_wc_status_str(status) +
         describe_port_state(pair);
}

void RdmaNetwork::on_completion(DatagramPair& pair, const ibv_wc& completion) {
  if (!is_receive(completion)) {
    for (Work work; pair.retire(completion, work);) {
    }
  }
  if (pair.broken) return;
  if (completion.status != IBV_WC_SUCCESS)
    return lose_ports([&](const QueuePair& one) { return &one == &pair; },
                      describe_failure(pair, completion.status));
  if (!is_receive(completion)) return;
  ConstBytes data = DatagramPair::datagram_of(completion);
  const DatagramHead head = data.size() >= sizeof head ? take<DatagramHead>(data) : DatagramHead{~secret_};
  Job& job = transport_.job();
  const bool is_proven =
      head.secret == secret_ && (head.from.job() != job.peers().own_job() || head.from.rank() < job.size());
  if (const Peer from = is_proven ? job.peers().meet(head.from) : Peer::none;
      is_proven && !transport_.failed(from)) {
    RdmaLink& link = link_with(from);
    guarded(link, [&] { link.on_datagram(head, data); });
    transport_.link(from);  // the answer needs the peer's address
  }
  pair.recycle(reinterpret_cast<std::byte*>(completion.wr_id));
}

void RdmaNetwork::on_completion(ReliablePair& pair, const ibv_wc& completion) {
  RdmaLink& link = pair.link;
  guarded(link, [&] {
    if (completion.status != IBV_WC_SUCCESS)
      return link.on_connection_failed(pair, describe_failure(pair, completion.status));
    if (!is_receive(completion)) return link.on_work_done(pair, completion);
    auto* slot = reinterpret_cast<std::byte*>(completion.wr_id);
    if (pair.card().is_shared_slot(slot)) return link.on_packet({slot, completion.byte_len});
    // Handling it may end the connection, and with that its slots.
    const std::vector<std::byte> packet(slot, slot + completion.byte_len);
    pair.recycle(slot);
    link.on_packet(packet);
  });
}

void RdmaNetwork::on_device_event(Device& device) {
  ibv_async_event event{.event_type = IBV_EVENT_DEVICE_FATAL};
  const bool has_event = verbs_.get_async_event(device.card.context(), &event) == 0;
  if (!has_event && (errno == EAGAIN || errno == EINTR)) return;
  const ibv_event_type type = event.event_type;
  const bool ends_pair =
      type == IBV_EVENT_QP_FATAL || type == IBV_EVENT_QP_REQ_ERR || type == IBV_EVENT_QP_ACCESS_ERR;
  const std::uint32_t number = ends_pair ? event.element.qp->qp_num : 0;
  if (has_event) verbs_.ack_async_event(&event);  // first, since destroying what it names waits for this
  const std::string text = has_event ? ibv_event_type_str(type) : "the device is gone";
  transport_.log()(LogLevel::debug, "RDMA event: %s", text.c_str());
  if (type == IBV_EVENT_DEVICE_FATAL || type == IBV_EVENT_CQ_ERR || type == IBV_EVENT_SRQ_ERR) {
    device.lost = true;
    device.device_events = {};
    device.completion_events = {};
  } else if (!ends_pair) {
    return;
  }
  lose_ports(
      [&](const QueuePair& pair) {
        return &pair.card() == &device.card && (device.lost || pair.number() == number);
      },
      device.card.name() + ": " + text);
}

Rest RdmaNetwork::arm() {
  commons_.now_ns = monotonic_ns();
  tick(true);
  if (flush_writers()) return Rest::none;
  Rest rest = commons_.timed.empty() && commons_.writers.empty() ? Rest::deep : Rest::light;
  for (Device& device : devices_) {
    Card& card = device.card;
    if (!card.notifying) card.notifying = device.lost || ibv_req_notify_cq(card.completions(), 0) == 0;
    if (!card.notifying) rest = Rest::light;
  }
  return rest;
}

void raise_memlock_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_MEMLOCK, &limit);
}

void try_to_start(Port& port, const std::function<void()>& start) {
  try {
    if (port.usable()) start();
  } catch (const Error& error) {
    port.problem = error.what();
    port.addresses.clear();
  }
}

}  // namespace

void try_port(const Verbs& verbs, Port& port) {
  raise_memlock_limit();
  try_to_start(port, [&] {
    const Log log;
    Card card(verbs, log, port.device, {});
    const DatagramPair pair(card, port, port.partitions.front().index);
  });
}

std::unique_ptr<Network> open_network(const Verbs& verbs, std::vector<Port>& ports, Transport& transport,
                                      RemoteMemory& memory, const std::shared_ptr<tcp::Connector>& connector,
                                      Network* fallback) {
  raise_memlock_limit();
  auto network = std::make_unique<RdmaNetwork>(verbs, transport, memory, connector, fallback);
  for (Port& port : ports) try_to_start(port, [&] { network->start(port, ports); });
  return network->publish() ? std::move(network) : nullptr;
}

}  // namespace weft::rdma
