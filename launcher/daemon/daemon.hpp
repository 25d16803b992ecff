// Each host has two processes. The relay is the node of the tree; the daemon, its child, is the parent of the
// ranks. Both adopt orphans, so whichever of them is killed, the other leaves nothing of the job behind.
#pragma once

#include <string>

namespace weft::launcher {

// Runs both, and serves the parent in the tree over standard input and output, under this address. The end of
// the input is the order to clean up and exit.
[[noreturn]] void run_daemon(const std::string& address);
// The same, as the only one on its streams.
[[noreturn]] void run_sole_daemon();

// For mpirun's own host, where the relay has nothing to pass on. It only waits, and output takes one step
// less.
[[noreturn]] void run_local_daemon();

// The daemon alone.
[[noreturn]] void serve_ranks();

}  // namespace weft::launcher
