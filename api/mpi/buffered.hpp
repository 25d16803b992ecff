// Sends in buffered mode.
#pragma once

#include "api/mpi/message.hpp"

namespace weft::mpi {

void send_buffered(Comm& comm, const Address& to, const Buffer& data);
// Waits until the messages that are now in a buffer, which may be null, have left.
void flush_buffer(const std::shared_ptr<SendBuffer>& attached);
void flush_process_buffer();
// Waits until every buffered message has left.
void finish_buffered_sends();

}  // namespace weft::mpi
