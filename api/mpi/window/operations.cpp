// Put, get and the accumulates. The short forms try mapped memory first; whatever is unusual, errors
// included, is left to issue().
#include "api/mpi/datatype/types.hpp"
#include "api/mpi/request.hpp"
#include "api/mpi/window/window.hpp"

namespace weft::mpi {
namespace {

using osc::Action;

constexpr BufferNames origin_names{"origin_addr", "origin_count", "origin_datatype"};
constexpr BufferNames result_names{"result_addr", "result_count", "result_datatype"};

struct LocalItems {
  const void* address = nullptr;
  MPI_Count count = 0;
  MPI_Datatype datatype = MPI_DATATYPE_NULL;
};

struct TargetItems {
  int rank;
  MPI_Aint displacement;
  MPI_Count count;
  MPI_Datatype datatype;
};

struct OperationArguments {
  Action action;
  LocalItems origin;
  TargetItems target;
  MPI_Op op = MPI_REPLACE;
  LocalItems result;
};

class OperationRequest final : public Request {
 public:
  OperationRequest(Window& window, const osc::Receipt& receipt)
      : Request(&window), window_(window), receipt_(receipt) {}

  bool done() override { return !window_.core || receipt_.is_done(); }
  // A failure was also reported by the call that ended its epoch, before the window could be freed.
  void outcome(MPI_Status& /*status*/) override {
    if (window_.core) receipt_.channel->wait(receipt_.ticket);
  }
  WaitNote note() const override {
    return window_.core ? window_.core->note(receipt_.channel->peer()) : WaitNote{};
  }

