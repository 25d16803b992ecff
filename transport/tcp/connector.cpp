#include "transport/tcp/connector.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <cerrno>

#include "runtime/job/job_log.hpp"
#include "runtime/text.hpp"

namespace weft::tcp {
namespace {

constexpr const char* record_key = "weft.tcp";
constexpr std::int64_t caller_patience_ns = 10'000'000'000;

// A rank publishes one of these, and then its addresses.
struct RecordHead {
  std::uint32_t version;
  std::uint32_t port;
  std::uint64_t callers_secret;
  std::uint64_t answer_secret;
  std::uint64_t stack_id;
};
struct RecordAddress {
  IpAddress address;
  std::uint32_t carries_data;
  int speed_mbit;
};

// Crossed dials take two descriptors for a moment, and the program should keep some for itself.
void raise_descriptor_limit(int job_size) {
  rlimit limit{};
  const rlim_t wanted = 2 * static_cast<rlim_t>(job_size) + 512;
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= wanted) return;
  limit.rlim_cur = std::min(wanted, limit.rlim_max);
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

struct Connector::Record : RecordHead {
  std::vector<RecordAddress> addresses;
};

Connector::Connector(Transport& transport, std::vector<Interface> interfaces)
    : transport_(transport), interfaces_(std::move(interfaces)) {
  Job& job = transport.job();
  raise_descriptor_limit(job.size());
  // Ranks of one host that were to share memory, and need a network, may be in different network namespaces.
  listen(job.node_count() == 1 && !transport.settings().transports.shm);
  transport.on_failure([this](Peer peer) { forget(peer); });
}

void Connector::listen(bool loopback_only) {
  loopback_only_ = loopback_only;
  const Settings& settings = transport_.settings();
  Socket& listener =
      listeners_.emplace_back(Socket::listen(loopback_only, settings.lowest_port, settings.highest_port));
  listener.watch(poller_, Interest::reading, [this, &listener] { accept_callers(listener); });

  std::vector<std::byte> record;
  const auto append = [&](ConstBytes part) {
    std::copy(part.begin(), part.end(), std::back_inserter(record));
  };
  append(bytes_of(
      RecordHead{protocol_version, listener.local_port(), callers_secret_, answer_secret_, stack_id_}));
  for (const Interface& own : interfaces_) {
    if (!loopback_only && !own.loopback)
      append(bytes_of(RecordAddress{own.address, own.carries_data, own.speed_mbit}));
  }
  transport_.job().publish(record_key, record);
}

Connector::~Connector() = default;

Connector::Record Connector::record_of(Peer peer) const {
  const auto published = transport_.job().lookup(peer, record_key);
  if (!published) fail(Errc::invalid, "it has opened no network; give every rank the same WEFT_TRANSPORTS");
  ConstBytes rest = *published;
  Record record{take<RecordHead>(rest)};
  if (record.version != protocol_version) {
    fail(Errc::protocol,
         "it speaks version %u of Weft's protocol and this rank version %u; install one Weft on all hosts",
         record.version, protocol_version);
  }
  while (!rest.empty()) record.addresses.push_back(take<RecordAddress>(rest));
  return record;
}

Handshake& Connector::handshake(Peer peer) {
  return handshakes_.try_emplace(peer, name_of(transport_.self()) < name_of(peer)).first->second;
}

std::vector<IpAddress> Connector::addresses_of(Peer peer, const Record& record, bool for_data) const {
  const Job& job = transport_.job();
  const int node = job.node_of(peer);
  std::vector<IpAddress> addresses{IpAddress::loopback()};
  const bool stacks_known = stack_id_ != 0 && record.stack_id != 0;
  if (stacks_known ? record.stack_id != stack_id_ : node != job.node_of(job.self())) {
    addresses.clear();
    for (const RecordAddress& theirs : record.addresses) {
      if (theirs.carries_data || !for_data) addresses.push_back(theirs.address);
    }
    addresses = order_for_dialling(addresses, interfaces_);
    if (const auto known = working_addresses_.find(node); known != working_addresses_.end())
      std::stable_partition(addresses.begin(), addresses.end(),
                            [&](auto& one) { return one == known->second; });
  }
  if (addresses.empty()) {
    const std::string& choice = transport_.settings().devices.origin.name;
    fail(Errc::invalid, "its host has no IP address of its own%s%s",
         choice.empty() ? "" : " that is allowed by ", choice.c_str());
  }
  return addresses;
}

// The kernel routes by subnet, so each address must lie on a subnet that another interface of ours is the
// first on.
std::vector<IpAddress> Connector::side_addresses(Peer peer, std::optional<IpAddress> own) const {
  const Record record = record_of(peer);
  const auto way_to = [&](const IpAddress& address) {
    return std::ranges::find_if(interfaces_, [&](const Interface& one) { return one.on_subnet(address); });
  };
  const std::vector<IpAddress> addresses = addresses_of(peer, record, true);
  const auto main = way_to(own.value_or(addresses.front()));
  if (main == interfaces_.end() || main->loopback) return {};
  std::vector<std::string> used{main->name};
  std::vector<IpAddress> sides;
  for (const IpAddress& address : addresses) {
    const auto way = way_to(address);
    const int their_speed = std::ranges::find(record.addresses, address, &RecordAddress::address)->speed_mbit;
    if (way == interfaces_.end() || !way->carries_data || !way->has_carrier ||
        way->speed_mbit != main->speed_mbit || their_speed < main->speed_mbit ||
        std::ranges::count(used, way->name) != 0)
      continue;
    used.push_back(way->name);
    sides.push_back(address);
  }
  return sides;
}

std::unique_ptr<Dial> Connector::dial(Peer peer, Purpose purpose, std::function<void(Connection)> accepted,
                                      std::vector<IpAddress> addresses) {
  const Record record = record_of(peer);
  const PeerName self = name_of(transport_.self());
  const std::uint16_t own_port = listeners_.back().local_port();
  const Dial::Plan plan{
      addresses.empty() ? addresses_of(peer, record, purpose == Purpose::data) : std::move(addresses),
      static_cast<std::uint16_t>(record.port),
      {self, name_of(peer), record.callers_secret, purpose, own_port},
      {name_of(peer), self, record.answer_secret, purpose, own_port},
      transport_.settings().peer_timeout_s};
  return std::make_unique<Dial>(poller_, plan,
                                Dial::Hooks{std::move(accepted), [this] { return drop_oldest_caller(); }});
}

void Connector::connect(Peer peer) {
  if (handshake(peer).wanted() != Handshake::Step::dial) return;
  auto started = dial(peer, Purpose::data, [this, peer](Connection connection) {
    if (handshake(peer).dial_accepted() != Handshake::Step::use_dial) return;
    working_addresses_[transport_.job().node_of(peer)] = connection.address();
    hand_over(peer, Purpose::data, std::move(connection));
  });
  dials_[peer].dial = std::move(started);
}

void Connector::tick(std::int64_t now_ns) {
  while (!callers_.empty() && now_ns - callers_.front().since_ns > caller_patience_ns) drop_oldest_caller();
  std::vector<Peer> hopeless;
  for (auto& [peer, dialling] : dials_) {
    if (!dialling.dial->advance(now_ns)) hopeless.push_back(peer);
  }
  for (const Peer peer : hopeless) {
    auto entry = dials_.extract(peer);
    if (!entry) continue;
    if (handshake(peer).dial_failed() == Handshake::Step::accept_held) {
      accept_offer(peer, std::move(entry.mapped().held_offer), entry.mapped().held_greeting);
    } else {
      transport_.fail(peer, entry.mapped().dial->describe_failure());
    }
  }
}

bool Connector::hurried() const {
  return std::any_of(dials_.begin(), dials_.end(), [](auto& entry) { return entry.second.dial->hurried(); });
}

void Connector::accept_callers(const Socket& listener) {
  const std::size_t max_callers = 32 + transport_.job().peers().size();
  // Bounded, so that a flood of strangers cannot keep the rank from its work.
  for (int turn = 0; turn < 16; ++turn) {
    Socket socket = listener.accept();
    if (!socket) {
      // accept() wants a descriptor before it looks for a caller, so only on the first turn is there surely
      // one.
      if (turn != 0 || (errno != EMFILE && errno != ENFILE) || drop_oldest_caller()) return;
      transport_.job().abort(
          1, "cannot accept a TCP connection: too many open files; raise the limit (ulimit -n)");
    }
    if (callers_.size() >= max_callers) drop_oldest_caller();
    const auto caller = callers_.insert(callers_.end(), {std::move(socket), monotonic_ns()});
    caller->socket.watch(poller_, Interest::reading, [this, caller] { hear(caller); });
    hear(caller);
  }
}

bool Connector::drop_oldest_caller() {
  if (callers_.empty()) return false;
  callers_.pop_front();
  return true;
}

void Connector::hear(std::list<Caller>::iterator caller) {
  const long outcome = caller->greeting.read_from(caller->socket);
  if (outcome == 0) return;
  const Greeting greeting = caller->greeting.record;
  Socket offer = std::move(caller->socket);
  callers_.erase(caller);

  const auto purpose = static_cast<std::size_t>(greeting.purpose);
  Job& job = transport_.job();
  const PeerName self = name_of(job.self());
  const bool proven =
      outcome > 0 &&
      greeting == Greeting{greeting.from, self, callers_secret_, greeting.purpose, greeting.callers_port} &&
      greeting.from != self && purpose < clients_.size() && clients_[purpose] &&
      (greeting.from.job() != self.job() || greeting.from.rank() < job.size());
  if (!proven) return;
  const Peer peer = job.peers().meet(greeting.from);
  if (transport_.failed(peer)) return;
  const Endpoint listener{offer.remote_address().value_or(IpAddress::loopback()), greeting.callers_port};
  Connection connection(std::move(offer), listener, transport_.settings().peer_timeout_s);
  const Handshake::Step step =
      greeting.purpose == Purpose::data ? handshake(peer).offered() : Handshake::Step::accept_offer;
  if (step == Handshake::Step::accept_offer) {
    accept_offer(peer, std::move(connection), greeting);
  } else if (step == Handshake::Step::hold_offer) {
    connection.socket.set_interest(Interest::none);
    dials_.at(peer).held_offer = std::move(connection);
    dials_.at(peer).held_greeting = greeting;
  }
}

void Connector::accept_offer(Peer peer, Connection offer, const Greeting& greeting) {
  // If this fails the connection is broken, which its client finds out.
  offer.socket.write(bytes_of(
      Greeting{greeting.to, greeting.from, answer_secret_, greeting.purpose, greeting.callers_port}));
  try {
    hand_over(peer, greeting.purpose, std::move(offer));
  } catch (const Error& error) {
    transport_.fail(peer, error.what());
  }
}

void Connector::hand_over(Peer peer, Purpose purpose, Connection connection) {
  if (purpose == Purpose::data) dials_.erase(peer);
  Job& job = transport_.job();
  transport_.log()(LogLevel::debug, "connected to %s at %s", job.peers().describe(peer).c_str(),
                   connection.address().text().c_str());
  if (purpose == Purpose::data && transport_.log().shows(LogLevel::info) && job.knows(peer)) {
    const auto own = std::ranges::find(interfaces_, connection.socket.local_address(), &Interface::address);
    job.inform_once(describe_route(job, peer, "tcp", own == interfaces_.end() ? "" : own->name));
  }
  clients_[static_cast<int>(purpose)](peer, std::move(connection));
}

void Connector::forget(Peer peer) {
  handshakes_.erase(peer);
  dials_.erase(peer);
}

}  // namespace weft::tcp
