// Making and freeing windows, and the memory that they are made of.
#include <bit>
#include <charconv>

#include "api/fork_copy.hpp"
#include "api/mpi/comm/comm.hpp"
#include "api/mpi/window/window.hpp"

namespace weft::mpi {
namespace {

void follow_segment(const Segment& segment, bool made) {
  if (!made) return stop_copying_at_fork(segment.data());
  if (segment.descriptor() >= 0 &&
      !copy_at_fork({segment.data(), segment.size()}, segment.descriptor(), segment.file_offset()))
    weft::fail(Errc::no_memory, "cannot keep shareable memory from a forked child");
}

struct OneSided {
  OneSided() { service.heap().on_segment = follow_segment; }

  osc::Service service{process().transport, process().memory, &process().segments};
  osc::Allocations allocations{service.heap()};
  std::vector<Ref<Window>> abandoned;
  int windows_made = 0;
};

// Made on first use, and never destroyed: the transport keeps calling it.
OneSided& one_sided() {
  static auto* const state = new OneSided;
  return *state;
}

void finish_all_windows() {
  std::vector<Ref<Window>> unfreed;
  windows.for_each([&](Window& window) { unfreed.emplace_back(&window); });
  for (const Ref<Window>& window : unfreed) window->core->finish();
}

std::uint64_t alignment_in(const Info& hints) {
  const std::string* text = hints.find("mpi_minimum_memory_alignment");
  if (!text) return 1;
  std::uint64_t alignment = 0;
  const char* end = text->data() + text->size();
  if (std::from_chars(text->data(), end, alignment).ptr != end || !std::has_single_bit(alignment) ||
      alignment > GiB) {
    fail(MPI_ERR_INFO_VALUE, "mpi_minimum_memory_alignment is \"%s\", but must be a power of two up to 2^30",
         text->c_str());
  }
  return alignment;
}

void require_one_host(const Group& group) {
  const Job& job = *process().job;
  for (Rank rank = 1; rank < group.size(); ++rank) {
    if (job.node_of(group.peer(rank)) == job.node_of(group.peer(0))) continue;
    fail(MPI_ERR_RMA_SHARED,
         "ranks 0 and %d of comm are on different hosts: split it with MPI_COMM_TYPE_SHARED first", rank);
  }
}

int flavour_attribute(osc::Flavour flavour) {
  if (flavour == osc::Flavour::created) return MPI_WIN_FLAVOR_CREATE;
  if (flavour == osc::Flavour::allocated) return MPI_WIN_FLAVOR_ALLOCATE;
  return flavour == osc::Flavour::shared ? MPI_WIN_FLAVOR_SHARED : MPI_WIN_FLAVOR_DYNAMIC;
}

void check_memory(const void* base, MPI_Aint size) {
  check_range(MPI_ERR_SIZE, "size", size, 0);
  if (size > 0 && !base) fail_null("base", MPI_ERR_BASE);
}

// `memory` is the program's base for a created window, and where to store the base of an allocated one.
int make_window(osc::Flavour flavour, void* memory, MPI_Aint size, MPI_Aint disp_unit, MPI_Info info,
                MPI_Comm comm, MPI_Win* win, CallName call = {}) {
  const auto body = [&](Comm& parent) {
    const bool allocates = flavour == osc::Flavour::allocated || flavour == osc::Flavour::shared;
    parent.require_intra();
    if (allocates) check_pointer("baseptr", memory);
    check_memory(memory, size);
    check_range(MPI_ERR_DISP, "disp_unit", disp_unit, 1);
    check_pointer("win", win);
    const Info& hints = hints_of(info);
    if (flavour == osc::Flavour::shared) require_one_host(*parent.group);
    const osc::Layout layout{.flavour = flavour,
                             .base = allocates ? nullptr : static_cast<std::byte*>(memory),
                             .size = static_cast<std::uint64_t>(size),
                             .unit_bytes = static_cast<std::uint64_t>(disp_unit),
                             .alignment = allocates ? alignment_in(hints) : 1,
                             .may_leave_gaps = hints.is_true("alloc_shared_noncontig")};

    const Ref<Window> window = make_ref<Window>();
    window->adopt_hints(hints);
    window->core.emplace(one_sided().service, parent.team(), parent.group, layout);
    window->number = ++one_sided().windows_made;
    window->rename("");
    window->size_bytes = size;
    window->unit_bytes = count_or_undefined<int>(disp_unit);
    window->flavour = flavour_attribute(flavour);
    finish_windows = finish_all_windows;
    if (allocates) *static_cast<void**>(memory) = window->core->base();
    *win = windows.add(window);
  };
  return guarded(comms, comm, body, call);
}

osc::Exposure& attachments_of(osc::Window& window) {
  if (window.flavour() != osc::Flavour::dynamic)
    fail(MPI_ERR_RMA_FLAVOR, "%s was not made by MPI_Win_create_dynamic", window.name());
  return window.exposure();
}

// For MPI_PROC_NULL, the first part that is not empty, even if it cannot be reached.
osc::View view_of(osc::Window& window, int rank) {
  if (window.flavour() == osc::Flavour::dynamic)
    fail(MPI_ERR_RMA_FLAVOR, "%s is dynamic, and has no memory to query", window.name());
  if (check_target("rank", rank, window.size())) return window.view(rank);
  for (Rank candidate = 0; candidate < window.size(); ++candidate) {
    if (window.size_of(candidate) != 0) return window.view(candidate);
  }
  return window.view(window.rank());
}

}  // namespace

void watch_deferred_locks() {
  if (one_sided().service.deferred_locks.empty()) return;
  announce_locks = [] {
    if (!one_sided().service.announce_deferred_lock()) announce_locks = nullptr;
  };
}

WEFT_MPI(Alloc_mem, MPI_Aint size, MPI_Info info, void* baseptr) {
  return guarded([&] {
    check_range(MPI_ERR_SIZE, "size", size, 0);
    check_pointer("baseptr", baseptr);
    *static_cast<void**>(baseptr) = one_sided().allocations.allocate(size, alignment_in(hints_of(info)));
  });
}

WEFT_MPI(Free_mem, void* base) {
  return guarded([&] {
    if (base && !one_sided().allocations.free(base))
      fail(MPI_ERR_BASE, "base is %p, which MPI_Alloc_mem did not return, or which has been freed", base);
  });
}

WEFT_MPI_COUNTED(Win_create,
                 (void* base, MPI_Aint size, Displacement disp_unit, MPI_Info info, MPI_Comm comm,
                  MPI_Win* win),
                 { return make_window(osc::Flavour::created, base, size, disp_unit, info, comm, win); })

WEFT_MPI_COUNTED(Win_allocate,
                 (MPI_Aint size, Displacement disp_unit, MPI_Info info, MPI_Comm comm, void* baseptr,
                  MPI_Win* win),
                 { return make_window(osc::Flavour::allocated, baseptr, size, disp_unit, info, comm, win); })

WEFT_MPI_COUNTED(Win_allocate_shared,
                 (MPI_Aint size, Displacement disp_unit, MPI_Info info, MPI_Comm comm, void* baseptr,
                  MPI_Win* win),
                 { return make_window(osc::Flavour::shared, baseptr, size, disp_unit, info, comm, win); })

WEFT_MPI(Win_create_dynamic, MPI_Info info, MPI_Comm comm, MPI_Win* win) {
  return make_window(osc::Flavour::dynamic, nullptr, 0, 1, info, comm, win);
}

WEFT_MPI(Win_attach, MPI_Win win, void* base, MPI_Aint size) {
  return on_window(win, [&](osc::Window& window) {
    osc::Exposure& exposure = attachments_of(window);
    check_memory(base, size);
    check_range(MPI_ERR_SIZE, "size", size, 0, no_upper_bound - reinterpret_cast<std::intptr_t>(base));
    if (!exposure.attach({static_cast<std::byte*>(base), static_cast<std::size_t>(size)})) {
      fail(MPI_ERR_RMA_ATTACH, "the %lld bytes at %p overlap memory that is attached to %s already",
           static_cast<long long>(size), base, window.name());
    }
  });
}

WEFT_MPI(Win_detach, MPI_Win win, const void* base) {
  return on_window(win, [&](osc::Window& window) {
    if (!attachments_of(window).detach(static_cast<const std::byte*>(base)))
      fail(MPI_ERR_BASE, "base is %p, where nothing is attached to %s", base, window.name());
  });
}

WEFT_MPI_COUNTED(Win_shared_query,
                 (MPI_Win win, int rank, MPI_Aint* size, Displacement* disp_unit, void* baseptr), {
                   return on_window(win, [&](osc::Window& window) {
                     const osc::View view = view_of(window, rank);
                     at("size", size) = static_cast<MPI_Aint>(view.size);
                     at("disp_unit", disp_unit) = count_or_undefined<Displacement>(view.unit_bytes);
                     at("baseptr", static_cast<void**>(baseptr)) = view.base;
                   });
                 })

WEFT_MPI(Win_free, MPI_Win* win) {
  if (!win) return guarded([] { fail_null("win"); });
  bool is_abandoned = false;
  const int result = guarded(windows, *win, [&](Window& window) {
    window.core->active().require_no_epoch();
    window.attributes.clear(window.handle_bits);
    try {
      window.core->close();
    } catch (const Error& error) {
      if ((is_abandoned = error.code() == Errc::peer_failed)) {
        window.core->abandon();
        one_sided().abandoned.emplace_back(&window);
      }
      throw;
    }
    window.core.reset();
    windows.remove(std::exchange(*win, MPI_WIN_NULL));
  });
  // A window that has lost a member is freed too, once its own handler has heard.
  if (is_abandoned) guarded([&] { windows.remove(std::exchange(*win, MPI_WIN_NULL)); });
  return result;
}

}  // namespace weft::mpi
