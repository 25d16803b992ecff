// Random views, memory types, representations, hints and forms of access, against a plain array of bytes.
// Every rank works out what all ranks do. A step writes bytes that depend only on their offset, so ranks
// whose views overlap agree on them.
#include <algorithm>
#include <cstring>
#include <numeric>

#include "tests/datatype/type_map.hpp"
#include "tests/io/scratch_file.hpp"

namespace weft::test {
namespace {

struct ValueKind {
  MPI_Datatype type;
  int bytes;
  int external_bytes;
};

// Like external32, but no value takes more than three bytes.
constexpr const char* narrow_name = "three bytes";
constexpr int narrow_bytes = 3;

void encode_value(const unsigned char* value, int file_bytes, unsigned char* out) {
  std::reverse_copy(value, value + file_bytes, out);
}

void decode_value(const unsigned char* in, int file_bytes, int bytes, unsigned char* value) {
  std::memset(value, in[0] >= 0x80 ? 0xff : 0, bytes);
  std::reverse_copy(in, in + file_bytes, value);
}

// Where the values of a type lie, counted in values.
struct Pattern {
  void add(const Pattern& item, int first, int count = 1) {
    for (int i = 0; i < count; ++i) {
      for (const int place : item.places) places.push_back(first + i * item.extent + place);
    }
  }
  int place_of(int index) const {
    const int size = static_cast<int>(places.size());
    return index / size * extent + places[index % size];
  }

  std::vector<int> places;
  int extent = 0;
  MPI_Datatype type = MPI_DATATYPE_NULL;
};

// What the registered representation needs to know of the access under way.
struct {
  const Pattern* memory;
  int bytes;
  MPI_Offset next;
} narrowing;

template <bool reading>
int convert_narrow(void* userbuf, MPI_Datatype type, int count, void* filebuf, MPI_Offset position, void*) {
  EXPECT_EQ(type, narrowing.memory->type);
  EXPECT_EQ(position, std::exchange(narrowing.next, position + count));
  const int file_bytes = std::min(narrowing.bytes, narrow_bytes);
  for (int i = 0; i < count; ++i) {
    auto* value =
        static_cast<unsigned char*>(userbuf) + narrowing.memory->place_of(position + i) * narrowing.bytes;
    auto* in_file = static_cast<unsigned char*>(filebuf) + i * file_bytes;
    reading ? decode_value(in_file, file_bytes, narrowing.bytes, value)
            : encode_value(value, file_bytes, in_file);
  }
  return MPI_SUCCESS;
}

int narrow_extent(MPI_Datatype type, MPI_Aint* extent, void*) {
  int bytes = 0;
  MPI_Type_size(type, &bytes);
  *extent = std::min(bytes, narrow_bytes);
  return MPI_SUCCESS;
}

// clang-format off
enum Form { at, at_all, own, own_all, started_at, started_at_all, started_own, started_own_all, split_at, split_own,
            ordered, split_ordered, shared, started_shared };
// clang-format on

bool uses_shared_pointer(Form form) { return form >= ordered; }

// What all ranks of a step have in common.
struct Step {
  Step(int seed, Dice& dice) : seed(seed) {
    const ValueKind kinds[] = {
        {MPI_SIGNED_CHAR, 1, 1}, {MPI_INT, 4, 4}, {MPI_LONG, 8, 4}, {MPI_INT64_T, 8, 8}};
    kind = kinds[dice(0, 3)];
    const int choice = dice(0, 3);
    representation = choice == 0 ? "external32" : choice == 1 ? narrow_name : "native";
    converts = choice < 2;
    file_bytes = choice == 0   ? kind.external_bytes
                 : choice == 1 ? std::min(kind.bytes, narrow_bytes)
                               : kind.bytes;
    form = dice(0, 2) == 0 ? at_all : static_cast<Form>(dice(at, started_shared));
    writes = dice(0, 1) != 0;
  }

  unsigned char byte_at(std::size_t offset) const { return (offset * 2654435761U + seed * 40503U) >> 13; }

  int seed;
  ValueKind kind;
  const char* representation;
  bool converts;
  int file_bytes;
  Form form;
  bool writes;
};

// One rank's part in a step.
struct Part {
  std::size_t offset_of(int value, const Step& step) const {
    return displacement + static_cast<std::size_t>(view.place_of(first + value)) * step.file_bytes;
  }

