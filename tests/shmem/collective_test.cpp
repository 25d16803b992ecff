// The heap, teams, contexts and collectives.
#include <sys/mman.h>

#include <cstring>
#include <numeric>

#include "tests/shmem/support.hpp"

namespace weft::test {
namespace {

using Ints = std::vector<int>;
constexpr size_t mebibyte = 1 << 20;

TEST(Heap, BlocksAreAlignedAndAtTheSamePlaceOnEveryPe) {
  const Block<char> odd(3);
  for (const size_t alignment : {size_t{1}, size_t{8}, size_t{4096}, 16 * mebibyte}) {
    auto* block = static_cast<int*>(shmem_align(alignment, 40));
    EXPECT_EQ(reinterpret_cast<uintptr_t>(block) % std::max(alignment, alignof(max_align_t)), 0U);
    shmem_int_p(block, me(), right());
    shmem_barrier_all();
    EXPECT_EQ(*block, left());
    shmem_free(block);
  }
}

TEST(Heap, ZeroBytesAndNullAreNoAction) {
  EXPECT_EQ(shmem_malloc(0), nullptr);
  EXPECT_EQ(shmem_calloc(0, 8), nullptr);
  EXPECT_EQ(shmem_realloc(shmem_malloc_with_hints(8, SHMEM_MALLOC_ATOMICS_REMOTE), 0), nullptr);
  if (me() == 0) shmem_free(nullptr);
}

TEST(Heap, CallocZeroesWhatWasUsedBefore) {
  for (const size_t bytes : {size_t{100}, 3 * mebibyte, 70 * mebibyte}) {
    const size_t probes[] = {0, bytes / 2, bytes - 1};
    auto* used = static_cast<char*>(shmalloc(bytes));
    for (const size_t probe : probes) used[probe] = 1;
    // The kernel does not take locked pages back on advice.
    mlock(used + bytes / 2, 1);
    shfree(used);
    const Block<char> zeroed(bytes);
    munlock(used + bytes / 2, 1);
    ASSERT_EQ(zeroed.get(), used);
    for (const size_t probe : probes) EXPECT_EQ(shmem_char_g(zeroed + probe, right()), 0);
  }
}

TEST(Heap, ReallocKeepsTheContentsWhereverTheBlockGoes) {
  auto* block = static_cast<int*>(shmem_realloc(nullptr, 400));
  std::iota(block, block + 100, me());
  const Block<char> in_the_way;
  for (const size_t bytes : {size_t{40'000}, 80 * mebibyte, size_t{400}}) {
    block = static_cast<int*>(shmem_realloc(block, bytes));
    EXPECT_EQ(shmem_int_g(block + 99, right()), right() + 99);
  }
  shmem_free(block);
}

TEST(Queries, APointerExistsExactlyForTheSharedTeam) {
  const Block<int> cell;
  *cell = me();
  shmem_barrier_all();
  for (int pe = 0; pe < pes(); ++pe) {
    const int sharer = shmem_team_translate_pe(SHMEM_TEAM_WORLD, pe, SHMEM_TEAM_SHARED);
    const auto* pointer = static_cast<int*>(shmem_ptr(cell, pe));
    EXPECT_EQ(pointer ? *pointer : -1, sharer >= 0 ? pe : -1);
    EXPECT_EQ(shmem_team_ptr(SHMEM_TEAM_SHARED, cell, sharer), pointer);
  }
  EXPECT_EQ(shmem_ptr(cell, me()), cell.get());
  EXPECT_EQ(shmem_team_ptr(SHMEM_TEAM_INVALID, cell, 0), nullptr);
  const char* transports = std::getenv("WEFT_TRANSPORTS");
  if (transports) {
    EXPECT_EQ(shmem_team_n_pes(SHMEM_TEAM_SHARED), std::strstr(transports, "shm") ? pes() : 1);
  }
}

TEST(Queries, AnswerNoForWhatCannotBeReached) {
  static int variable;
  int local = 0;
  EXPECT_EQ(shmem_addr_accessible(&variable, right()), 1);
  EXPECT_EQ(shmem_addr_accessible(&variable, pes()), 0);
  EXPECT_EQ(shmem_addr_accessible(&local, right()), 0);
  EXPECT_EQ(shmem_ptr(&local, right()), nullptr);
  EXPECT_EQ((Ints{shmem_pe_accessible(-1), shmem_pe_accessible(right()), shmem_pe_accessible(pes())}),
            (Ints{0, 1, 0}));
}

TEST(Queries, DescribeTheLibrary) {
  Ints numbers(4);
  char name[SHMEM_MAX_NAME_LEN];
  shmem_info_get_version(&numbers[0], &numbers[1]);
  shmem_query_thread(&numbers[2]);
  shmem_query_initialized(&numbers[3]);
  shmem_info_get_name(name);
  EXPECT_EQ(numbers, (Ints{1, 6, SHMEM_THREAD_MULTIPLE, 1}));
  EXPECT_STREQ(name, SHMEM_VENDOR_STRING);
}

// The world's numbers of a team's PEs, by way of a collective on it.
Ints members_of(shmem_team_t team) {
  static int mine;
  static int all[64];
  mine = me();
  EXPECT_EQ(shmem_int_fcollect(team, all, &mine, 1), 0);
  return {all, all + shmem_team_n_pes(team)};
}

TEST(Teams, AStridedSplitMayRunBackwardsAndBeSplitAgain) {
  const shmem_team_config_t asked{3};
  shmem_team_config_t given{};
  shmem_team_t backwards = SHMEM_TEAM_INVALID;
  shmem_team_t last = SHMEM_TEAM_INVALID;
  const int size = (pes() + 1) / 2;
  ASSERT_EQ(shmem_team_split_strided(SHMEM_TEAM_WORLD, pes() - 1, -2, size, &asked, SHMEM_TEAM_NUM_CONTEXTS,
                                     &backwards),
            0);
  const int distance = pes() - 1 - me();
  ASSERT_EQ(shmem_team_my_pe(backwards), distance % 2 == 0 ? distance / 2 : -1);
  if (backwards == SHMEM_TEAM_INVALID) return;
  const Ints members = members_of(backwards);
  for (int pe = 0; pe < size; ++pe) {
    EXPECT_EQ(members[pe], pes() - 1 - 2 * pe);
    EXPECT_EQ(shmem_team_translate_pe(backwards, pe, SHMEM_TEAM_WORLD), members[pe]);
  }
  EXPECT_EQ(shmem_team_get_config(backwards, SHMEM_TEAM_NUM_CONTEXTS, &given), 0);
  EXPECT_EQ(given.num_contexts, 3);
  ASSERT_EQ(shmem_team_split_strided(backwards, size - 1, 0, 1, nullptr, 0, &last), 0);
  EXPECT_EQ(last != SHMEM_TEAM_INVALID, me() == members.back());
  shmem_team_destroy(backwards);
  shmem_team_destroy(last);
}

TEST(Teams, AGridHasRowsAndColumnsEvenWhenItIsRagged) {
  for (const int width : {1, 3, 100}) {
    shmem_team_t row = SHMEM_TEAM_INVALID;
    shmem_team_t column = SHMEM_TEAM_INVALID;
    ASSERT_EQ(shmem_team_split_2d(SHMEM_TEAM_WORLD, width, nullptr, 0, &row, nullptr, 0, &column), 0);
    Ints in_row;
    Ints in_column;
    for (int pe = 0; pe < pes(); ++pe) {
      if (pe / width == me() / width) in_row.push_back(pe);
      if (pe % width == me() % width) in_column.push_back(pe);
    }
    EXPECT_EQ(members_of(row), in_row);
    EXPECT_EQ(members_of(column), in_column);
    shmem_team_destroy(row);
    shmem_team_destroy(column);
  }
}

TEST(Teams, AnImpossibleSplitFailsOnEveryPe) {
  const shmem_team_config_t config{me() == 0 ? -1 : 1};
  const Ints requests[] = {{0, 1, pes() + 1, 0}, {-1, 1, 1, 0}, {0, 0, 2, 0},
                           {0, 1, 0, 0},         {0, -1, 2, 0}, {0, 1, pes(), SHMEM_TEAM_NUM_CONTEXTS}};
  for (const Ints& request : requests) {
    shmem_team_t team = SHMEM_TEAM_WORLD;
    EXPECT_NE(shmem_team_split_strided(SHMEM_TEAM_WORLD, request[0], request[1], request[2], &config,
                                       request[3], &team),
              0);
    EXPECT_EQ(team, SHMEM_TEAM_INVALID);
  }
}

TEST(Contexts, NumberPesAsTheirTeamDoesAndEndWithIt) {
  const Block<int> cell;
  shmem_team_t reversed = SHMEM_TEAM_INVALID;
  shmem_team_t found = SHMEM_TEAM_INVALID;
  shmem_ctx_t ctx = SHMEM_CTX_INVALID;
  const shmem_ctx_session_config_t session{1};
  ASSERT_EQ(shmem_team_split_strided(SHMEM_TEAM_WORLD, pes() - 1, -1, pes(), nullptr, 0, &reversed), 0);
  ASSERT_EQ(shmem_team_create_ctx(reversed, SHMEM_CTX_SERIALIZED, &ctx), 0);
  EXPECT_EQ(shmem_ctx_get_team(ctx, &found), 0);
  EXPECT_EQ(found, reversed);
  shmem_ctx_session_start(ctx, SHMEM_CTX_SESSION_BATCH, &session, SHMEM_CTX_SESSION_TOTAL_OPS);
  shmem_ctx_int_p(ctx, cell, me(), me());
  shmem_ctx_session_stop(ctx);
  shmem_team_destroy(reversed);
  shmem_sync_all();
  EXPECT_EQ(*cell, pes() - 1 - me());

  EXPECT_NE(shmem_team_create_ctx(SHMEM_TEAM_INVALID, 0, &ctx), 0);
  EXPECT_EQ(ctx, SHMEM_CTX_INVALID);
  shmem_ctx_quiet(ctx);
  shmem_ctx_fence(ctx);
  shmem_ctx_destroy(ctx);
}

TEST(Collectives, OnlyATeamsBroadcastWritesTheRootsDest) {
  static long sync[SHMEM_BCAST_SYNC_SIZE];
  const Block<int> source(2);
  const Block<int> dest(2);
  const int root = pes() - 1;
  source[0] = source[1] = me() + 1;
  shmem_int_broadcast(SHMEM_TEAM_WORLD, dest, source, 1, root);
  shmem_broadcast32(dest + 1, source, 1, root, 0, 0, pes(), sync);
  EXPECT_EQ(dest.values(), (Ints{pes(), me() == root ? 0 : pes()}));
}

TEST(Collectives, CollectJoinsUnequalShares) {
  const Block<int> source(pes());
  const Block<int> dest(pes() * (pes() - 1) / 2 + 1);
  std::fill_n(source.get(), pes(), me());
  shmem_int_collect(SHMEM_TEAM_WORLD, dest, source, me());
  Ints expected;
  for (int pe = 0; pe < pes(); ++pe) expected.insert(expected.end(), pe, pe);
  expected.push_back(0);
  EXPECT_EQ(dest.values(), expected);
}

TEST(Collectives, ExchangesMayOverwriteTheirSource) {
  for (const int count : {1, 20'000}) {
    for (const auto exchange : {shmem_int_collect, shmem_int_fcollect, shmem_int_alltoall}) {
      const Block<int> cells(count * pes());
      std::fill_n(cells.get(), count * pes(), me());
      exchange(SHMEM_TEAM_WORLD, cells, cells, count);
      Ints expected;
      for (int pe = 0; pe < pes(); ++pe) expected.insert(expected.end(), count, pe);
      EXPECT_TRUE(cells.values() == expected);
    }
  }
}

TEST(Collectives, AlltoallWithAndWithoutStrides) {
  for (const auto& [dst, sst] : {std::pair{1, 1}, {2, 1}, {1, 3}, {3, 2}}) {
    const int count = 2 * pes();
    const Block<int> source(count * sst);
    const Block<int> dest(count * dst);
    Ints expected = dest.values();
    for (int index = 0; index < count; ++index) {
      source[index * sst] = 100 * me() + index;
      expected[index * dst] = 100 * (index / 2) + 2 * me() + index % 2;
    }
    if (dst == sst) {
      shmem_alltoallmem(SHMEM_TEAM_WORLD, dest, source, 2 * sizeof(int));
    } else {
      shmem_int_alltoalls(SHMEM_TEAM_WORLD, dest, source, dst, sst, 2);
    }
    EXPECT_EQ(dest.values(), expected);
  }
}

template <class T, class Combine>
void fold(int (*routine)(shmem_team_t, T*, const T*, size_t), Combine combine) {
  const auto share = [](int pe) { return pe == 1 ? T(-1) : T(pe % 3 + 1); };
  static T cells[3];
  cells[0] = cells[1] = cells[2] = share(me());
  T expected = share(0);
  for (int pe = 1; pe < pes(); ++pe) expected = T(combine(expected, share(pe)));
  EXPECT_EQ(routine(SHMEM_TEAM_WORLD, cells, cells, 2), 0);
  EXPECT_TRUE(cells[0] == expected && cells[1] == expected && cells[2] == share(me()));
}

TEST(Collectives, ReductionsKnowEachTypeAndOperation) {
#define MAXIMUM(unused, T, N) fold<T>(shmem##N##_max_reduce, [](auto a, auto b) { return std::max(a, b); });
  WEFT_SHMEM_RMA_NAMES(MAXIMUM, )
#undef MAXIMUM
  fold(shmem_float_min_reduce, [](float a, float b) { return std::min(a, b); });
  fold(shmem_char_sum_reduce, std::plus());
  fold(shmem_complexf_sum_reduce, std::plus());
  fold(shmem_complexd_prod_reduce, std::multiplies());
  fold(shmem_uchar_and_reduce, std::bit_and());
  fold(shmem_int16_or_reduce, std::bit_or());
  fold(shmem_size_xor_reduce, std::bit_xor());
}

TEST(Collectives, ScansSumTheLowerPes) {
  const Block<int> cells(3);
  cells[0] = cells[2] = me() + 1;
  shmem_int_sum_inscan(SHMEM_TEAM_WORLD, cells + 1, cells, 1);
  shmem_int_sum_exscan(SHMEM_TEAM_WORLD, cells + 2, cells + 2, 1);
  EXPECT_EQ(cells.values(), (Ints{me() + 1, (me() + 1) * (me() + 2) / 2, me() * (me() + 1) / 2}));
}

TEST(ActiveSets, LeaveOtherPesOut) {
  static long sync[SHMEM_SYNC_SIZE];
  static int work[SHMEM_REDUCE_MIN_WRKDATA_SIZE];
  const int size = (pes() + 1) / 2;
  const bool inside = me() % 2 == 0;
  const Block<int> source(size);
  const Block<int> dest(size);
  std::fill_n(source.get(), size, me());
  Ints evens(size);
  for (int index = 0; index < size && inside; ++index) evens[index] = 2 * index;
  for (const auto gather : {shmem_collect32, shmem_fcollect32, shmem_alltoall32}) {
    std::fill_n(dest.get(), size, 0);
    shmem_sync(0, 1, size, sync);
    gather(dest, source, 1, 0, 1, size, sync);
    EXPECT_EQ(dest.values(), evens);
  }
  shmem_int_sum_to_all(dest, source, 1, 0, 1, size, work, sync);
  EXPECT_EQ(*dest, inside ? size * (size - 1) : 0);
  shmem_sync_all();
  if (inside) shmem_int_p(dest, -1, (me() + 2) % (2 * size));
  shmem_barrier(0, 1, size, sync);
  EXPECT_EQ(*dest, inside ? -1 : 0);
  EXPECT_EQ(std::count(sync, sync + SHMEM_SYNC_SIZE, SHMEM_SYNC_VALUE), SHMEM_SYNC_SIZE);
}

}  // namespace
}  // namespace weft::test
