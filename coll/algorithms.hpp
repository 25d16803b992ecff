// The algorithms. Each is straight-line code that serves the blocking, non-blocking and persistent forms
// alike. In their costs n is the number of members and S the size of the data.
//
// A *block* is what one rank gives or gets. A *segment* is the part of long data that goes through a pipeline
// at a time, and a *slice* the part that one member reduces.
#pragma once

#include "coll/coroutine.hpp"
#include "coll/reduction_tree.hpp"
#include "coll/schedule.hpp"

namespace weft::coll {

// Makes a broadcast of more than `limit` bytes carry only their number.
struct Cutoff {
  bool cuts(std::size_t root_bytes) { return (bytes = root_bytes) > limit; }
  bool reached() const { return bytes > limit; }

  std::size_t limit;
  std::size_t bytes = 0;
};

// Does the schedule's call. It may throw at once.
Coroutine perform(Schedule& schedule);
Coroutine perform_in_two_groups(Schedule& schedule);
// Throws Errc::mismatch on every member unless they all make the same call.
Coroutine compare_calls(Schedule& schedule);

Coroutine barrier(Schedule& schedule, const Members& members);
Coroutine broadcast(Schedule& schedule, const Members& members, Buffer data, Rank root,
                    Cutoff* cutoff = nullptr);
Coroutine broadcast_by_messages(Schedule& schedule, const Members& members, const Buffer& data, Rank root);

// In these, listed blocks may differ in size. Only the root has the blocks of a gather or a scatter, so the
// others need `irregular` to tell.
Coroutine gather(Schedule& schedule, const Members& members, const Buffer& mine, const Blocks& all, Rank root,
                 bool irregular);
Coroutine scatter(Schedule& schedule, const Members& members, const Blocks& all, const Buffer& mine,
                  Rank root, bool irregular);
Coroutine allgather(Schedule& schedule, const Members& members, Buffer mine, const Blocks& all);
Coroutine alltoall(Schedule& schedule, const Members& members, const Blocks& send, const Blocks& receive,
                   bool in_place);
// `peers` are the members themselves, or a remote group.
Coroutine pairwise_exchange(Schedule& schedule, Members members, const Group& peers, Blocks send,
                            Blocks receive);
Coroutine exchange_with_neighbours(Schedule& schedule);

// `root` may be `everyone`. Other members' `out` is not used.
Coroutine reduce(Schedule& schedule, const Members& members, const Operands& data, Rank root);
Coroutine reduce_scatter(Schedule& schedule, const Members& members, const Blocks& in, std::byte* out);
Coroutine scan(Schedule& schedule, const Members& members, const Operands& data, bool exclusive);

// The same for long data, among a whole team of several nodes.
Coroutine reduce_at_owners(Schedule& schedule, Operands data, Rank root);
Coroutine reduce_scatter_at_owners(Schedule& schedule, Blocks in, std::byte* out, bool by_ranks);
Coroutine scan_at_owners(Schedule& schedule, Operands data, bool exclusive);

// Whether a reduction among a whole team combines the operands of each node first.
bool combines_by_node(Schedule& schedule);
// Waits for what has been posted. It needs no coroutine if the call blocks, or if nothing is pending.
Coroutine conclude(Schedule& schedule);
// Into how many segments a pipeline cuts that much data.
std::size_t segment_count(std::size_t bytes);
// MPI forbids passing one buffer for both sides, but programs do it, and other libraries let it work.
bool lies_on_anothers_block(const Buffer& mine, const Members& members, const Blocks& all);
// The total size of `count` blocks, and their packed bytes one after the other.
std::size_t total_bytes(const Blocks& blocks, int count);
std::byte* concatenate(Schedule& schedule, const Blocks& blocks, int count);
// Where some blocks start if they lie back to back in that order, with no layout; else null.
std::byte* packed_in_place(const Blocks& blocks, std::span<const Rank> order);
// Room for a list of blocks, which lasts as scratch memory does.
std::span<Buffer> block_list(Schedule& schedule, int count);

}  // namespace weft::coll