  Pattern view;
  Pattern memory;
  int displacement;
  int first;  // in the view
  int count;
  int values;
};

class RandomAccesses : public ScratchFile {
 protected:
  // `unit` is the size of a value, where the type is used. It makes the type only if `value` is one.
  Pattern random_pattern(Dice& dice, int depth, MPI_Datatype value, int unit, bool ascending) {
    if (depth == 0) return {{0}, 1, value};
    const Pattern item = random_pattern(dice, depth - 1, value, unit, ascending);
    const bool real = value != MPI_DATATYPE_NULL;
    const int count = dice(1, 4), length = dice(1, 3), stride = length + dice(0, 3);
    Pattern made;
    bool has_bounds = false;
    switch (dice(0, 4)) {
      case 0:
        for (int i = 0; i < count; ++i) made.add(item, i * stride * item.extent, length);
        made.extent = ((count - 1) * stride + length) * item.extent;
        if (real) MPI_Type_vector(count, length, stride, item.type, &made.type);
        has_bounds = true;
        break;
      case 1: {
        const int sizes[] = {count + 1, stride}, subsizes[] = {count, length};
        const int starts[] = {dice(0, 1), dice(0, stride - length)};
        for (int i = 0; i < count; ++i)
          made.add(item, ((starts[0] + i) * stride + starts[1]) * item.extent, length);
        made.extent = sizes[0] * stride * item.extent;
        if (real) MPI_Type_create_subarray(2, sizes, subsizes, starts, MPI_ORDER_C, item.type, &made.type);
        has_bounds = true;
        break;
      }
      case 2: {
        const int size = count * 2 * length + 1, grid = 2, member = dice(0, 1),
                  cyclic = MPI_DISTRIBUTE_CYCLIC;
        for (int i = 0; i < size; ++i) made.add(item, i * item.extent, i / length % grid == member ? 1 : 0);
        made.extent = size * item.extent;
        if (real)
          MPI_Type_create_darray(grid, member, 1, &size, &cyclic, &length, &grid, MPI_ORDER_C, item.type,
                                 &made.type);
        has_bounds = true;
        break;
      }
      default: {
        std::vector<std::pair<int, int>> blocks;
        for (int i = 0; i < count; ++i) {
          const auto [start, items] = blocks.emplace_back(made.extent + dice(0, 5), dice(i == 0 ? 1 : 0, 3));
          made.extent = start + items * item.extent;
        }
        if (!ascending) std::reverse(blocks.begin(), blocks.end());
        std::vector<int> lengths;
        std::vector<MPI_Aint> starts;
        for (const auto& [start, items] : blocks) {
          made.add(item, start, items);
          lengths.push_back(items);
          starts.push_back(MPI_Aint{start} * unit);
        }
        if (real) MPI_Type_create_hindexed(count, lengths.data(), starts.data(), item.type, &made.type);
        made.extent += dice(0, 1) * dice(0, 40);
      }
    }
    if (real) made.type = keep(made.type);
    if (real && !has_bounds) made.type = resized(made.type, MPI_Aint{made.extent} * unit);
    return made;
  }

  Part random_part(const Step& step, int member, bool real) {
    MPI_Datatype value = real ? step.kind.type : MPI_DATATYPE_NULL;
    Dice view_dice(step.seed * 16 + (uses_shared_pointer(step.form) ? 15 : member));
    Dice dice(~(step.seed * 16 + member));
    Part part;
    part.view = random_pattern(view_dice, view_dice(0, 3), value, step.file_bytes, true);
    part.displacement = view_dice(0, 3) == 0 ? view_dice(0, 3000) : view_dice(0, 8) * 8;
    part.memory = random_pattern(dice, dice(0, 2), value, step.kind.bytes, false);
    const int size = static_cast<int>(part.memory.places.size());
    part.count = dice(0, 5) == 0 ? 0 : dice(1, 1 + 100 / size);
    part.values = part.count * size;
    part.first = dice(0, 30);
    return part;
  }

  static HintList random_hints(Dice& dice) {
    const char* choices[] = {"automatic", "enable", "enable", "disable"};
    return {{"cb_nodes", std::to_string(dice(1, 4))},
            {"cb_buffer_size", std::to_string(dice(0, 1) != 0 ? dice(200, 2000) : 1 << 16)},
            {"striping_unit", std::to_string(dice(1, 256))},
            {"ind_rd_buffer_size", std::to_string(dice(1, 999))},
            {"romio_cb_read", choices[dice(0, 3)]},
            {"romio_cb_write", choices[dice(0, 3)]},
            {"romio_ds_read", choices[dice(0, 3)]}};
  }

