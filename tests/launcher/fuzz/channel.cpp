// Whatever arrives from a daemon or from the launcher is understood or refused.
#include "launcher/frames.hpp"
#include "launcher/hang_report.hpp"
#include "launcher/line_merger.hpp"
#include "launcher/messages.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace weft::launcher;
  const std::string_view input(data, size);
  std::vector<weft::line::RankState> states;
  std::int64_t now_ns = 0;
  LineMerger merger(16, {[](int source) { return std::to_string(source); }, [](auto... /*emitted*/) {}});
  const auto take = [&](const std::string& /*address*/, const std::string& message) {
    try {
      decode_route(message);
      const Report report = decode_report(message);
      if (const auto* state = std::get_if<State>(&report)) states.push_back(state->state);
      if (const auto* output = std::get_if<Output>(&report))
        merger.add(output->rank, output->data, now_ns += 900'000'000);
    } catch (const weft::Error&) {
    }
    try {
      const std::string order = encode(decode_order(message));
      if (encode(decode_order(order)) != order) __builtin_trap();
    } catch (const weft::Error&) {
    }
  };
  try {
    for (const std::string& message : weft::split(input, "|")) take("", message);
    Deframer deframer({take, [](std::string_view /*noise*/) {}});
    if (size > 1) deframer.feed(input.substr(0, size / 2));
    deframer.feed(input.substr(size / 2));
  } catch (const weft::Error&) {
  }
  hang_report(states);
  merger.end_all();
  if (merger.holds_any()) __builtin_trap();

  std::string carried = "nothing";
  Deframer({[&](const auto& /*address*/, const auto& message) { carried = message; }, {}})
      .feed(frame("host", input));
  if (carried != input) __builtin_trap();
  return 0;
}
