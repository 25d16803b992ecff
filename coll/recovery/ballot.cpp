#include "coll/recovery/ballot.hpp"

#include <algorithm>
#include <iterator>

#include "runtime/error.hpp"
#include "transport/message.hpp"

namespace weft::coll {

void Ballot::merge(const Ballot& other) {
  flags = {flags[0] & other.flags[0], flags[1] & other.flags[1]};
  context = std::min(context, other.context);
  std::ranges::set_union(std::exchange(failed, {}), other.failed, std::back_inserter(failed));
  std::erase_if(acknowledged,
                [&](Rank member) { return !std::ranges::binary_search(other.acknowledged, member); });
}

std::vector<std::byte> Ballot::encode() const {
  std::vector<std::byte> bytes;
  const auto put = [&](ConstBytes field) { bytes.insert(bytes.end(), field.begin(), field.end()); };
  put(bytes_of(flags));
  put(bytes_of(context));
  for (const std::vector<Rank>* members : {&failed, &acknowledged}) {
    put(bytes_of(static_cast<std::uint32_t>(members->size())));
    put(std::as_bytes(std::span(*members)));
  }
  return bytes;
}

Ballot Ballot::decode(ConstBytes bytes, int member_count) {
  Ballot ballot;
  ballot.flags = take<decltype(flags)>(bytes);
  ballot.context = take<ContextId>(bytes);
  for (std::vector<Rank>* members : {&ballot.failed, &ballot.acknowledged}) {
    for (auto left = take<std::uint32_t>(bytes); left != 0; --left) {
      const auto member = take<Rank>(bytes);
      if (member <= (members->empty() ? -1 : members->back()) || member >= member_count)
        fail(Errc::protocol, "it sent a malformed ballot");
      members->push_back(member);
    }
  }
  return ballot;
}

}  // namespace weft::coll
