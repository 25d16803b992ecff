// Taking reliable connections from the pool, and giving them back.
#include "transport/rdma/rdma_link.hpp"

namespace weft::rdma {
namespace {

// Losing a side rail costs only time, so it is not waited for long.
constexpr double side_retry_s = 2;
// After a refusal, a link must show again that it is busy.
constexpr std::int16_t heat_after_refusal = -256;

}  // namespace

void RdmaLink::warm(int heat) {
  if (connection() || (barred_rails_ & 1) != 0 || stage_ != Stage::proven) return;
  heat_ = static_cast<std::int16_t>(heat_ + heat);
  if (heat_ >= heat_to_connect) request_connection(0, pairing_);
}

void RdmaLink::request_side_connections() {
  if (!open_connection() || pairing_ != 0 || std::exchange(connection()->has_sought_sides, true)) return;
  const std::vector<Path> paths = commons_.paths_to(peer_);
  std::uint8_t rail = 1;
  for (std::uint8_t pairing = 1; pairing < paths.size() && rail < max_rails; ++pairing) {
    if (!paths[pairing].is_equal_and_apart) continue;
    if (!connection(rail) && (barred_rails_ >> rail & 1) == 0) request_connection(rail, pairing);
    ++rail;
  }
}

void RdmaLink::request_connection(std::uint8_t rail, std::uint8_t pairing) {
  auto made = std::make_unique<Connection>();
  made->pairing = pairing;
  if (rail == 0) heat_ = 0;
  if (!create_pair(rail, *made)) return;
  notify(connect, {.terms = made->pair->terms(), .rail = rail, .pairing = pairing});
  activity().connections[rail] = std::move(made);
}

bool RdmaLink::create_pair(std::uint8_t rail, Connection& made) {
  try {
    const std::vector<Path> paths = commons_.paths_to(peer_);
    if (made.pairing >= paths.size() || (barred_rails_ >> rail & 1) != 0) return false;
    const Path& path = paths[made.pairing];
    const std::uint16_t window =
        commons_.pool.size() < commons_.max_connections ? path.datagrams->card().promise_window() : 0;
    // A second rail is not worth another pair's first.
    commons_.pool_is_short |= window == 0 && rail == 0;
    if (window == 0) return false;
    made.pair = std::make_unique<ReliablePair>(*this, path, window);
    commons_.pool.push_back(made.pair.get());
    return true;
  } catch (const Error& error) {
    bar_rail(rail, datagrams_->port().name() + ": " + error.what());
    return false;
  }
}

void RdmaLink::bar_rail(std::uint8_t rail, const std::string& problem) {
  barred_rails_ |= 1 << rail;
  Transport& transport = commons_.transport;
  transport.log()(LogLevel::info, "gives up a connection to %s: %s",
                  transport.job().peers().describe(peer_).c_str(), problem.c_str());
  if (rail != 0) return transport.job().warn_once(lost_side_link_warning);
  transport.job().warn_once("some ranks use only datagrams, since a connection could not be set up on " +
                            problem);
}

void RdmaLink::on_connect(const Notice& notice) {
  const auto rail = static_cast<std::uint8_t>(notice.rail);
  std::unique_ptr<Connection>& slot = activity().connections[rail];
  if (!slot) {
    slot = std::make_unique<Connection>();
    slot->pairing = rail == 0 ? pairing_ : static_cast<std::uint8_t>(notice.pairing);
    if (slot->pairing == notice.pairing && create_pair(rail, *slot))
      notify(connect, {.terms = slot->pair->terms(), .rail = rail, .pairing = slot->pairing});
  }
  if (slot->closing) return;
  if (!slot->pair || slot->pairing != notice.pairing || slot->pair->is_connected()) return close(rail);
  const Settings& settings = commons_.transport.settings();
  try {
    slot->pair->connect(settings, notice.terms, rail == 0 ? settings.rdma_retry_s : side_retry_s);
    notify(ready, {.rail = rail});
  } catch (const Error& error) {
    bar_rail(rail, slot->pair->port().name() + ": " + error.what());
    close(rail);
  }
}

void RdmaLink::on_notice(Kind kind, const Notice& notice) {
  if (notice.rail >= max_rails || kind > nothing) fail(Errc::protocol, "it sent a notice of kind %d", kind);
  if (kind == connect) return on_connect(notice);
  if (kind == key_wanted) return on_key_wanted(notice);
  if (kind == body_key_wanted) return on_body_key_wanted(notice);
  if (kind == key || kind == body_key) return on_key(kind, notice);
  if (kind == nothing) return;
  const auto rail = static_cast<std::uint8_t>(notice.rail);
  Connection* subject = connection(rail);
  if (!subject || (kind == ready && !subject->closing && !subject->pair->is_connected()))
    fail(Errc::protocol, "it sent a notice of kind %d out of turn", kind);
  if (kind == ready) {
    seal_packet();
    subject->peer_ready = true;
    return;
  }
  if (rail == 0 && !subject->peer_ready) heat_ = heat_after_refusal;
  subject->peer_drained = kind == drained;
  close(rail, false);
}

// From the notice on, in the order of all packets, the peer starts nothing more on the connection.
void RdmaLink::close(std::uint8_t rail, bool tell_peer) {
  seal_packet();
  if (!std::exchange(connection(rail)->closing, true) && tell_peer) notify(hang_up, {.rail = rail});
  enlist_as_writer();
  enlist_as_timed();
  continue_closing(rail);
}

void RdmaLink::continue_closing(std::uint8_t rail) {
  Connection& ending = *connection(rail);
  if (ReliablePair* pair = ending.pair.get(); pair && !pair->is_idle()) {
    // Most work asks for no completion, so an empty write shows when all of it has ended.
    if (!ending.drain_posted && pair->has_room(1)) {
      pair->add(IBV_WR_RDMA_WRITE, {}, {Work::Type::drain});
      ending.drain_posted = true;
    }
    return;
  }
  if (!std::exchange(ending.drained, true)) notify(drained, {.rail = rail});
  if (!ending.peer_drained) return;
  drop_pair(ending);
  activity_->connections[rail].reset();
}

void RdmaLink::drop_pair(Connection& ended) {
  commons_.pool.remove(ended.pair.get());
  ended.pair.reset();
  for (const BodyReads::Read& read : std::exchange(ended.reads, {})) {
    --read.body->under_way;
    read.body->to_repeat.push_back(read);
  }
}

std::uint8_t RdmaLink::rail_of(const ReliablePair& pair) const {
  std::uint8_t rail = 0;
  while (!connection(rail) || connection(rail)->pair.get() != &pair) ++rail;
  return rail;
}

void RdmaLink::on_connection_failed(ReliablePair& pair, const std::string& cause) {
  const std::uint8_t rail = rail_of(pair);
  if (rail == 0) fail(Errc::peer_failed, "%s", cause.c_str());
  bar_rail(rail, cause);
  drop_pair(*connection(rail));
  close(rail);
}

void RdmaLink::close_if_idle(ReliablePair& pair) {
  const std::uint8_t rail = rail_of(pair);
  Connection& held = *connection(rail);
  if (!std::exchange(held.used, false) && held.reads.empty()) close(rail);
}

void RdmaLink::close_if_keyed(ReliablePair& pair, const std::shared_ptr<void>& stale_grants) {
  if (rail_of(pair) != 0 || !connection()->gave_keys) return;
  connection()->stale_grants.push_back(stale_grants);
  close(0);
  transmit(false);
}

void revoke_stale_keys(Commons& commons) {
  const std::shared_ptr<void> stale = commons.registrations.take_stale_grants();
  if (!stale) return;
  for (ReliablePair* pair : std::vector(commons.pool.begin(), commons.pool.end()))
    pair->link.close_if_keyed(*pair, stale);
}

}  // namespace weft::rdma
