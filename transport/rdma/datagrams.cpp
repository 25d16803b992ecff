// A link's datagrams: finding a path that works, and what silence means.
//
// A rank that is stopped answers nothing, so silence is no death. The link then *inquires* over TCP. A
// refusal or a lost host is a death; a connection that the kernel takes and the rank does not answer is a
// reason to wait; and only a rank that keeps answering there, but not here, shows that the fabric has failed.
#include "runtime/job/job_log.hpp"
#include "runtime/text.hpp"
#include "transport/rdma/rdma_link.hpp"

namespace weft::rdma {
namespace {

constexpr unsigned probes_per_turn = 4;
constexpr std::int64_t first_probe_gap_ns = 2'000'000;
constexpr std::int64_t longest_probe_gap_ns = 30'000'000;
constexpr std::int64_t inquiry_period_ns = 250'000'000;
constexpr double probing_patience_s = 1;

}  // namespace

void RdmaLink::attach(std::uint64_t secret, bool peer_connects) {
  secret_ = secret;
  if (!peer_connects || commons_.max_connections == 0) barred_rails_ = 0xff;
  reaches_memory = barred_rails_ == 0;
  copied_put_bytes = max_message_bytes;
  stage_ = Stage::probing;
  activity().probing_since_ns = commons_.now_ns = monotonic_ns();
  enlist_as_timed();
  answer_probe();
  probe();
}

// Returns false if there is no such pairing, or no route on it.
bool RdmaLink::use_path(std::uint8_t pairing) {
  const std::vector<Path> paths = commons_.paths_to(peer_);
  if (pairing >= paths.size()) return false;
  const Path& path = paths[pairing];
  datagrams_ = path.datagrams;
  try {
    their_port_ = datagrams_->address_handle(commons_.transport.settings(), path.here, path.there);
  } catch (const Error& error) {
    activity().route_problem = error.what();
    return false;
  }
  their_pair_number_ = path.their_datagram_pair;
  mtu_ = std::min(path.here.mtu, path.there.mtu);
  pairing_ = pairing;
  return true;
}

bool RdmaLink::emit(const StreamHead& head, ConstBytes data) {
  const Job& job = commons_.transport.job();
  return datagrams_->send(their_port_, their_pair_number_,
                          {secret_, job.peers().name_of(job.self()), head, pairing_}, data);
}

bool RdmaLink::transmit(bool hurried) {
  if (!commons_.polling) commons_.now_ns = monotonic_ns();
  const bool all_sent = stream_.transmit(
      commons_.now_ns, hurried, [this](const StreamHead& head, ConstBytes data) { return emit(head, data); });
  datagrams_->post();
  return all_sent;
}

// Fabrics that are apart may look like one, so the pairings take turns until one is answered.
void RdmaLink::probe() {
  Activity& active = activity();
  if (commons_.now_ns < active.next_probe_ns) return;
  const unsigned turn = active.probes_sent++;
  active.next_probe_ns =
      commons_.now_ns + std::min(first_probe_gap_ns << std::min(turn, 4U), longest_probe_gap_ns);
  const std::size_t count = commons_.paths_to(peer_).size();
  const auto pairing = static_cast<std::uint8_t>(turn / probes_per_turn % count);
  // Looking for a route that is not there blocks for seconds, so it is done once.
  if ((active.routeless_pairings >> pairing & 1) != 0) return;
  if (!use_path(pairing)) {
    active.routeless_pairings |= 1U << pairing;
    return;
  }
  emit({.kind = DatagramKind::probe}, {});
  datagrams_->post();
}

// If the answer is lost, the peer probes again.
void RdmaLink::answer_probe() {
  const std::optional<std::uint8_t> asked = std::exchange(activity().probe_to_answer, {});
  if (!asked) return;
  const std::uint8_t own = pairing_;
  if (use_path(*asked)) {
    emit({.kind = DatagramKind::probe_answer}, {});
    datagrams_->post();
  }
  if (stage_ == Stage::proven) use_path(own);
}

void RdmaLink::on_datagram(const DatagramHead& head, ConstBytes data) {
  if (stage_ == Stage::abandoned || head.stream.kind > DatagramKind::last_part) return;
  Activity& active = activity();
  enlist_as_writer();
  enlist_as_timed();
  if (head.stream.kind == DatagramKind::probe) {
    active.probe_to_answer = std::min(head.pairing, active.probe_to_answer.value_or(UINT8_MAX));
    return;
  }
  // Anything else shows that the pairing works both ways. A peer may find that out after this end gave up.
  if ((stage_ == Stage::probing || stage_ == Stage::given_up) && use_path(head.pairing)) {
    stage_ = Stage::proven;
    Job& job = commons_.transport.job();
    if (commons_.transport.log().shows(LogLevel::info))
      job.inform_once(describe_route(job, peer_, "rdma", datagrams_->port().name()));
  }
  if (stage_ != Stage::proven || head.stream.kind == DatagramKind::probe_answer) return;
  stream_.receive(commons_.now_ns, head.stream, data, slot_bytes,
                  [this](ConstBytes packet) { on_packet(packet); });
}

void RdmaLink::tick(bool hurried) {
  if (!activity_ || stage_ == Stage::abandoned) return;
  if (stage_ == Stage::probing) probe();
  flush(hurried);
  const std::int64_t silent_since_ns =
      stage_ == Stage::probing ? activity_->probing_since_ns : stream_.unanswered_since_ns();
  if (std::exchange(activity_->silent_since_ns, silent_since_ns) != silent_since_ns) {
    activity_->inquiry.reset();
    activity_->inquiries_answered = 0;
  }
  if (silent_since_ns != 0) inquire();
}

void RdmaLink::inquire() {
  Activity& active = *activity_;
  if (active.inquiry) {
    if (!active.inquiry->advance(commons_.now_ns))
      fail(Errc::peer_failed, "it is silent on RDMA, and this rank %s",
           active.inquiry->describe_failure().c_str());
    return;
  }
  if (commons_.now_ns - std::max(active.silent_since_ns, active.inquired_ns) < inquiry_period_ns) return;
  // Answers are counted, not timed, so that time for which either rank was stopped does not count.
  const bool may_fall_back = stage_ == Stage::probing && commons_.fallback;
  const double patience_s = may_fall_back ? probing_patience_s : commons_.transport.settings().rdma_retry_s;
  if (active.inquiries_answered * (inquiry_period_ns / 1e9) >= patience_s) return give_up();
  active.inquiry = commons_.connector.dial(peer_, tcp::Purpose::inquiry, [&active](tcp::Connection) {
    ++active.inquiries_answered;
    active.inquired_ns = monotonic_ns();
    active.inquiry.reset();
  });
}

void RdmaLink::give_up() {
  Transport& transport = commons_.transport;
  if (stage_ == Stage::proven)
    fail(Errc::peer_failed, "%s", describe_silence(*datagrams_, transport.settings()).c_str());
  const std::string& route_problem = activity_->route_problem;
  const std::string problem = commons_.paths_to(peer_).front().datagrams->port().name() + ": " +
                              (route_problem.empty() ? "a first packet did not get through" : route_problem);
  if (!commons_.fallback) fail(Errc::system, "cannot set up RDMA with it on %s", problem.c_str());
  stage_ = Stage::given_up;
  transport.job().warn_once("some ranks use TCP, since RDMA could not be set up on " + problem);
  try {
    transport.reroute(peer_, *commons_.fallback->link_to(peer_));
  } catch (const Error& error) {
    fail(Errc::system, "cannot set up RDMA with it on %s; and %s", problem.c_str(), error.what());
  }
}

std::string describe_port_state(const QueuePair& pair) {
  ibv_port_attr attributes{};
  const bool is_down =
      pair.card().verbs().query_port(pair.card().context(), pair.port().number, &attributes) == 0 &&
      attributes.state != IBV_PORT_ACTIVE;
  return is_down ? "; the port is down" : "";
}

std::string describe_silence(const QueuePair& pair, const Settings& settings) {
  return format("it has not answered on RDMA port %s for about %g s (WEFT_RDMA_RETRY_TIME)%s",
                pair.port().name().c_str(), settings.rdma_retry_s, describe_port_state(pair).c_str());
}

}  // namespace weft::rdma
