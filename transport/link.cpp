#include "transport/link.hpp"

#include <algorithm>

#include "transport/wire.hpp"

namespace weft {

Push Link::push(OutgoingBulk& bulk) {
  const transport_wire::Piece piece{bulk.moved_bytes, bulk.number};
  const std::size_t bytes = std::min<std::size_t>(bulk.bytes_left(), fragment_bytes - sizeof piece);
  std::byte* room = reserve(sizeof piece + bytes);
  if (!room) return Push::refused;
  std::memcpy(room, &piece, sizeof piece);
  bulk.source->gather(bulk.moved_bytes, {room + sizeof piece, bytes});
  bulk.moved_bytes += bytes;
  commit(transport_wire::piece, sizeof piece + bytes,
         bulk.bytes_left() == 0 ? Urgency::now : Urgency::with_next);
  return Push::piece;
}

}  // namespace weft
