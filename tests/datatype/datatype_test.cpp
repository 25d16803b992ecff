#include "datatype/datatype.hpp"

#include <gtest/gtest.h>

#include <set>

#include <complex>

#include "datatype/external32.hpp"
#include "datatype/reduction.hpp"
#include "tests/datatype/type_map.hpp"
#include "tests/support/sim.hpp"

namespace weft::test {
namespace {

using ByteVector = std::vector<std::byte>;

struct Modelled {
  Ref<const Datatype> type;
  TypeMap map;
};

// Offsets and strides often continue what came before, since that is when loops merge.
Modelled random_type(Dice& dice, int depth) {
  if (depth == 0) {
    constexpr Element kinds[] = {Element::int8, Element::int16, Element::float32, Element::float64};
    const Element kind = kinds[dice(0, 3)];
    return {Datatype::basic(kind), TypeMap::basic(element_bytes(kind))};
  }
  const Modelled items[] = {random_type(dice, depth - 1), random_type(dice, dice(0, depth - 1))};
  if (dice(0, 4) == 0) {
    const int low = dice(-8, 8);
    const std::int64_t extent = dice(0, 1) ? dice(-16, 64) : items[0].map.size() * dice(1, 2);
    return {Datatype::resized(*items[0].type, low, extent), items[0].map.resized(low, extent)};
  }
  DatatypeBuilder builder;
  TypeMap map;
  std::int64_t offset = dice(0, 1) * dice(-20, 20);
  const int gap = dice(0, 1) * dice(1, 8);
  for (int pieces = dice(1, 4); pieces > 0; --pieces) {
    const Modelled& item = items[dice(0, 3) == 0];
    const int count = dice(0, 1) ? 1 : dice(0, 4);
    const std::int64_t stride = dice(0, 2) ? item.map.extent() + gap : dice(-40, 40);
    builder.add(*item.type, offset, count, stride);
    for (int i = 0; i < count; ++i) map.add(item.map, offset + i * stride);
    offset += dice(0, 3) ? count * stride : dice(-60, 60);
  }
  return {builder.finish(), map};
}

void expect_moves_in_pieces(const Datatype& type, int count, Specimen& specimen, Dice& dice) {
  ByteVector packed(specimen.packed.size());
  ByteVector unpacked = specimen.blank();
  const Buffer from = type.buffer(specimen.base_in(specimen.memory), count);
  const Buffer to = type.buffer(specimen.base_in(unpacked), count);
  ASSERT_EQ(from.size, packed.size());
  const int longest = 1 << dice(0, 10);
  for (std::size_t end = packed.size(); end != 0;) {
    const std::size_t size = std::min<std::size_t>(end, dice(1, longest));
    end -= size;
    from.read(end, Bytes(packed).subspan(end, size));
    to.write(end, ConstBytes(specimen.packed).subspan(end, size));
  }
  EXPECT_EQ(packed, specimen.packed);
  EXPECT_EQ(unpacked, specimen.unpacked);
}

TEST(Datatype, AgreesWithANaiveTypeMap) {
  for (std::uint64_t seed : seeds(3000)) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const auto [type, map] = random_type(dice, dice(1, 4));
    ASSERT_EQ(type->size(), map.size());
    ASSERT_EQ(type->lower_bound(), map.low());
    ASSERT_EQ(type->extent(), map.extent());
    const int count = dice(0, 3) ? dice(1, 3) : std::min<int>(40, 500 / (map.values.size() + 1));
    Specimen specimen(map, count, dice);
    const Ref<const Datatype> twin = Datatype::resized(*type, type->lower_bound(), type->extent());
    for (const Datatype* layout : {type.get(), twin.get()}) {
      ASSERT_EQ(layout->true_bounds(count).low, specimen.items.true_low());
      ASSERT_EQ(layout->true_bounds(count).high, specimen.items.true_high());
      expect_moves_in_pieces(*layout, count, specimen, dice);

      ByteVector copied = specimen.blank();
      copy(type->buffer(specimen.base_in(specimen.memory), count),
           layout->buffer(specimen.base_in(copied), count), specimen.packed.size());
      ASSERT_EQ(copied, specimen.unpacked);
    }
    if (HasFailure()) return;
  }
}

TEST(Datatype, CountsValuesAndConvertsThemInSignatureOrder) {
  for (std::uint64_t seed : seeds(400)) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const auto [type, map] = random_type(dice, dice(1, 3));
    Specimen specimen(map, 2, dice);
    ByteVector big_endian = specimen.packed;
    std::size_t bytes = 0;
    std::int64_t values = 0;
    for (const TypeMap::Value& value : specimen.items.values) {
      ASSERT_EQ(type->values_in(bytes + 1), value.bytes == 1 ? values + 1 : -1);
      std::reverse(big_endian.begin() + bytes, big_endian.begin() + bytes + value.bytes);
      bytes += value.bytes;
      ASSERT_EQ(type->values_in(bytes), ++values);
      ASSERT_EQ(type->bytes_of_values(values), bytes);
    }
    ByteVector external(2 * type->external_bytes());
    pack_external32(*type, specimen.base_in(specimen.memory), 2, external.data());
    ASSERT_EQ(external, big_endian);
    ByteVector unpacked = specimen.blank();
    unpack_external32(*type, specimen.base_in(unpacked), 2, external.data());
    ASSERT_EQ(unpacked, specimen.unpacked);
  }
}

