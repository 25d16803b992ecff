// Routes, the poll, failure and closing.
#include "transport/transport.hpp"

#include <algorithm>

#include "runtime/text.hpp"
#include "transport/traffic.hpp"
#include "transport/wire.hpp"

namespace weft {
namespace {

// With traffic for more peers than this, that of the idle ones is dropped now and then.
constexpr std::size_t most_kept_traffic = 32;
constexpr unsigned polls_per_sweep = 1024;

// The link of a peer that has none.
class NoLink final : public Link {
  const char* name() const override { return "none"; }
  std::byte* reserve(std::size_t) override { return nullptr; }
  void commit(Kind, std::size_t, Urgency) override {}
};

Link& no_link() {
  static Link& none = *new NoLink;  // the helper thread may outlive exit handlers
  return none;
}

}  // namespace

Transport::Route::Route() = default;
Transport::Route::Route(Route&&) noexcept = default;
Transport::Route::~Route() = default;

Transport::Transport(Engine& engine, Job& job, const Settings& settings)
    : engine_(engine),
      job_(job),
      settings_(settings),
      log_(settings.log_level, format("rank %d", index_of(job.self()))) {
  message_handlers_.fill({nullptr, [](void*, Peer, ConstBytes) {
                            weft::fail(Errc::protocol,
                                       "it sent a message of a kind that nothing here handles");
                          }});
  on_message<&Transport::on_opening>(transport_wire::opening, *this);
  on_message<&Transport::on_piece>(transport_wire::piece, *this);
  on_message<&Transport::on_answer>(transport_wire::answer, *this);
  on_message<&Transport::on_closing>(transport_wire::closing, *this);
  engine.add_driver(*this);
}

Transport::~Transport() {
  // A transfer may hold what is a network's, and a later network may lean on an earlier one.
  routes_ = {};
  while (!networks_.empty()) networks_.pop_back();
}

void Transport::add_network(std::unique_ptr<Network> network, bool local) {
  engine_.add_driver(*network);
  networks_.insert(local ? networks_.begin() : networks_.end(), std::move(network));
}

Transport::State Transport::state_of(Peer peer) const {
  const Route* to = routes_.find(peer);
  return to ? to->state : State::unresolved;
}

Link& Transport::find_link(Peer peer) {
  if (routes_[peer].state == State::unresolved) {
    routes_[peer].state = State::resolving;
    if (peer == self() || job_.knows(peer)) {
      make_link(peer);
    } else {
      job_.resolve(peer, [this, peer] { make_link(peer); });
    }
  }
  return routes_[peer].state == State::linked ? *routes_[peer].link : no_link();
}

void Transport::make_link(Peer peer) {
  if (routes_[peer].state != State::resolving) return;
  try {
    Link* link = peer == self() ? &self_link_ : nullptr;
    for (auto network = networks_.begin(); !link && network != networks_.end(); ++network)
      link = (*network)->link_to(peer);
    if (!link)
      weft::fail(Errc::invalid, "no allowed transport reaches it; see WEFT_TRANSPORTS and WEFT_DEVICES");
    reroute(peer, *link);
  } catch (const Error& error) {
    // The next poll fails the peer, so that no listener runs inside a post.
    routes_[peer].state = State::failing;
    causes_[peer] = error.what();
    list(peer, traffic(peer));
  }
}

void Transport::reroute(Peer peer, Link& link) {
  Route& to = routes_[peer];
  if (to.state >= State::failing) return;
  if (!std::exchange(to.link, &link)) routed_.push_back(peer);
  to.state = State::linked;
  clear_links_[peer] = waits_for_link(peer) ? nullptr : &link;
  log_(LogLevel::debug, "reaches %s over %s", job_.peers().describe(peer).c_str(), link.name());
}

const char* Transport::route_name(Peer peer) const {
  return (state_of(peer) == State::linked ? *routes_.find(peer)->link : no_link()).name();
}

Traffic* Transport::find_traffic(Peer peer) const {
  const Route* to = routes_.find(peer);
  return to ? to->traffic.get() : nullptr;
}

Traffic& Transport::traffic(Peer peer) {
  std::unique_ptr<Traffic>& slot = routes_[peer].traffic;
  if (!slot) [[unlikely]] {
    slot = std::make_unique<Traffic>();
    with_traffic_.push_back(peer);
    dormant = false;
  }
  return *slot;
}

void Transport::list(Peer peer, Traffic& traffic) {
  if (traffic.waits_for_link()) clear_links_[peer] = nullptr;
  dormant = false;
  if (!std::exchange(traffic.listed, true)) listed_.push_back(peer);
}

// Only poll() calls this, so nobody is using what it drops.
void Transport::drop_idle_traffic() {
  std::erase_if(with_traffic_, [&](Peer peer) {
    std::unique_ptr<Traffic>& slot = routes_[peer].traffic;
    if (slot->idle()) slot.reset();
    return !slot;
  });
}

bool Transport::poll() {
  bool busy = self_link_.deliver_to(*this);
  for (std::size_t i = listed_.size(); i-- > 0;) {
    const Peer peer = listed_[i];
    Traffic& waiting = *routes_[peer].traffic;
    if (routes_[peer].state == State::failing) {
      fail(peer, {});
      busy = true;
    }
    try {
      if (waiting.waits_for_link()) busy |= send_waiting(peer, waiting);
      if (!waiting.fetches.empty()) busy |= continue_fetches(peer, waiting);
    } catch (const std::exception& error) {
      fail_for(peer, error);
    }
    if (waiting.waits_for_link()) continue;
    if (routes_[peer].state == State::linked) clear_links_[peer] = routes_[peer].link;
    if (!waiting.fetches.empty()) continue;
    waiting.listed = false;
    listed_[i] = listed_.back();
    listed_.pop_back();
  }
  const bool has_much = with_traffic_.size() > most_kept_traffic;
  if (has_much && ++polls_with_much_traffic_ % polls_per_sweep == 0) drop_idle_traffic();
  dormant = !has_much && listed_.empty() && !self_link_.has_messages();
  return busy;
}

Rest Transport::arm() {
  if (self_link_.has_messages()) return Rest::none;
  return listed_.empty() ? Rest::deep : Rest::light;
}

bool Transport::expects_requests() {
  constexpr std::int64_t memory_ns = 1'000'000'000;
  const std::int64_t now_ns = monotonic_ns();
  if (std::exchange(has_had_request_, false)) expects_requests_until_ns_ = now_ns + memory_ns;
  return now_ns < expects_requests_until_ns_ || std::ranges::any_of(with_traffic_, [&](Peer peer) {
           const Traffic& open = *find_traffic(peer);
           return open.listed || open.unused_numbers.size() != open.outgoing.size();
         });
}

void Transport::deliver_to_self() {
  while (self_link_.has_messages() || waits_for_link(self())) poll();
}

void Transport::reject(Peer from, Kind kind) {
  fail(from, format("it sent a message of unknown kind %d", kind));
}

// A handler that has only met the loss of another peer says nothing against this one.
void Transport::fail_for(Peer from, const std::exception& error) {
  const auto* known = dynamic_cast<const Error*>(&error);
  if (!known || known->peer() == Peer::none) fail(from, error.what());
}

void Transport::fail(Peer peer, const std::string& cause) {
  Route& lost = routes_[peer];
  if (std::exchange(lost.state, State::failed) == State::failed) return;
  const std::string& first_cause =
      causes_.try_emplace(peer, cause.empty() ? "no cause is known" : cause).first->second;
  // A guest's job may simply have ended.
  const bool is_news = !closing_ && !job_.peers().is_guest(peer);
  if (is_news) job_.note_loss(peer);
  failed_peers_.push_back(peer);
  log_(is_news ? LogLevel::info : LogLevel::debug, "lost %s: %s", job_.peers().describe(peer).c_str(),
       first_cause.c_str());

  clear_links_[peer] = nullptr;
  lost.left_line = lost.put_in_line;
  if (Link* link = std::exchange(lost.link, nullptr)) {
    std::erase(routed_, peer);
    link->abandon();
  }
  if (Traffic* cut = lost.traffic.get()) {
    cut->line.clear();
    cut->bodies = {};
    cut->fetches = {};
    cut->cut_short = nullptr;
    for (const Traffic::Follower& follower : std::exchange(cut->followers, {})) {
      if (!follower.bulk) follower.source->sent(Errc::peer_failed);
    }
    for (OutgoingBulk& bulk : cut->outgoing) end(*cut, bulk, Errc::peer_failed);
    for (auto& [number, bulk] : cut->incoming) end(*cut, bulk, Errc::peer_failed);
  }
  for (const auto& listener : failure_listeners_) listener(peer);
}

void Transport::fail_after_delivery(Peer peer, const std::string& cause) {
  // Bounded, since the living may keep the networks busy.
  constexpr int most_polls = 256;
  for (const auto& network : networks_) {
    network->woke();
    for (int polls = 0; polls < most_polls && !failed(peer) && network->poll();) ++polls;
  }
  fail(peer, cause);
}

Error Transport::failure(Peer peer) const {
  if (!any_failed()) return {Errc::peer_failed, "a rank was lost"};
  if (peer == Peer::none || !failed(peer)) peer = failed_peers_.front();
  return {Errc::peer_failed,
          format("lost %s on %s: %s", job_.peers().describe(peer).c_str(), job_.host_of(peer).c_str(),
                 causes_.at(peer).c_str()),
          peer};
}

void Transport::on_closing(Peer from, ConstBytes message) {
  if (take<std::uint8_t>(message) == 0) return send(from, transport_wire::closing, bytes_of(std::uint8_t{1}));
  routes_[from].closed = true;
}

void Transport::close() {
  const WaitNote note{.kind = WaitNote::Kind::finalize};
  const auto is_sending = [&](Peer peer) { return find_traffic(peer)->is_sending_a_body(); };
  engine_.wait([&] { return listed_.empty() && std::ranges::none_of(with_traffic_, is_sending); }, note);
  const std::vector<Peer> peers = routed_;
  for (const Peer peer : peers) {
    routes_[peer].closed = false;
    send(peer, transport_wire::closing, bytes_of(std::uint8_t{0}));
  }
  for (const Peer peer : peers) engine_.wait([&] { return routes_[peer].closed || failed(peer); }, note);
  // A rank that has failed will never reach the barrier, unless the launcher excuses it.
  for (const Peer lost : failed_peers_) {
    if (!job_.survives_losses() && !job_.peers().is_guest(lost)) throw failure(lost);
  }
  closing_ = true;
  job_.barrier(engine_);
}

}  // namespace weft