 private:
  Window& window_;
  osc::Receipt receipt_;
};

void require_room(const char* from, std::size_t bytes, const char* to, std::size_t room) {
  if (bytes > room)
    fail(MPI_ERR_TRUNCATE, "the %s has %zu bytes, but the %s takes only %zu", from, bytes, to, room);
}

// The buffer of an accumulate, whose values must be of the target's kind.
Buffer matching_buffer(const LocalItems& items, const BufferNames& names, const osc::Access& access) {
  const Buffer buffer = buffer_of(items.address, items.count, items.datatype, names);
  if (buffer.size != 0 && access.bytes != 0 && access.rank != MPI_PROC_NULL &&
      type_of(items.datatype).element() != access.type->element())
    fail(MPI_ERR_TYPE, "%s and target_datatype are not made of the same predefined type", names.datatype);
  return buffer;
}

void describe_accumulate(const OperationArguments& arguments, osc::Access& access) {
  osc::Operation& operation = access.operation;
  const bool moves_data = access.bytes != 0 && access.rank != MPI_PROC_NULL;
  operation.op = predefined_op_of(arguments.op, arguments.target.datatype, moves_data);
  operation.element = access.type->element();
  if (operation.op == Op::no_op && !operation.fetches())
    fail(MPI_ERR_OP, "op is MPI_NO_OP, which only the calls that fetch can take");
  if (operation.fetches()) {
    access.result = matching_buffer(arguments.result, result_names, access);
    require_room("target", access.bytes, "result buffer", access.result.size);
  }
  if (operation.op == Op::no_op) return;
  access.operand = matching_buffer(arguments.origin, origin_names, access);
  require_room("origin buffer", access.operand.size, "target", access.bytes);
  access.bytes = access.operand.size;
}

osc::Access describe(const OperationArguments& arguments) {
  const TargetItems& target = arguments.target;
  check_count("target_count", target.count);
  const Datatype& type = type_of(target.datatype, "target_datatype");
  const auto count = static_cast<std::size_t>(target.count);
  osc::Access access{{arguments.action}, target.rank, target.displacement, &type, count};
  if (__builtin_mul_overflow(count, type.size(), &access.bytes))
    fail(MPI_ERR_COUNT, "target_count is %zu, which makes more bytes than there are addresses", count);
  if (access.operation.is_atomic()) {
    describe_accumulate(arguments, access);
    return access;
  }
  const LocalItems& origin = arguments.origin;
  const Buffer local = buffer_of(origin.address, origin.count, origin.datatype, origin_names);
  if (arguments.action == Action::get) {
    require_room("target", access.bytes, "origin buffer", local.size);
    access.result = local;
  } else {
    require_room("origin buffer", local.size, "target", access.bytes);
    access.operand = local;
    access.bytes = local.size;
  }
  return access;
}

[[gnu::noinline]] osc::Receipt issue(osc::Window& window, const OperationArguments& arguments,
                                     bool has_request = false) {
  const bool is_real = check_target("target_rank", arguments.target.rank, window.size());
  osc::Access access = describe(arguments);
  access.has_request = has_request;
  // It may wait, and another thread may free a datatype meanwhile.
  const Ref<const Datatype> in_use[] = {access.type, access.operand.layout, access.result.layout};
  if (!is_real) return {};
  // Where the origin is the shorter, the result still takes all of the target: that is read first.
  if (const std::size_t all_bytes = access.count * access.type->size();
      arguments.action == Action::get_accumulate && access.bytes < all_bytes) {
    osc::Access read = access;
    read.operation.op = Op::no_op;
    read.bytes = all_bytes;
    const osc::Receipt whole = window.perform(read);
    if (access.bytes == 0) return whole;
  }
  return window.perform(access);
}

bool is_plain_address(const void* address) { return address && address != MPI_IN_PLACE; }

// Does a put or get of an array on mapped memory.
[[gnu::always_inline]] inline bool try_copy(osc::Window& window, Action action, const LocalItems& origin,
                                            const TargetItems& target) {
  const Type* type = types.find(target.datatype);
  if (!type || origin.datatype != target.datatype || origin.count != target.count ||
      static_cast<std::uint64_t>(target.count) > INT_MAX || !is_plain_address(origin.address)) [[unlikely]]
    return false;
  const std::size_t bytes = static_cast<std::size_t>(target.count) * type->packed_item_bytes;
  std::byte* there = window.open_address(target.rank, target.displacement, bytes);
  if (!there) [[unlikely]]
    return false;
  if (action == Action::put) {
    window.stored();
    copy_bytes(there, origin.address, bytes);
  } else {
    copy_bytes(const_cast<void*>(origin.address), there, bytes);
    window.fetched(target.rank);
  }
  return true;
}

// Does an accumulate of one value on mapped memory.
[[gnu::always_inline]] inline bool try_atomic(osc::Window& window, Action action, const void* operand,
                                              void* result, const TargetItems& target, MPI_Op op) {
  const Type* type = types.find(target.datatype);
  const Operator* found = operators.find(op);
  if (!type || !type->predefined || !found || !found->name) [[unlikely]]
    return false;
  const osc::Operation operation{action, found->predefined, type->layout->element()};
  if (operation.op == Op::no_op ? !operation.fetches() : !is_plain_address(operand)) [[unlikely]]
    return false;
  if (operation.fetches() && !is_plain_address(result)) [[unlikely]]
    return false;
  std::byte* there = window.open_word(target.rank, target.displacement, type->packed_item_bytes);
  if (!there || !osc::try_word(operation, type->packed_item_bytes, there, operand, nullptr, result))
    return false;
  if (operation.fetches()) window.fetched(target.rank);
  return true;
}

[[gnu::always_inline]] inline int transfer(Action action, const LocalItems origin, const TargetItems target,
                                           MPI_Win win, CallName call = {}) {
  const auto body = [&](osc::Window & window) __attribute__((always_inline)) {
    if (!try_copy(window, action, origin, target)) issue(window, {action, origin, target});
  };
  return on_window(win, body, call);
}

bool is_single_value(const LocalItems& items, const TargetItems& target) {
  return items.count == 1 && target.count == 1 && items.datatype == target.datatype;
}

bool try_at_once(osc::Window& window, const OperationArguments& arguments) {
  const auto& [action, origin, target, op, result] = arguments;
  if (action == Action::put || action == Action::get) return try_copy(window, action, origin, target);
  return is_single_value(origin, target) &&
         (action == Action::accumulate || is_single_value(result, target)) &&
         try_atomic(window, action, origin.address, const_cast<void*>(result.address), target, op);
}

int accumulate(const OperationArguments& arguments, MPI_Win win, CallName call = {}) {
  const auto body = [&](osc::Window& window) {
    if (!try_at_once(window, arguments)) issue(window, arguments);
  };
  return on_window(win, body, call);
}

int request_for(const OperationArguments& arguments, MPI_Win win, MPI_Request* request, CallName call = {}) {
  const auto body = [&](Window& window) {
    check_pointer("request", request);
    if (try_at_once(*window.core, arguments)) {
      std::atomic_thread_fence(std::memory_order_acquire);
      *request = add_done_request();
      return;
    }
    const osc::Receipt receipt = issue(*window.core, arguments, true);
    *request = receipt.ticket == 0 ? add_done_request()
                                   : add_request(std::make_unique<OperationRequest>(window, receipt));
  };
  return guarded(windows, win, body, call);
}

const Type& predefined_type(MPI_Datatype datatype) {
  const Type& type = types.get(datatype);
  if (!type.predefined) fail(MPI_ERR_TYPE, "datatype is derived, but must be predefined");
  return type;
}

}  // namespace

// The arguments that all the general forms share, as parameters and as values.
#define WEFT_ORIGIN_PARAMETERS origin_addr, Count origin_count, MPI_Datatype origin_datatype
#define WEFT_RESULT_PARAMETERS void *result_addr, Count result_count, MPI_Datatype result_datatype
#define WEFT_TARGET_PARAMETERS \
  int target_rank, MPI_Aint target_disp, Count target_count, MPI_Datatype target_datatype
#define WEFT_ORIGIN \
  LocalItems { origin_addr, origin_count, origin_datatype }
#define WEFT_RESULT \
  LocalItems { result_addr, result_count, result_datatype }
#define WEFT_TARGET \
  TargetItems { target_rank, target_disp, target_count, target_datatype }

WEFT_MPI_COUNTED(Put, (const void* WEFT_ORIGIN_PARAMETERS, WEFT_TARGET_PARAMETERS, MPI_Win win),
                 { return transfer(Action::put, WEFT_ORIGIN, WEFT_TARGET, win); })

WEFT_MPI_COUNTED(Get, (void* WEFT_ORIGIN_PARAMETERS, WEFT_TARGET_PARAMETERS, MPI_Win win),
                 { return transfer(Action::get, WEFT_ORIGIN, WEFT_TARGET, win); })

WEFT_MPI_COUNTED(Accumulate,
                 (const void* WEFT_ORIGIN_PARAMETERS, WEFT_TARGET_PARAMETERS, MPI_Op op, MPI_Win win), {
                   return accumulate({Action::accumulate, WEFT_ORIGIN, WEFT_TARGET, op}, win);
                 })

WEFT_MPI_COUNTED(
    Get_accumulate,
    (const void* WEFT_ORIGIN_PARAMETERS, WEFT_RESULT_PARAMETERS, WEFT_TARGET_PARAMETERS, MPI_Op op,
     MPI_Win win),
    {
      return accumulate({Action::get_accumulate, WEFT_ORIGIN, WEFT_TARGET, op, WEFT_RESULT}, win);
    })

WEFT_MPI_COUNTED(
    Rput, (const void* WEFT_ORIGIN_PARAMETERS, WEFT_TARGET_PARAMETERS, MPI_Win win, MPI_Request* request), {
      return request_for({Action::put, WEFT_ORIGIN, WEFT_TARGET}, win, request);
    })

WEFT_MPI_COUNTED(Rget,
                 (void* WEFT_ORIGIN_PARAMETERS, WEFT_TARGET_PARAMETERS, MPI_Win win, MPI_Request* request), {
                   return request_for({Action::get, WEFT_ORIGIN, WEFT_TARGET}, win, request);
                 })

WEFT_MPI_COUNTED(Raccumulate,
                 (const void* WEFT_ORIGIN_PARAMETERS, WEFT_TARGET_PARAMETERS, MPI_Op op, MPI_Win win,
                  MPI_Request* request),
                 {
                   return request_for({Action::accumulate, WEFT_ORIGIN, WEFT_TARGET, op}, win, request);
                 })

WEFT_MPI_COUNTED(
    Rget_accumulate,
    (const void* WEFT_ORIGIN_PARAMETERS, WEFT_RESULT_PARAMETERS, WEFT_TARGET_PARAMETERS, MPI_Op op,
     MPI_Win win, MPI_Request* request),
    {
      return request_for({Action::get_accumulate, WEFT_ORIGIN, WEFT_TARGET, op, WEFT_RESULT}, win, request);
    })

WEFT_MPI(Fetch_and_op, const void* origin_addr, void* result_addr, MPI_Datatype datatype, int target_rank,
         MPI_Aint target_disp, MPI_Op op, MPI_Win win) {
  return on_window(
      win, [&](osc::Window & window) __attribute__((always_inline)) {
        const TargetItems target{target_rank, target_disp, 1, datatype};
        if (try_atomic(window, Action::get_accumulate, origin_addr, result_addr, target, op)) [[likely]]
          return;
        predefined_type(datatype);
        issue(window,
              {Action::get_accumulate, {origin_addr, 1, datatype}, target, op, {result_addr, 1, datatype}});
      });
}

WEFT_MPI(Compare_and_swap, const void* origin_addr, const void* compare_addr, void* result_addr,
         MPI_Datatype datatype, int target_rank, MPI_Aint target_disp, MPI_Win win) {
  return on_window(win, [&](osc::Window& window) {
    const Type& type = predefined_type(datatype);
    const Element element = type.layout->element();
    if (!is_integer(element) && !is_logical(element) && element != Element::byte)
      fail(MPI_ERR_TYPE, "datatype is %s, but must be an integer, logical or byte type", type.name.c_str());
    const std::size_t bytes = buffer_of(origin_addr, 1, datatype, {"origin_addr", "count", "datatype"}).size;
    buffer_of(compare_addr, 1, datatype, {"compare_addr", "count", "datatype"});
    const Buffer result = buffer_of(result_addr, 1, datatype, {"result_addr", "count", "datatype"});
    const osc::Operation operation{Action::compare_swap, Op::replace, element};
    std::byte* there = window.open_word(target_rank, target_disp, bytes);
    if (there && osc::try_word(operation, bytes, there, origin_addr, compare_addr, result_addr))
      return window.fetched(target_rank);

    if (!check_target("target_rank", target_rank, window.size())) return;
    std::byte operand[2 * element_bytes(Element::int128)];
    std::memcpy(operand, origin_addr, bytes);
    std::memcpy(operand + bytes, compare_addr, bytes);
    window.perform({operation, target_rank, target_disp, type.layout.get(), 1, bytes,
                    Buffer::of(operand, 2 * bytes), result});
  });
}

}  // namespace weft::mpi