// A body that several of them share counts once.
std::size_t count_steps(const std::vector<Ref<const Datatype>>& types) {
  std::vector<std::span<const Loop>> bodies;
  bodies.reserve(types.size());
  for (const auto& type : types) bodies.push_back(type->steps());
  std::set<const Loop*> steps;
  for (std::size_t next = 0; next < bodies.size(); ++next) {
    for (const Loop& step : std::span(bodies[next])) {
      if (steps.insert(&step).second && step.body) bodies.emplace_back(step.body->steps);
    }
  }
  return steps.size();
}

TEST(Datatype, ProgramDoesNotGrowWithCounts) {
  const auto nest = [](std::size_t count) {
    DatatypeBuilder record;
    const auto number = Datatype::basic(Element::float64);
    const auto letter = Datatype::basic(Element::int8);
    record.add(*number, 0, count, 16);
    record.add(*letter, -100, 3);
    Ref<const Datatype> type = record.finish();
    for (int level = 0; level < 2; ++level) type = Datatype::strided(*type, count, type->extent() + 8);
    return type;
  };
  EXPECT_EQ(count_steps({nest(3)}), count_steps({nest(100'000)}));
}

TEST(Datatype, NestedStructsTakeStepsInProportionToTheirNumber) {
  const auto number = Datatype::basic(Element::int32);
  std::vector<Ref<const Datatype>> chain{number};
  std::vector<std::int64_t> places{0};
  while (chain.size() < 5000) {
    places.push_back(places.back() + 8 + 4 * (chain.size() * chain.size() % 7));
    DatatypeBuilder builder;
    builder.add(*chain.back(), 0);
    builder.add(*number, places.back());
    chain.push_back(builder.finish());
  }
  EXPECT_LT(count_steps(chain), 33 * chain.size());
  std::vector<std::int64_t> visited;
  chain.back()->for_each_block(0, chain.back()->size(), [&](auto at, auto) { visited.push_back(at); });
  EXPECT_EQ(visited, places);
}

TEST(Datatype, RegularBlocksBecomeOneRun) {
  const auto number = Datatype::basic(Element::float64);
  DatatypeBuilder listed;
  for (int i = 0; i < 1000; ++i) listed.add(*number, 64 * i);
  for (const auto& type :
       {listed.finish(), Datatype::resized(*number, 0, 64), Datatype::strided(*number, 1000, 64)}) {
    std::vector<weft::Run> runs;
    type->for_each_run(0, 8000, [&](const weft::Run& run) { runs.push_back(run); });
    ASSERT_EQ(runs.size(), 1);
    EXPECT_EQ(std::tie(runs[0].offset, runs[0].stride, runs[0].count, runs[0].bytes),
              std::tuple(0, 64, 1000, 8));
  }
}

TEST(Datatype, RefusesSizesAndExtentsThatOverflow) {
  const auto huge = Datatype::contiguous(*Datatype::basic(Element::float64), std::size_t{1} << 58);
  EXPECT_THROW(Datatype::strided(*huge, 4, 0), Error);
  EXPECT_THROW(Datatype::strided(*huge, 2, INT64_MAX - 8), Error);
  EXPECT_THROW(Datatype::resized(*huge, 1, INT64_MAX), Error);
  EXPECT_THROW(huge->true_bounds(4), Error);
}

TEST(Datatype, CopiesStridedBlocksOfEverySmallSize) {
  Dice dice(1);
  for (int bytes = 1; bytes <= 140; ++bytes) {
    TypeMap map;
    for (int i = 0; i < 11; ++i) map.add(TypeMap::basic(1), i * (bytes + 3), bytes);
    Specimen specimen(map, 1, dice);
    ByteVector copied = specimen.blank();
    copy_strided(specimen.base_in(copied), bytes + 3, specimen.packed.data(), bytes, 11, bytes);
    ASSERT_EQ(copied, specimen.unpacked) << bytes;
  }
}

TEST(External32, NarrowsLongsAndWidensLongDoubles) {
  const auto narrow = Datatype::basic(Element::int64, 4);
  std::int64_t number = -2;
  ByteVector external(4);
  pack_external32(*narrow, &number, 1, external.data());
  EXPECT_EQ(external, (ByteVector{std::byte{0xff}, std::byte{0xff}, std::byte{0xff}, std::byte{0xfe}}));
  number = 0;
  unpack_external32(*narrow, &number, 1, external.data());
  EXPECT_EQ(number, -2);
  unpack_external32(*Datatype::basic(Element::uint64, 4), &number, 1, external.data());
  EXPECT_EQ(number, 0xfffffffe);

  const auto wide = Datatype::basic(Element::complex_long_double);
  const std::complex<long double> value(1.0L / 3, -1.5L);
  external.resize(32);
  pack_external32(*wide, &value, 1, external.data());
  ByteVector imaginary{std::byte{0xbf}, std::byte{0xff}, std::byte{0x80}};
  imaginary.resize(16);
  EXPECT_EQ(ByteVector(external.begin() + 16, external.end()), imaginary);
  std::complex<long double> back;
  unpack_external32(*wide, &back, 1, external.data());
  EXPECT_EQ(back, value);
}

// Runs a kernel at an odd address, at lengths around the vector widths, with each way to place its result.
template <class T>
void expect_kernel(Op op, Element element, T (*make)(Dice&), T (*expected)(T, T)) {
  SCOPED_TRACE(testing::Message() << "op " << static_cast<int>(op) << ", element "
                                  << static_cast<int>(element));
  Dice dice(7);
  for (int count : {0, 1, 2, 7, 33, 131}) {
    for (int target = 0; target < 3; ++target) {
      std::vector<T> values(3 * count);
      for (T& value : values) value = make(dice);
      std::vector<T> wanted = values;
      for (int i = 0; i < count; ++i) wanted[target * count + i] = expected(values[i], values[count + i]);
      const std::size_t bytes = count * sizeof(T);
      ByteVector room(3 * bytes + 1);
      std::byte* odd = room.data() + 1;
      copy_bytes(odd, values.data(), 3 * bytes);
      Reduction(op, element).apply(odd, odd + bytes, odd + target * bytes, bytes);
      copy_bytes(values.data(), odd, 3 * bytes);
      ASSERT_TRUE(values == wanted) << count << " values into operand " << target;
    }
  }
}

template <class T>
void expect_kernels(Element element = element_of<T>()) {
  const auto make = [](Dice& dice) { return static_cast<T>(dice(0, 3) ? dice(-100, 100) : 0); };
  const auto expect = [&](Op op, T (*expected)(T, T)) { expect_kernel<T>(op, element, make, expected); };
  expect(Op::sum, [](T a, T b) -> T { return a + b; });
  expect(Op::product, [](T a, T b) -> T { return 1U * a * b; });
  expect(Op::min, [](T a, T b) { return std::min(a, b); });
  expect(Op::max, [](T a, T b) { return std::max(a, b); });
  expect(Op::replace, [](T a, T) { return a; });
  expect(Op::no_op, [](T, T b) { return b; });
  if constexpr (std::is_integral_v<T>) {
    expect(Op::bit_and, [](T a, T b) -> T { return a & b; });
    expect(Op::bit_or, [](T a, T b) -> T { return a | b; });
    expect(Op::bit_xor, [](T a, T b) -> T { return a ^ b; });
    expect(Op::logical_and, [](T a, T b) -> T { return a && b; });
    expect(Op::logical_or, [](T a, T b) -> T { return a || b; });
    expect(Op::logical_xor, [](T a, T b) -> T { return !a != !b; });
  }
}

template <class Part>
void expect_complex_kernels() {
  using T = std::complex<Part>;
  const auto make = [](Dice& dice) { return T(dice(-9, 9), dice(-9, 9)); };
  expect_kernel<T>(Op::sum, element_of<T>(), make, [](T a, T b) { return a + b; });
  expect_kernel<T>(Op::product, element_of<T>(), make, [](T a, T b) { return a * b; });
}

template <class Value, class Index = int>
void expect_location_kernels(Element element) {
  struct [[gnu::packed]] T {
    bool operator==(const T& other) const { return value == other.value && index == other.index; }
    Value value;
    Index index;
  };
  const auto make = [](Dice& dice) {
    return T{static_cast<Value>(dice(-2, 2)), static_cast<Index>(dice(0, 9))};
  };
  expect_kernel<T>(Op::min_loc, element, make, [](T a, T b) {
    return a.value < b.value || (a.value == b.value && a.index < b.index) ? a : b;
  });
  expect_kernel<T>(Op::max_loc, element, make, [](T a, T b) {
    return a.value > b.value || (a.value == b.value && a.index < b.index) ? a : b;
  });
}

TEST(Reduction, KernelsAgreeWithPlainArithmetic) {
  expect_kernels<std::int8_t>();
  expect_kernels<std::uint8_t>();
  expect_kernels<std::int16_t>();
  expect_kernels<std::uint16_t>();
  expect_kernels<std::int32_t>();
  expect_kernels<std::uint32_t>();
  expect_kernels<std::int64_t>();
  expect_kernels<std::uint64_t>();
  expect_kernels<float>();
  expect_kernels<double>();
  expect_kernels<long double>();
  expect_kernels<Quad>(Element::float128);
  expect_complex_kernels<float>();
  expect_complex_kernels<double>();
  expect_complex_kernels<long double>();
  expect_location_kernels<short>(Element::short_int);
  expect_location_kernels<int>(Element::int_int);
  expect_location_kernels<long>(Element::long_int);
  expect_location_kernels<float>(Element::float_int);
  expect_location_kernels<double>(Element::double_int);
  expect_location_kernels<long double>(Element::long_double_int);
  expect_location_kernels<float, float>(Element::float_float);
  expect_location_kernels<double, double>(Element::double_double);
}

TEST(Reduction, ALongDoubleDoesNotDependOnWhatItOverwrites) {
  const long double operands[] = {1.5L, 2.5L};
  ByteVector results[] = {ByteVector(sizeof(long double)), ByteVector(sizeof(long double), std::byte{0xff})};
  for (ByteVector& result : results)
    Reduction(Op::sum, Element::long_double).apply(&operands[0], &operands[1], result.data(), result.size());
  EXPECT_EQ(results[0], results[1]);
}

TEST(Reduction, HasNoKernelForWhatTheStandardLeavesOut) {
  EXPECT_FALSE(find_kernel(Op::bit_and, Element::float64));
  EXPECT_FALSE(find_kernel(Op::max, Element::complex_float32));
  EXPECT_FALSE(find_kernel(Op::sum, Element::logical8));
  EXPECT_FALSE(find_kernel(Op::min_loc, Element::int32));
  EXPECT_FALSE(find_kernel(Op::replace, Element::mixed));
  EXPECT_FALSE(find_kernel(static_cast<Op>(200), Element::int32));
  EXPECT_FALSE(find_kernel(Op::sum, static_cast<Element>(200)));
  EXPECT_THROW(Reduction(Op::sum, Element::double_int), Error);
}

TEST(Reduction, GivesAUserFunctionItsOwnLayoutInOperandOrder) {
  // Each item is one int, at index 1 of `stride` of them.
  const auto subtract = [](const UserFunction& self, void* in, void* inout, std::size_t count) {
    for (std::size_t i = 0, at = 1; i < count; ++i, at += self.type_handle)
      static_cast<int*>(inout)[at] = static_cast<int*>(in)[at] - static_cast<int*>(inout)[at];
  };
  const auto number = Datatype::basic(Element::int32);
  DatatypeBuilder shifted;
  shifted.add(*number, 4);
  const auto item = shifted.finish();
  for (std::uintptr_t stride : {1, 3}) {
    const Reduction reduction({subtract, nullptr, stride}, false, *Datatype::resized(*item, 0, 4 * stride));
    for (int target = 0; target < 3; ++target) {
      std::vector<int> operands[] = {{10, 20, 30}, {1, 2, 3}, {0, 0, 0}};
      reduction.apply(operands[0].data(), operands[1].data(), operands[target].data(), 12);
      EXPECT_EQ(operands[target], (std::vector{9, 18, 27}));
    }
  }
}

}  // namespace
}  // namespace weft::test
