// Checks a collective's arguments and turns them into a coll::Call.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "api/mpi/comm/comm.hpp"
#include "api/mpi/datatype/types.hpp"
#include "api/mpi/numbers.hpp"

namespace weft::mpi {

// One side of a call as the program gave it. Each constructor takes the arguments of one form.
struct Side {
  Side(const void* buffer, MPI_Count count, MPI_Datatype type) : buffer(buffer), count(count), type(type) {}
  Side(const void* buffer, Numbers counts, Numbers displacements, MPI_Datatype type)
      : buffer(buffer), form(Form::v), counts(counts), displacements(displacements), type(type) {}
  Side(const void* buffer, Numbers counts, Numbers displacements, const MPI_Datatype* types)
      : buffer(buffer), form(Form::w), counts(counts), displacements(displacements), types(types) {}

  enum class Form : std::uint8_t { plain, v, w };

  const void* buffer;
  Form form = Form::plain;
  bool back_to_back = false;  // the blocks follow each other, whatever `displacements` says
  MPI_Count count = 0;
  Numbers counts = static_cast<const int*>(nullptr);
  Numbers displacements = static_cast<const int*>(nullptr);
  MPI_Datatype type = MPI_DATATYPE_NULL;
  const MPI_Datatype* types = nullptr;
};

// The blocks of a v or w form. A few need no allocation.
class BlockList {
 public:
  BlockList() = default;
  BlockList(const BlockList&) = delete;

  // Room that the caller fills.
  std::span<Buffer> resize(std::size_t count) {
    if (count * sizeof(Buffer) > sizeof few_) many_ = std::make_unique<Buffer[]>(count);
    return blocks_ = {many_ ? many_.get() : reinterpret_cast<Buffer*>(few_), count};
  }
  std::span<const Buffer> blocks() const { return blocks_; }

  bool has_layouts = false;

 private:
  std::span<Buffer> blocks_;
  std::unique_ptr<Buffer[]> many_;
  alignas(Buffer) std::byte few_[6 * sizeof(Buffer)];
};

// Call one of the methods that are named after a collective. Then call() lasts as long as this does.
class CollectiveArguments {
 public:
  explicit CollectiveArguments(Comm& comm) : comm_(comm) {}
  CollectiveArguments(const CollectiveArguments&) = delete;

  void barrier() {}
  void broadcast(const Side& data, int root);
  void gather(const Side& send, const Side& receive, int root);
  void scatter(const Side& send, const Side& receive, int root);
  void allgather(const Side& send, const Side& receive);
  void alltoall(const Side& send, const Side& receive);
  void neighbour_allgather(const Side& send, const Side& receive);
  void neighbour_alltoall(const Side& send, const Side& receive);

  void reduce(const Side& send, void* recvbuf, MPI_Op op, int root);
  void allreduce(const Side& send, void* recvbuf, MPI_Op op);
  void scan(const Side& send, void* recvbuf, MPI_Op op, coll::Operation which);
  void reduce_scatter_block(const Side& send, void* recvbuf, MPI_Op op);
  void reduce_scatter(const void* sendbuf, void* recvbuf, Numbers counts, MPI_Datatype type, MPI_Op op);

  const coll::Call& call() const { return call_; }
  // References that keep the call's datatypes alive, whatever the program frees.
  std::vector<Ref<const Datatype>> layouts() const {
    if (call_.send.first.layout || call_.receive.first.layout || send_list_.has_layouts ||
        receive_list_.has_layouts)
      return find_layouts();
    return {};
  }

 private:
  std::vector<Ref<const Datatype>> find_layouts() const;
  bool is_in_place(const void* buffer) const { return buffer == MPI_IN_PLACE && !comm_.is_inter; }
  bool is_root() const { return call_.root == (comm_.is_inter ? coll::root_here : comm_.rank); }
  void set_root(coll::Operation operation, int root);
  void set_reduction(coll::Operation operation, MPI_Op op, MPI_Datatype type, bool moves_data);
  void set_scattered_reduction(bool one_pointer, MPI_Op op, MPI_Datatype type);
  void set_operands(const Side& send, void* recvbuf, bool gets_result);

  Comm& comm_;
  coll::Call call_;
  Reduction reduction_;
  BlockList send_list_;
  BlockList receive_list_;
};

inline constexpr BufferNames broadcast_names{"buffer", "count", "datatype"};
inline constexpr BufferNames operand_names{"sendbuf", "count", "datatype"};
inline constexpr BufferNames result_names{"recvbuf", "count", "datatype"};

// Checks the root, and gives it as a coll::Call has it.
inline Rank root_in(const Comm& comm, int root) {
  if (comm.is_inter && root == MPI_ROOT) return coll::root_here;
  if (comm.is_inter && root == MPI_PROC_NULL) return coll::root_beside;
  if (root < 0 || root >= comm.peers->size()) [[unlikely]]
    fail_range(MPI_ERR_ROOT, "root", root, 0, comm.peers->size() - 1,
               comm.is_inter ? ", MPI_ROOT or MPI_PROC_NULL" : "");
  return root;
}

inline void check_apart(const Buffer& send, const Buffer& receive,
                        const char* remedy = "pass MPI_IN_PLACE as sendbuf to use one buffer") {
  if (overlap(send, receive)) [[unlikely]]
    fail(MPI_ERR_BUFFER, "sendbuf and recvbuf overlap at %p: %s",
         static_cast<void*>(std::max(send.base, receive.base)), remedy);
}

}  // namespace weft::mpi
