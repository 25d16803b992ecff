#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "runtime/peer.hpp"

namespace weft {

// What can go wrong below the APIs, each of which maps these to its own error classes.
enum class Errc : std::uint8_t {
  ok,
  invalid,      // a bad argument, flag, setting or file
  truncated,    // a message longer than its receive buffer
  peer_failed,  // the transport has the cause
  revoked,      // its context has been revoked
  cancelled,
  out_of_range,
  wrong_epoch,
  no_memory,
  system,    // a call to the kernel or to a library failed
  protocol,  // a peer sent something that makes no sense
  mismatch,  // ranks disagree about a collective call
};

// The message is whole: it names the cause and, where there is one, the remedy.
class Error : public std::runtime_error {
 public:
  Error(Errc code, const std::string& message, Peer peer = Peer::none)
      : std::runtime_error(message), code_(code), peer_(peer) {}

  Errc code() const { return code_; }
  Peer peer() const { return peer_; }  // the one that was lost, for peer_failed

 private:
  Errc code_;
  Peer peer_;
};

[[noreturn, gnu::cold, gnu::format(printf, 2, 3)]] void fail(Errc code, const char* pattern, ...);

// Throws "cannot <action>: <errno's text>", and names the limit to raise where errno points at one.
[[noreturn, gnu::cold, gnu::format(printf, 1, 2)]] void fail_system(const char* action_pattern, ...);

}  // namespace weft
