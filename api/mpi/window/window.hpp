#pragma once

#include <optional>

#include "api/mpi/comm/attributes.hpp"
#include "api/mpi/comm/info.hpp"
#include "api/mpi/entry.hpp"
#include "osc/window.hpp"

namespace weft::mpi {

struct Window : ErrorScope {
  void rename(std::string text);
  // Takes over those of the hints that windows know.
  void adopt_hints(const Info& given);

  std::optional<osc::Window> core;  // gone once it is freed, though requests may still refer to this
  int number = 0;                   // errors call it this until it has a name
  Attributes attributes{KeyvalKind::window};
  Info hints;

  // The predefined attributes, which the program gets pointers to.
  MPI_Aint size_bytes = 0;
  int unit_bytes = 1;
  int flavour = 0;
  int model = MPI_WIN_UNIFIED;
};

inline constinit HandleTable<Window, MPI_Win> windows{{MPI_ERR_WIN, "win", "window", "MPI_WIN_NULL"}};

// Follows a call that may have deferred a lock.
void watch_deferred_locks();

// guarded() for a body that needs only the osc::Window.
template <class Body>
[[gnu::always_inline]] inline int on_window(MPI_Win win, Body&& body, CallName call = {}) {
  return guarded(
      windows, win, [&](Window & window) __attribute__((always_inline)) { body(*window.core); }, call);
}

}  // namespace weft::mpi
