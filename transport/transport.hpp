// Active messages and bulk transfers between peers, over whichever network reaches each, and the one path by
// which a peer fails.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/engine.hpp"
#include "runtime/job/job.hpp"
#include "runtime/job/settings.hpp"
#include "runtime/log.hpp"
#include "transport/link.hpp"
#include "transport/self_link.hpp"

namespace weft {

struct Traffic;

// Everything here needs the engine held. Handlers run on any thread, the helper included. They may post, but
// never wait, poll or run the program's code. One that throws Error fails the peer that sent the message.
class Transport final : private Driver {
 public:
  Transport(Engine& engine, Job& job, const Settings& settings);
  ~Transport() override;

  Engine& engine() const { return engine_; }
  Job& job() const { return job_; }
  const Settings& settings() const { return settings_; }
  const Log& log() const { return log_; }
  Peer self() const { return job_.self(); }

  // Networks are asked for a link in the order they were added, but those that are `local` first.
  void add_network(std::unique_ptr<Network> network, bool local = false);
  void admit_guests() {
    for (const auto& network : networks_) network->admit_guests();
  }

  // Method is void (Peer, ConstBytes message). The bytes last until it returns.
  template <auto Method, class Owner>
  void on_message(Kind kind, Owner& owner) {
    message_handlers_[kind] = {&owner, [](void* self, Peer from, ConstBytes message) {
                                 (static_cast<Owner*>(self)->*Method)(from, message);
                               }};
  }
  // The handler returns where the body goes, or null to drop it.
  using BulkHandler = std::function<Sink*(Peer from, ConstBytes header, std::size_t size)>;
  void on_bulk(Kind kind, BulkHandler handler) { bulk_handlers_[kind] = std::move(handler); }
  // The handler calls accept() or refuse(), at once or later.
  using OfferHandler = std::function<void(Peer from, ConstBytes header, std::size_t size, BulkNumber number)>;
  void on_offer(Kind kind, OfferHandler handler) { offer_handlers_[kind] = std::move(handler); }
  // Listeners hear of each failed peer once, after its sources and sinks have been completed.
  void on_failure(std::function<void(Peer)> listener) { failure_listeners_.push_back(std::move(listener)); }

  // Writes a message of `bytes` straight into the link with fill(std::byte*). Returns false, having done
  // nothing, if the link has no room, it is the turn of earlier posts, or the peer has failed.
  template <class Fill>
  [[gnu::always_inline]] bool try_send(Peer to, Kind kind, std::size_t bytes, Urgency urgency, Fill&& fill) {
    Link* link = clear_link(to);
    if (!link && !(link = link_to_overtake(to, bytes))) [[unlikely]]
      return false;
    std::byte* room = link->reserve(bytes);
    if (!room) [[unlikely]]
      return false;
    fill(room);
    link->commit(kind, bytes, urgency);
    return true;
  }

  // Sends a message, or puts a copy in line; to a failed peer, drops it.
  void send(Peer to, Kind kind, ConstBytes header, ConstBytes payload = {}, Urgency urgency = Urgency::now) {
    const auto fill = [&](std::byte* room) {
      copy_bytes(room, header.data(), header.size());
      copy_bytes(room + header.size(), payload.data(), payload.size());
    };
    if (!try_send(to, kind, header.size() + payload.size(), urgency, fill)) [[unlikely]]
      put_in_line(to, kind, header, payload);
  }

  // These copy the header, and borrow the source until its sent(). The second returns the offer's number.
  void send_bulk(Peer to, Kind kind, ConstBytes header, Source& source, std::size_t size);
  BulkNumber offer(Peer to, Kind kind, ConstBytes header, Source& source, std::size_t size);
  void accept(Peer from, BulkNumber number, Sink& sink);
  // The offer's source hears the reason.
  void refuse(Peer from, BulkNumber number, Errc reason);
  // The sources of all offers of a kind that have had no answer.
  std::vector<Source*> unanswered_offers(Kind kind) const;

  // A mark has been passed once the link has taken every message that was posted before it, or the peer has
  // failed. A caller that can wait does so, in order that the copies in line stay few.
  std::uint64_t mark(Peer peer) { return routes_[peer].put_in_line; }
  bool passed(Peer peer, std::uint64_t mark) { return routes_[peer].left_line >= mark; }
  // Calls source.sent() when the present mark has been passed.
  void follow(Peer peer, Source& source);
  // Whether anything waits for the link to a peer.
  bool congested(Peer peer) const { return !listed_.empty() && waits_for_link(peer); }
  // Something has been posted that cannot leave without a poll, and the program may now go on to compute.
  void poll_soon() {
    if (!engine_.polling()) engine_.poll_soon(monotonic_ns());
  }
  // A peer has asked for something that the program has no part in, and is likely to do so again.
  void note_request() { has_had_request_ = true; }
  // Delivers all that this rank has posted to itself. Not for handlers.
  void deliver_to_self();

  // The link to a peer, which this makes if it can. Until then, and once the peer has failed, it is one that
  // takes nothing.
  Link& link(Peer peer) {
    Link* clear = clear_link(peer);
    return clear ? *clear : find_link(peer);
  }
  // Wakes a peer that may be asleep, after a store to memory that it shares.
  void wake(Peer peer) { link(peer).wake(); }
  // The name of the link to a peer, or "none" if there is none yet.
  const char* route_name(Peer peer) const;

