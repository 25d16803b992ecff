#include "launcher/line_merger.hpp"

#include <algorithm>
#include <vector>

namespace weft::launcher {
namespace {

// A control character that terminals have no use for, or a byte that UTF-8 has none for.
bool is_binary(unsigned char byte) { return byte < '\a' || (byte > 0x0f && byte < 0x1b) || byte >= 0xfe; }

}  // namespace

std::string with_prefix(const std::string& prefix, std::string_view lines, bool in_mid_line) {
  std::string tagged;
  for (std::size_t start = 0; start < lines.size();) {
    const std::size_t end = std::min(lines.find('\n', start), lines.size() - 1) + 1;
    tagged.append(start == 0 && in_mid_line ? "" : prefix).append(lines.substr(start, end - start));
    start = end;
  }
  return tagged;
}

void LineMerger::add(int source, std::string_view data, std::int64_t now_ns) {
  Source& state = sources_[source];
  if (state.held.empty()) state.since_ns = now_ns;
  state.held += data;
  state.ended = data.empty();
  state.binary = state.binary || std::ranges::any_of(data, is_binary);
  if (!state.held.empty()) holding_.insert(source);
  pump(now_ns);
}

void LineMerger::tick(std::int64_t now_ns, bool reader_behind) {
  if (reader_behind) deadline_ns_ = now_ns + patience_ns;
  pump(now_ns);
}

void LineMerger::end_all() {
  for (auto& [source, state] : sources_) state.ended = true;
  pump(0);
}

bool LineMerger::forget(int first, int end) {
  const auto is_wanted = [&](int source) { return source >= first && source < end; };
  if (std::ranges::any_of(holding_, is_wanted) || (owner_ && is_wanted(*owner_))) return false;
  sources_.erase(sources_.lower_bound(first), sources_.lower_bound(end));
  return true;
}

void LineMerger::pump(std::int64_t now_ns) {
  while (!owner_ || continue_line(now_ns)) {
    std::optional<int> oldest;
    for (const int source : std::vector(holding_.begin(), holding_.end())) {
      const Source& state = sources_[source];
      emit(source, state.held.rfind('\n') + 1, now_ns);
      const bool ripe =
          state.ended || state.held.size() >= long_line_bytes_ || now_ns - state.since_ns >= prompt_delay_ns;
      if (ripe && !state.held.empty() && (!oldest || state.since_ns < sources_[*oldest].since_ns))
        oldest = source;
    }
    if (!oldest) return;
    emit(*oldest, sources_[*oldest].held.size(), now_ns);
    deadline_ns_ = now_ns + patience_ns;
  }
}

// Returns whether the line has ended.
bool LineMerger::continue_line(std::int64_t now_ns) {
  constexpr std::size_t bulk_bytes = 1024;
  const int source = *owner_;
  const Source& state = sources_[source];
  const std::size_t bytes = std::min(state.held.find('\n'), state.held.size() - 1) + 1;
  if (bytes >= bulk_bytes) deadline_ns_ = now_ns + patience_ns;
  emit(source, bytes, now_ns);
  if (owner_ && !holding_.empty() && (state.ended || now_ns >= deadline_ns_)) {
    if (!state.binary) listener_.emit(source, "\n", 0);
    owner_.reset();
  }
  return !owner_;
}

void LineMerger::emit(int source, std::size_t bytes, std::int64_t now_ns) {
  Source& state = sources_[source];
  const std::string_view data = std::string_view(state.held).substr(0, bytes);
  if (data.empty()) return;
  const std::string prefix = listener_.prefix(source);
  listener_.emit(source, prefix.empty() ? data : with_prefix(prefix, data, owner_.has_value()), data.size());
  owner_ = data.ends_with('\n') ? std::nullopt : std::optional(source);
  state.held.erase(0, data.size());
  state.since_ns = now_ns;
  if (state.held.empty()) holding_.erase(source);
}

}  // namespace weft::launcher
