// The memberships of one process, and the messages between them. Everything here needs the engine held.
#pragma once

#include <unordered_map>
#include <vector>

#include "coll/recovery/membership.hpp"
#include "transport/transport.hpp"

namespace weft::coll {

class Recovery {
 public:
  explicit Recovery(Transport& transport);
  Recovery(const Recovery&) = delete;

  Transport& transport() const { return transport_; }
  // Whether any peer has failed or any communicator has been revoked.
  bool troubled() const { return troubled_; }

  // Neither communicates unless there has been a revocation or an agreement. The result lasts until leave(),
  // and may be revoked already.
  Membership& join(ContextId context, const Ref<const Group>& first, const Ref<const Group>& second = {});
  void leave(Membership& membership);
  // Those that have been joined, or that still serve other members.
  std::size_t membership_count() const { return memberships_.size(); }

 private:
  friend class Membership;

  struct Header {
    ContextId context;
    std::uint64_t number;  // of the agreement
    Subject subject;
    std::uint8_t more = 0;  // the body goes on in the next message
    std::array<std::uint8_t, 6> unused{};
  };
  struct Letter {
    Peer from;
    Header header;
    std::vector<std::byte> body;
  };

  void send(Peer to, Header header, ConstBytes body);
  void on_message(Peer from, ConstBytes message);
  void deliver(Membership& membership, const Letter& letter);
  void on_failure();
  static bool is_over(const Membership& membership) {
    return membership.left_ && membership.started_.empty();
  }

  Transport& transport_;
  bool troubled_ = false;
  std::unordered_map<ContextId, Membership> memberships_;
  std::multimap<ContextId, Letter> early_;  // for communicators that are not made yet
  std::unordered_map<Peer, std::vector<std::byte>> partial_bodies_;
};

}  // namespace weft::coll