  MPI_Status access(const Step& step, const Part& part, void* buf) {
    MPI_Status status{};
    MPI_Request request = MPI_REQUEST_NULL;
    if (step.form == own || step.form == own_all || step.form == started_own ||
        step.form == started_own_all || step.form == split_own)
      MPI_File_seek(fh, part.first, MPI_SEEK_SET);
#define DATA buf, part.count, part.memory.type
#define EITHER(prefix, suffix, ...)                               \
  step.writes ? MPI_File_##prefix##write##suffix(fh, __VA_ARGS__) \
              : MPI_File_##prefix##read##suffix(fh, __VA_ARGS__)
    // clang-format off
    switch (step.form) {
      case at: EITHER(, _at, part.first, DATA, &status); break;
      case at_all: EITHER(, _at_all, part.first, DATA, &status); break;
      case own: EITHER(, _c, DATA, &status); break;
      case own_all: EITHER(, _all, DATA, &status); break;
      case started_at: EITHER(i, _at, part.first, DATA, &request); break;
      case started_at_all: EITHER(i, _at_all_c, part.first, DATA, &request); break;
      case started_own: EITHER(i, , DATA, &request); break;
      case started_own_all: EITHER(i, _all, DATA, &request); break;
      case split_at: EITHER(, _at_all_begin, part.first, DATA); EITHER(, _at_all_end, buf, &status); break;
      case split_own: EITHER(, _all_begin, DATA); EITHER(, _all_end, buf, &status); break;
      case ordered: EITHER(, _ordered, DATA, &status); break;
      case split_ordered: EITHER(, _ordered_begin, DATA); EITHER(, _ordered_end, buf, &status); break;
      case shared: EITHER(, _shared, DATA, &status); break;
      case started_shared: EITHER(i, _shared, DATA, &request); break;
    }
    // clang-format on
    if (request != MPI_REQUEST_NULL) MPI_Wait(&request, &status);
    return status;
  }

  void take_part(const Step& step, const Part& part, const FileBytes& model) {
    const int bytes = step.kind.bytes;
    const FileBytes blank(part.count * part.memory.extent * bytes + 1, 0xee);
    FileBytes expected = blank;
    int present = 0;
    bool cut = false;
    for (; present < part.values; ++present) {
      const std::size_t offset = part.offset_of(present, step);
      unsigned char* value = &expected[part.memory.place_of(present) * bytes];
      if (offset + step.file_bytes > model.size()) {
        cut = !step.converts && offset < model.size();
        if (cut) std::memcpy(value, &model[offset], model.size() - offset);
        break;
      }
      if (!step.converts) std::memcpy(value, &model[offset], bytes);
      if (step.converts) decode_value(&model[offset], step.file_bytes, bytes, value);
    }
    FileBytes memory = step.writes ? expected : blank;
    narrowing = {&part.memory, bytes, 0};
    const MPI_Status status = access(step, part, memory.data());
    EXPECT_EQ(count_in(status, step.kind.type), cut ? MPI_UNDEFINED : present);
    EXPECT_TRUE(memory == expected);
  }

  void run_step(MPI_Comm comm, int members, int seed, FileBytes& model) {
    Dice dice(seed);
    const Step step(seed, dice);
    Part mine;
    for (int member = 0, next = 0; member < members; ++member) {
      Part part = random_part(step, member, member == rank);
      if (uses_shared_pointer(step.form)) part.first = std::exchange(next, next + part.values);
      for (int value = 0; step.writes && value < part.values; ++value) {
        const std::size_t offset = part.offset_of(value, step);
        model.resize(std::max(model.size(), offset + step.file_bytes));
        for (int i = 0; i < step.file_bytes; ++i) model[offset + i] = step.byte_at(offset + i);
      }
      if (member == rank) mine = part;
    }
    MPI_Info info = info_with(random_hints(dice));
    MPI_File_set_atomicity(fh, dice(0, 7) == 0);
    MPI_File_set_view(fh, mine.displacement, step.kind.type, mine.view.type, step.representation, info);
    MPI_Info_free(&info);
    MPI_Offset offset = -1;
    MPI_File_get_byte_offset(fh, mine.first, &offset);
    EXPECT_EQ(offset, static_cast<MPI_Offset>(mine.offset_of(0, step)));
    for (int turn = 0; turn < members; ++turn) {
      if (turn == rank) take_part(step, mine, model);
      if (step.form >= shared) MPI_Barrier(comm);
    }
  }

  void run_seed(MPI_Comm comm, int members, int seed) {
    FileBytes model(Dice(seed)(0, 4000), 0x55);
    if (rank == 0) store(model);
    MPI_Barrier(comm);
    open(MPI_MODE_RDWR, {}, comm);
    MPI_File_set_errhandler(fh, MPI_ERRORS_ARE_FATAL);
    constexpr int steps = 6;
    for (int step = 0; step < steps; ++step) {
      SCOPED_TRACE("seed " + std::to_string(seed) + ", step " + std::to_string(step));
      run_step(comm, members, seed * steps + step, model);
    }
    MPI_File_close(&fh);
    EXPECT_TRUE(contents() == model) << "seed " << seed;
  }
};

// TEST_SEEDS asks for more.
TEST_F(RandomAccesses, MatchAByteMap) {
  MPI_Register_datarep(narrow_name, convert_narrow<true>, convert_narrow<false>, narrow_extent, nullptr);
  const char* wanted = std::getenv("TEST_SEEDS");
  const int seeds = wanted ? std::stoi(wanted) : 18;
  for (int seed = 0; seed < seeds; ++seed) {
    const int members = ranks - seed % ranks;
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, rank < members ? 0 : MPI_UNDEFINED, rank, &comm);
    if (comm == MPI_COMM_NULL) continue;
    run_seed(comm, members, ranks * 100000 + seed);
    MPI_Comm_free(&comm);
  }
}

}  // namespace
}  // namespace weft::test
