#include "runtime/job/process_job.hpp"

namespace weft {

Words& ProcessJob::hosts() const {
  if (hosts_.empty()) hosts_ = read_hosts();
  return hosts_;
}

// A guest may call before it has been introduced; it is then on no node.
int ProcessJob::node_of(Peer peer) const {
  if (!peers_.is_guest(peer)) return node_of_rank(index_of(peer));
  const int* node = guest_nodes_.find(peer);
  return node ? *node - 1 : -1;
}

std::string ProcessJob::host_of(Peer peer) const {
  const int node = node_of(peer);
  return node < 0 ? "an unknown host" : hosts()[node];
}

void ProcessJob::publish(const char* key, ConstBytes value) {
  own_record_ += wire::encode(std::string_view(key), wire::text_in(value));
}

bool ProcessJob::knows(Peer peer) const {
  return peers_.is_guest(peer) ? node_of(peer) >= 0 : peer == self_ || has_record(index_of(peer));
}

void ProcessJob::resolve(Peer peer, const std::function<void()>& known) {
  if (knows(peer)) return known();
  auto& waiting = resolving_[peer];
  waiting.push_back(known);
  if (waiting.size() == 1 && !peers_.is_guest(peer)) request_record(index_of(peer));
}

void ProcessJob::on_resolved(Peer peer) {
  if (const auto waiting = resolving_.extract(peer)) {
    for (const auto& known : waiting.mapped()) known();
  }
}

std::string ProcessJob::record_of(Peer peer) const {
  if (!peers_.is_guest(peer)) return peer == self_ ? own_record_ : fetch_record(index_of(peer));
  const auto found = guest_records_.find(peer);
  return found == guest_records_.end() ? "" : found->second;
}

// A key that was published again has its last value.
std::optional<std::vector<std::byte>> ProcessJob::lookup(Peer peer, const char* key) const {
  const std::string record = record_of(peer);
  std::optional<std::vector<std::byte>> found;
  for (ConstBytes rest = wire::bytes_in(record); !rest.empty();) {
    const auto entry_key = wire::read<std::string_view>(rest);
    const ConstBytes value = wire::bytes_in(wire::read<std::string_view>(rest));
    if (entry_key == key) found.emplace(value.begin(), value.end());
  }
  return found;
}

Introduction ProcessJob::introduction_of(Peer peer) const {
  return {peers_.name_of(peer), host_of(peer), record_of(peer)};
}

Peer ProcessJob::introduce(const Introduction& introduction) {
  const Peer peer = peers_.meet(introduction.name);
  if (!peers_.is_guest(peer)) return peer;
  const auto node = std::ranges::find(hosts(), introduction.host) - hosts().begin();
  if (node == std::ssize(hosts_)) hosts_.push_back(introduction.host);
  guest_nodes_[peer] = static_cast<int>(node) + 1;
  if (!introduction.record.empty()) guest_records_[peer] = introduction.record;
  on_resolved(peer);
  return peer;
}

void ProcessJob::drop_record(Peer guest) { guest_records_.erase(guest); }

void ProcessJob::log_once(LogLevel level, const std::string& text) {
  if (std::ranges::find(logged_, text) != logged_.end()) return;
  logged_.push_back(text);
  Log(level, "")(level, "%s", text.c_str());
}

}  // namespace weft
