// Array sections that are not contiguous. A count and a datatype describe one as if it were. Where they
// describe nothing else, a datatype is made that finds the same values in place. A collective works on a
// copy.
#include <cstring>
#include <memory>
#include <vector>

#include "api/fortran/support.hpp"
#include "api/mpi/comm/comm.hpp"
#include "api/mpi/datatype/types.hpp"
#include "api/mpi/entry.hpp"
#include "api/mpi/file/file.hpp"
#include "api/mpi/request.hpp"
#include "api/mpi/window/window.hpp"

namespace weft::fortran {
using namespace mpi;
namespace {

// A section as a row of units, each of which holds one item. An element is a whole number of units.
class SectionMap {
 public:
  SectionMap(const Section& section, const Datatype& item, std::int64_t unit_bytes) {
    levels_.push_back({&item, 1, unit_bytes});
    std::int64_t extent = section.element_bytes / unit_bytes;
    for (int index = 0; index < section.rank; ++index) {
      const Section::Dimension& next = section.dimensions[index];
      const Level& inner = levels_.back();
      if (next.extent == 1) continue;
      if (extent == 1) {
        levels_.back().stride = next.stride;
      } else if (next.stride != extent * inner.stride) {
        levels_.push_back(
            {Datatype::strided(*inner.block, extent, inner.stride), inner.units * extent, next.stride});
        extent = 1;
      }
      extent *= next.extent;
    }
    units_ = levels_.back().units * extent;
  }

  std::int64_t units() const { return units_; }
  void add(DatatypeBuilder& builder, std::int64_t first, std::int64_t units) const {
    add(builder, levels_.size() - 1, 0, first, units);
  }

 private:
  // Equal blocks at one stride, each of which is a whole row of the level below.
  struct Level {
    Ref<const Datatype> block;
    std::int64_t units;
    std::int64_t stride;
  };

  void add(DatatypeBuilder& builder, std::size_t depth, std::int64_t origin, std::int64_t first,
           std::int64_t units) const {
    const Level& level = levels_[depth];
    while (units > 0) {
      const std::int64_t offset = origin + first / level.units * level.stride;
      const std::int64_t skipped = first % level.units;
      const std::int64_t blocks = skipped == 0 ? units / level.units : 0;
      const std::int64_t taken = blocks != 0 ? blocks * level.units : std::min(units, level.units - skipped);
      blocks != 0 ? builder.add(*level.block, offset, blocks, level.stride)
                  : add(builder, depth - 1, offset, skipped, taken);
      first += taken;
      units -= taken;
    }
  }

  std::vector<Level> levels_;
  std::int64_t units_;
};

Ref<const Datatype> lay_over(const char* argument, const Section& section, std::int64_t count,
                             const Datatype& item) {
  const std::int64_t extent = item.extent();
  const bool items_fit = extent > 0 && section.element_bytes % extent == 0 && item.true_bounds().low >= 0 &&
                         item.true_bounds().high <= extent;
  const std::int64_t unit_bytes = items_fit ? extent : 1;
  const Ref<const Datatype> byte = Datatype::basic(Element::byte);
  const SectionMap map(section, items_fit ? item : *byte, unit_bytes);

  const Ref<const Datatype> values = Datatype::contiguous(item, count);
  const Bounds reach = values->true_bounds();
  if (reach.low < 0 || reach.high > map.units() * unit_bytes) {
    fail(MPI_ERR_BUFFER,
         "%s is an array section of %lld bytes, but its count and datatype reach from byte %lld to %lld",
         argument, static_cast<long long>(map.units()) * unit_bytes, static_cast<long long>(reach.low),
         static_cast<long long>(reach.high));
  }
  DatatypeBuilder builder;
  if (items_fit) {
    map.add(builder, 0, count);
  } else {
    values->for_each_block(0, values->size(), [&](std::int64_t offset, std::size_t bytes) {
      map.add(builder, offset, static_cast<std::int64_t>(bytes));
    });
  }
  return Datatype::placed(*values, *builder.finish());
}

class SectionCopy {
 public:
  SectionCopy(const Section& section, bool written)
      : base_(section.base), element_bytes_(section.element_bytes), written_(written) {
    const Ref<const Datatype> byte = Datatype::basic(Element::byte);
    const SectionMap map(section, *byte, 1);
    DatatypeBuilder builder;
    map.add(builder, 0, map.units());
    layout_ = builder.finish();
    bytes_.resize(layout_->size());
    read();
  }