  // Fails a peer: the first cause stands, and everything outstanding or later on it ends with
  // Errc::peer_failed.
  void fail(Peer peer, const std::string& cause);
  // The same on word of a death, once what has come from that peer has been delivered. Not for handlers.
  void fail_after_delivery(Peer peer, const std::string& cause);
  bool any_failed() const { return !failed_peers_.empty(); }
  // In the order of their failure.
  const std::vector<Peer>& failed_peers() const { return failed_peers_; }
  bool failed(Peer peer) const { return any_failed() && state_of(peer) == State::failed; }
  // The error to throw for an operation that ended with peer_failed; for Peer::none, that of the first
  // failure.
  Error failure(Peer peer) const;

  // Returns when every peer has handled all that was posted to it, and every rank of the job has got this
  // far. From then on a closed connection to one of those is no failure.
  void close();
  bool closing() const { return closing_; }
  bool may_hang_up(Peer peer) const { return closing_ && !job_.peers().is_guest(peer); }
  void reopen() { closing_ = false; }

  // A handler says that the caller may now have all it waits for. A network that asks can stop delivering, so
  // that what follows finds its receive posted.
  void suggest_pause() { pause_suggested_ = true; }
  bool take_pause_suggestion() { return pause_suggested_ && std::exchange(pause_suggested_, false); }

  // For networks.
  void deliver(Peer from, Kind kind, ConstBytes message) {
    if (kind >= first_kind::link || failed(from)) [[unlikely]]
      return reject(from, kind);
    const MessageHandler& handler = message_handlers_[kind];
    try {
      handler.call(handler.owner, from, message);
    } catch (const std::exception& error) {
      fail_for(from, error);
    }
  }
  // For a link with pieces of its own. The first finds the transfer that a piece belongs to, and throws if
  // there is none. The second counts bytes that its sink has been given; check failed() after it.
  IncomingBulk& awaiting_piece(Peer from, std::uint64_t number, std::uint64_t offset, std::uint64_t bytes);
  void add_piece(Peer from, IncomingBulk& bulk, std::size_t bytes);
  // The last of these ends a transfer whose pieces have all been pushed.
  void confirm_piece(Peer to, OutgoingBulk& bulk);
  // The transfer that the peer may be fetching, or null.
  OutgoingBulk* lent(Peer to, BulkNumber number) const;
  // Replaces a link that has not accepted anything yet, as when RDMA set-up ends in TCP.
  void reroute(Peer peer, Link& link);

 private:
  struct MessageHandler {
    void* owner;
    void (*call)(void* owner, Peer from, ConstBytes message);
  };
  // A link that is connecting refuses posts, or keeps them.
  enum class State : std::uint8_t { unresolved, resolving, linked, failing, failed };
  struct Route {
    Route();
    Route(Route&&) noexcept;
    ~Route();

    Link* link = nullptr;
    std::unique_ptr<Traffic> traffic;
    std::uint64_t put_in_line = 0;  // these count messages
    std::uint64_t left_line = 0;
    State state = State::unresolved;
    bool closed = true;
  };

  // transport.cpp
  bool poll() override;
  Rest arm() override;
  bool expects_requests() override;
  Link* clear_link(Peer peer) const {
    Link* const* link = clear_links_.find(peer);
    return link ? *link : nullptr;
  }
  State state_of(Peer peer) const;
  Link& find_link(Peer peer);
  void make_link(Peer peer);
  Traffic* find_traffic(Peer peer) const;
  Traffic& traffic(Peer peer);
  void list(Peer peer, Traffic& traffic);
  void drop_idle_traffic();
  void fail_for(Peer from, const std::exception& error);
  void reject(Peer from, Kind kind);
  void on_closing(Peer from, ConstBytes message);

  // sending.cpp
  bool waits_for_link(Peer peer) const;
  Link* link_to_overtake(Peer to, std::size_t bytes);
  void put_in_line(Peer to, Kind kind, ConstBytes header, ConstBytes payload);
  OutgoingBulk* open(Peer to, Kind kind, ConstBytes header, Source& source, std::size_t size, bool is_offer);
  void start_body(Peer to, Traffic& traffic, OutgoingBulk& bulk);
  bool send_line(Peer to, Traffic& traffic);
  bool send_waiting(Peer to, Traffic& traffic);
  static void end_if_confirmed(Traffic& traffic, OutgoingBulk& bulk);
  static void end(Traffic& traffic, OutgoingBulk& bulk, Errc result);
  void on_answer(Peer from, ConstBytes message);

  // receiving.cpp
  void on_opening(Peer from, ConstBytes message);
  void on_piece(Peer from, ConstBytes message);
  void answer(Peer to, Traffic& traffic, IncomingBulk& bulk, bool wants_pieces, Errc result = Errc::ok);
  Fetch fetch(Peer from, Traffic& traffic, IncomingBulk& bulk);
  bool continue_fetches(Peer from, Traffic& traffic);
  static void end(Traffic& traffic, IncomingBulk& bulk, Errc result);

  Engine& engine_;
  Job& job_;
  const Settings& settings_;
  Log log_;
  PeerMap<Link*> clear_links_;  // null unless a post may go straight to the link
  std::vector<Peer> listed_;    // those with work for poll()
  std::vector<Peer> failed_peers_;
  bool pause_suggested_ = false;
  bool closing_ = false;
  bool has_had_request_ = false;
  std::int64_t expects_requests_until_ns_ = 0;
  SelfLink self_link_{*this};
  std::array<MessageHandler, first_kind::link> message_handlers_;
  std::array<BulkHandler, first_kind::link> bulk_handlers_;
  std::array<OfferHandler, first_kind::link> offer_handlers_;
  PeerMap<Route> routes_;
  std::vector<Peer> routed_;
  std::vector<Peer> with_traffic_;
  unsigned polls_with_much_traffic_ = 0;
  std::unordered_map<Peer, std::string> causes_;
  std::vector<std::function<void(Peer)>> failure_listeners_;
  std::vector<std::unique_ptr<Network>> networks_;
};

}  // namespace weft
