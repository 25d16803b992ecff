#include "transport/tcp/tcp_network.hpp"

namespace weft::tcp {
namespace {

constexpr std::size_t max_hot_links = 4;
constexpr int reads_to_heat = 4;
constexpr std::int64_t cooling_ns = 1'000'000;
// How often epoll is asked: while data may come through it, and while only a new caller can.
constexpr std::int64_t busy_look_ns = 1'000;
constexpr std::int64_t idle_look_ns = 50'000;
constexpr std::int64_t tick_ns = 5'000'000;

}  // namespace

TcpNetwork::TcpNetwork(Transport& transport, std::shared_ptr<Connector> connector, bool carries_data)
    : connector_(std::move(connector)), carries_data_(carries_data), commons_{transport, *connector_} {
  if (!carries_data) return;
  connector_->serve(Purpose::data, [this](Peer peer, Connection made) { adopt(peer, std::move(made)); });
  for (std::uint32_t side = 0; side < max_sides; ++side)
    connector_->serve(side_purpose(side), [this, side](Peer peer, Connection made) {
      find_link(peer).stripes().adopt(side, std::move(made));
    });
  transport.on_message<&TcpNetwork::on_side_report>(first_kind::network, *this);
  // The transport knows only the links that it has asked for.
  transport.on_failure([this](Peer peer) {
    const auto found = links_.find(peer);
    if (found == links_.end()) return;
    found->second.abandon();
    failed_.push_back(peer);
  });
}

TcpLink& TcpNetwork::find_link(Peer peer) { return links_.try_emplace(peer, commons_, peer).first->second; }

Link* TcpNetwork::link_to(Peer peer) {
  if (!carries_data_) return nullptr;
  connector_->connect(peer);
  TcpLink& link = find_link(peer);
  link.may_stripe = !connector_->side_addresses(peer).empty();
  return &link;
}

void TcpNetwork::on_side_report(Peer from, ConstBytes message) {
  find_link(from).stripes().on_report(take<SideReport>(message));
}

void TcpNetwork::adopt(Peer peer, Connection connection) {
  TcpLink& link = find_link(peer);
  connection.socket.watch(connector_->poller(), Interest::reading, [this, &link] { serve_cold_link(link); });
  link.attach(std::move(connection));
  ++connected_count_;
}

bool TcpNetwork::poll() {
  commons_.polling = true;
  bool busy = flush_writers();
  now_ns_ = monotonic_ns();
  for (Stripes* stripes : commons_.stripes) busy |= stripes->poll(now_ns_);
  const bool read_hot = read_hot_links();
  // What a hot link brought is most likely awaited, so looking around can wait, though not for ever.
  if (now_ns_ >= next_look_ns_ + (read_hot ? idle_look_ns : 0)) busy |= look_around();
  if (busy || read_hot) {
    flush_writers();
  } else {
    commons_.transport.engine().mind_alarm(now_ns_);
  }
  commons_.polling = false;
  return busy || read_hot;
}

bool TcpNetwork::flush_writers() {
  std::vector<TcpLink*>& writers = commons_.writers;
  if (writers.empty()) return false;
  bool moved = false;
  for (std::size_t i = 0; i < writers.size(); ++i) moved |= writers[i]->flush();  // the list may grow
  std::erase_if(writers, [](TcpLink* link) { return link->retire_as_writer(); });
  return moved;
}

bool TcpNetwork::read_hot_links() {
  bool moved = false;
  for (std::size_t i = hot_links_.size(); i-- != 0;) {
    TcpLink& link = *hot_links_[i];
    if (link.receive()) {
      link.last_read_ns = now_ns_;
      moved = true;
    } else if (now_ns_ - link.last_read_ns > cooling_ns) {
      cool(link);
      hot_links_.erase(hot_links_.begin() + static_cast<std::ptrdiff_t>(i));
      next_look_ns_ = 0;
    }
  }
  return moved;
}

bool TcpNetwork::look_around() {
  Transport& transport = commons_.transport;
  bool busy = connector_->poller().dispatch();
  const bool expects_data =
      connected_count_ > hot_links_.size() || connector_->dialling() || !commons_.stripes.empty() || busy;
  next_look_ns_ = now_ns_ + (expects_data ? busy_look_ns : idle_look_ns);
  if (now_ns_ < next_tick_ns_) return busy;

  next_tick_ns_ = now_ns_ + tick_ns;
  for (const Peer peer : std::exchange(failed_, {})) {
    std::erase(hot_links_, &links_.at(peer));
    std::erase(commons_.writers, &links_.at(peer));
    links_.erase(peer);
  }
  const std::size_t connected_before = connected_count_;
  connector_->tick(now_ns_);
  if (now_ns_ >= next_check_ns_) {
    next_check_ns_ = now_ns_ + Connection::check_period_ns(transport.settings().peer_timeout_s);
    std::vector<TcpLink*> all;  // a failure's listeners may add links
    for (auto& [peer, link] : links_) all.push_back(&link);
    for (TcpLink* link : all) link->check_host(now_ns_);
    if (connector_->check_rdma_hosts) connector_->check_rdma_hosts(now_ns_);
  }
  return busy || connected_count_ != connected_before;
}

void TcpNetwork::serve_cold_link(TcpLink& link) {
  link.socket().set_interest(Interest::reading);
  if (!link.receive() || !link.socket()) return;
  const bool kept_awake = link.last_read_ns > slept_at_ns_ && now_ns_ - link.last_read_ns < cooling_ns;
  link.read_streak = kept_awake ? link.read_streak + 1 : 1;
  link.last_read_ns = now_ns_;
  if (link.read_streak < reads_to_heat || link.hot || hot_links_.size() == max_hot_links) return;
  if (commons_.transport.engine().crowded()) return;
  link.socket().set_interest(Interest::none);
  link.hot = true;
  hot_links_.push_back(&link);
}

void TcpNetwork::cool(TcpLink& link) {
  link.hot = false;
  link.read_streak = 0;
  if (link.socket()) link.socket().set_interest(Interest::reading);
}

Rest TcpNetwork::arm() {
  if (flush_writers()) return Rest::none;
  slept_at_ns_ = now_ns_;
  next_look_ns_ = 0;
  for (TcpLink* link : hot_links_) cool(*link);
  hot_links_.clear();
  for (TcpLink* link : commons_.writers) link->socket().set_interest(Interest::both);
  return connector_->hurried() || std::ranges::any_of(commons_.stripes, &Stripes::is_waiting) ? Rest::light
                                                                                              : Rest::deep;
}

}  // namespace weft::tcp