  void* data() { return bytes_.data(); }
  void read() {
    layout_->buffer(base_, 1).read(0, bytes_);
    if (written_) as_read_ = bytes_;
  }
  // Elements that the call left alone may meanwhile belong to the program, or to another call.
  void write_back() {
    if (!written_) return;
    std::size_t packed = 0;
    layout_->for_each_block(0, bytes_.size(), [&](std::int64_t offset, std::size_t bytes) {
      for (std::size_t done = 0; done < bytes; done += element_bytes_, packed += element_bytes_) {
        if (std::memcmp(&bytes_[packed], &as_read_[packed], element_bytes_) != 0)
          std::memcpy(displaced(base_, offset) + done, &bytes_[packed], element_bytes_);
      }
    });
  }

 private:
  void* base_;
  std::size_t element_bytes_;
  bool written_;
  Ref<const Datatype> layout_;
  std::vector<std::byte> bytes_;
  std::vector<std::byte> as_read_;
};

// Takes the place of a collective's request, so that the copies follow it whichever language completes it.
class RequestWithCopies final : public Request {
 public:
  RequestWithCopies(Request* inner, std::vector<SectionCopy> copies)
      : Request(inner->scope, inner->persistent), copies_(std::move(copies)), inner_(inner) {}

  bool done() override { return inner_->done(); }
  void outcome(MPI_Status& status) override {
    if (!std::exchange(written_back_, true)) {
      for (SectionCopy& copy : copies_) copy.write_back();
    }
    inner_->outcome(status);
  }
  void completed() override { inner_->completed(); }
  void start() override {
    for (SectionCopy& copy : copies_) copy.read();
    written_back_ = false;
    inner_->start();
  }
  WaitNote note() const override { return inner_->note(); }
  Rest rest() const override { return inner_->rest(); }

 private:
  std::vector<SectionCopy> copies_;
  std::unique_ptr<Request> inner_;
  bool written_back_ = false;
};

template <class Object, class Handle, class Holder>
Object* find_by_number(const HandleTable<Object, Handle, Holder>& table, int number) {
  return table.find(handle_from<Handle>(table.widen(number)));
}

template <class Body>
int guarded_for(const Call& call, Body&& body) {
  const AnytimeCall held(binding_work);
  try {
    body();
    return MPI_SUCCESS;
  } catch (const std::exception& error) {
    ErrorScope* scope = nullptr;
    if (call.scope == Call::comm) scope = find_by_number(comms, call.handle);
    if (call.scope == Call::win) scope = find_by_number(windows, call.handle);
    if (call.scope == Call::file) scope = find_by_number(files, call.handle);
    return report(error, scope, call.name);
  }
}

}  // namespace

struct StandIns {
  std::vector<MPI_Datatype> datatypes;
  std::vector<SectionCopy> copies;
  Ref<const Datatype> all_partitions;  // which need not be of one shape, so no datatype describes each
  void* base = nullptr;
};

int weft_fortran_describe(const Call& call, StandIns*& made, const char* argument, const Section& section,
                          int partitions, std::int64_t count, int& datatype) {
  return guarded_for(call, [&] {
    const Type* old = find_by_number(types, datatype);
    if (!old || !old->committed || old->layout->size() == 0 || count <= 0 || partitions <= 0) return;
    const auto layout = lay_over(argument, section, bytes_of_items("count", count, partitions), *old->layout);
    if (!made) made = new StandIns;
    if (partitions > 1) {
      made->all_partitions = layout;
      made->base = section.base;
      return;
    }
    const auto recipe = make_ref<Recipe>(MPI_COMBINER_CONTIGUOUS);
    recipe->integers = {count_or_undefined<int>(count)};
    recipe->types = {old};
    const auto type = make_ref<Type>(layout, recipe);
    type->commit();
    datatype = static_cast<int>(bits_of(made->datatypes.emplace_back(add_type(type))));
  });
}

int weft_fortran_copy(const Call& call, StandIns*& made, const Section& section, bool written, void*& copy) {
  return guarded_for(call, [&] {
    if (!made) made = new StandIns;
    copy = made->copies.emplace_back(section, written).data();
  });
}

int weft_fortran_refuse_section(const Call& call, const char* argument) {
  return guarded_for(
      call, [&] { fail(MPI_ERR_BUFFER, "%s is an array section, but must be contiguous", argument); });
}

void weft_fortran_finish(StandIns* made, int request) {
  const AnytimeCall held(binding_work);
  const std::unique_ptr<StandIns> ended(made);
  for (MPI_Datatype datatype : made->datatypes) types.remove(datatype);
  Request* pending = find_by_number(requests, request);
  if (pending && made->all_partitions) pending->move_data(made->all_partitions->buffer(made->base, 1));
  if (pending && !made->copies.empty() && pending->kind != Request::Kind::already_done) {
    requests.replace(handle_from<MPI_Request>(requests.widen(request)),
                     new RequestWithCopies(pending, std::move(made->copies)));
  } else {
    for (SectionCopy& copy : made->copies) copy.write_back();
  }
}

}  // namespace weft::fortran
