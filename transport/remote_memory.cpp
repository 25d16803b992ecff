#include "transport/remote_memory.hpp"

#include "transport/plain_body.hpp"

namespace weft {

RemoteMemory::RemoteMemory(Transport& transport, Segments* segments)
    : transport_(transport), server_(transport), segments_(segments) {
  transport.on_message<&RemoteMemory::on_reply>(rma::reply_kind, *this);
  transport.on_bulk(rma::reply_kind, [this](Peer from, ConstBytes header, std::size_t size) {
    return on_long_answer(from, header, size);
  });
  transport.on_failure([this](Peer lost) { on_failure(lost); });
}

RegionKey RemoteMemory::expose(Bytes range, RegionId name, rma::RegionOwner* owner) {
  RegionKey key = segments_ ? segments_->describe(range) : RegionKey{.size = range.size()};
  key.id = name != 0 ? name : 2 * regions_made_++ + 1;
  server_.add(key.id, range, owner);
  return key;
}

void RemoteMemory::withdraw(RegionId region) {
  server_.remove(region);
  if (on_withdrawn_) on_withdrawn_(region);
}

void RemoteMemory::set_card_hooks(std::function<void(RegionId)> withdrawn,
                                  std::function<bool(ConstBytes)> pinned) {
  on_withdrawn_ = std::move(withdrawn);
  if (segments_) segments_->pinned = std::move(pinned);
}

rma::ChannelId RemoteMemory::enrol(rma::Channel& channel) {
  while (!channels_.try_emplace(++channels_made_, &channel).second) continue;
  return channels_made_;
}

void RemoteMemory::forget(rma::ChannelId id) {
  channels_.erase(id);
  latest_ = nullptr;
}

rma::Channel* RemoteMemory::find(rma::ChannelId id) {
  if (latest_ && latest_->id_ == id) [[likely]]
    return latest_;
  const auto found = channels_.find(id);
  return found == channels_.end() ? nullptr : latest_ = found->second;
}

rma::Channel* RemoteMemory::addressee(Peer from, const rma::Reply& reply) {
  rma::Channel* channel = find(reply.channel);
  if (channel && channel->peer() != from) fail(Errc::protocol, "it answered a request to another rank");
  return channel;
}

void RemoteMemory::finish(rma::ChannelId id, rma::Ticket ticket) {
  if (rma::Channel* channel = find(id)) channel->finish(ticket);
}

void RemoteMemory::finish_direct(Peer peer) {
  auto& queue = direct_[peer];
  finish(queue.front().first, queue.front().second);
  queue.pop_front();
}

void RemoteMemory::on_reply(Peer from, ConstBytes message) {
  const auto reply = take<rma::Reply>(message);
  if (rma::Channel* channel = addressee(from, reply)) channel->on_reply(reply, message);
}

Sink* RemoteMemory::on_long_answer(Peer from, ConstBytes header, std::size_t size) {
  const auto reply = take<rma::Reply>(header);
  rma::Channel* channel = addressee(from, reply);
  if (!channel) return nullptr;
  if (size <= rma::max_piece_bytes) fail(Errc::protocol, "it answered a short request with a bulk transfer");
  const rma::Ticket ticket = channel->take_answer(size);
  return make_sink(channel->entry(ticket).landing.data,
                   [this, id = reply.channel, ticket](Errc) { finish(id, ticket); });
}

void RemoteMemory::on_failure(Peer lost) {
  direct_.erase(lost);
  for (const auto& [id, channel] : channels_) {
    if (channel->peer() == lost) channel->abandon();
  }
}

}  // namespace weft
