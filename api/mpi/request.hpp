#pragma once

#include <memory>
#include <optional>

#include "api/mpi/handle.hpp"
#include "api/mpi/state.hpp"
#include "datatype/buffer.hpp"
#include "runtime/engine.hpp"

namespace weft::mpi {

struct Session;

// What an MPI_Request stands for. Only the program's threads call these, with the engine held. It is
// destroyed only when inactive or done, even if the program frees it earlier.
class Request {
 public:
  enum class Kind : std::uint8_t {
    other,
    transfer,
    persistent_transfer,
    generalized,
    partitioned,
    already_done
  };

  // A persistent request begins inactive; any other has been started by its maker.
  explicit Request(Ref<ErrorScope> scope, bool persistent = false)
      : scope(std::move(scope)), persistent(persistent), active(!persistent) {}
  Request(const Request&) = delete;
  virtual ~Request() = default;

  // Whether it has ended, well or badly. Asked often, between polls of the engine; it must not wait.
  virtual bool done() = 0;
  // Once done: throws if it failed. `status` is already empty. MPI_Request_get_status calls this too, so it
  // may run more than once.
  virtual void outcome(MPI_Status& /*status*/) {}
  // Runs once, when a wait or test completes it, after outcome().
  virtual void completed() {}
  // MPI_Start, for a persistent one.
  virtual void start() {}
  // MPI_Cancel, for an active one.
  virtual void cancel() { fail(MPI_ERR_REQUEST, "request is of a kind that cannot be cancelled"); }
  // For a partitioned one that has not been started: its data lies elsewhere, in a Fortran array section.
  virtual void move_data(const Buffer& /*data*/) {}
  // For the hang report.
  virtual WaitNote note() const { return {}; }
  // How soundly a wait for it may sleep.
  virtual Rest rest() const { return Rest::deep; }

  Ref<ErrorScope> scope;  // whose handler hears of its errors; may be null
  bool persistent;
  bool active;
  Kind kind = Kind::other;  // lets the calls that must be fast avoid the virtual functions
};

inline constinit HandleTable<Request, MPI_Request, Request*> requests{
    {MPI_ERR_REQUEST, "request", "request", "MPI_REQUEST_NULL"}};

// Gives a request to the program. Check the pointer that takes the handle before starting anything.
inline MPI_Request add_request(std::unique_ptr<Request> request) { return requests.add(request.release()); }

// Stands for every operation that succeeded before its call returned; each still gets a handle of its own.
inline constinit Request* done_request = nullptr;
// The same for a receive from MPI_PROC_NULL.
inline constinit Request* null_receive_request = nullptr;

inline MPI_Request add_done_request() { return requests.add(done_request); }

// Tells the hang report what a test or probe, which is about to answer no, would have waited for.
template <class Note>
void describe_vain_poll(const Note& note) {
  if (auto* tracer = process().engine.tracer) [[unlikely]]
    tracer->describe_poll(note());
}

void start_requests();
// Waits for those that the program freed too early to: of one session, with null of the world model, or all.
void finish_requests(std::optional<const Session*> session = std::nullopt);

}  // namespace weft::mpi
