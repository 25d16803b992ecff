#include "osc/operation.hpp"

namespace weft::osc {
namespace {

// If the word is no longer what was `seen`, this fails and updates that.
template <class Word>
bool try_swap(Word* word, Word& seen, Word wanted) {
  return wanted == seen ||
         __atomic_compare_exchange_n(word, &seen, wanted, true, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

// Applies an atomic operation to one block after another, using up its operand and filling its result.
class Updater {
 public:
  Updater(const Operation& operation, std::byte* base, const std::byte* operand, std::byte* result,
          Control* contended)
      : operation_(operation),
        kernel_(find_kernel(operation.op, operation.element)),
        unit_bytes_(element_bytes(operation.element)),
        base_(base),
        operand_(operand),
        result_(operation.fetches() ? result : nullptr),
        contended_(contended) {}

  void update(std::int64_t offset, std::size_t bytes) {
    std::byte* block = displaced(base_, offset);
    if (!contended_) return update_alone(block, bytes);
    const auto address = reinterpret_cast<std::uintptr_t>(block);
    if (!is_word_size(unit_bytes_) || (address & (unit_bytes_ - 1)) != 0) {
      hold_mutex();
      return update_alone(block, bytes);
    }
    for (std::size_t done = 0, stretch = 0; done < bytes; done += stretch) {
      const std::uint64_t at = offset + done;
      if (!contended_->is_lock_free(at)) hold_mutex();
      const bool lock_free = contended_->is_lock_free(at);
      stretch = (contended_->bytes_alike(at, bytes - done, lock_free) + unit_bytes_ - 1) & -unit_bytes_;
      lock_free ? update_lock_free(block + done, stretch) : update_alone(block + done, stretch);
    }
  }

  // For pairs with padding between value and index, whose blocks are not whole elements.
  void update_split(std::span<const Run> runs, std::size_t bytes) {
    if (contended_) hold_mutex();
    std::byte packed[max_piece_bytes];
    rma::gather_runs(base_, runs, packed);
    update_alone(packed, bytes);
    if (operation_.op != Op::no_op) rma::scatter_runs(base_, runs, packed);
  }

 private:
  void hold_mutex() {
    if (!held_) held_ = std::unique_lock(contended_->updates);
  }

  // One atomic instruction covers all the narrow elements of an aligned 8 bytes.
  void update_lock_free(std::byte* block, std::size_t bytes) {
    const std::size_t head = std::min(bytes, -reinterpret_cast<std::uintptr_t>(block) % 8);
    const std::size_t middle = (bytes - head) / 8 * 8;
    update_narrow(block, head);
    update_words<std::uint64_t>(block + head, middle);
    update_narrow(block + head + middle, bytes - head - middle);
  }

  void combine(const std::byte* operand, const void* old, void* out, std::size_t bytes) const {
    if (!operation_.is_compare()) return kernel_(operand, old, out, bytes);
    std::memmove(out, std::memcmp(old, operand + bytes, bytes) == 0 ? operand : old, bytes);
  }

  void advance(const void* old, std::size_t bytes) {
    operand_ = displaced(operand_, bytes);
    if (!result_) return;
    copy_bytes(result_, old, bytes);
    result_ += bytes;
  }

  void update_alone(std::byte* block, std::size_t bytes) {
    const std::byte* operand = operand_;
    advance(block, bytes);
    combine(operand, block, block, bytes);
  }

  void update_narrow(std::byte* block, std::size_t bytes) {
    if (unit_bytes_ == 1) update_words<std::uint8_t>(block, bytes);
    if (unit_bytes_ == 2) update_words<std::uint16_t>(block, bytes);
    if (unit_bytes_ == 4) update_words<std::uint32_t>(block, bytes);
  }

  // The vector kernel works on a snapshot of a batch, and each word is then swapped in if it has not changed.
  template <class Word>
  void update_words(std::byte* block, std::size_t bytes) {
    constexpr std::size_t batch = 32;
    auto* words = reinterpret_cast<Word*>(block);
    for (std::size_t left = bytes / sizeof(Word); left != 0;) {
      const std::size_t count = std::min(left, batch);
      Word seen[batch];
      Word wanted[batch];
      if (operation_.op == Op::replace && !result_) {
        std::memcpy(wanted, operand_, count * sizeof(Word));
        for (std::size_t i = 0; i < count; ++i) __atomic_store_n(words + i, wanted[i], __ATOMIC_RELEASE);
      } else {
        for (std::size_t i = 0; i < count; ++i) seen[i] = __atomic_load_n(words + i, __ATOMIC_ACQUIRE);
        combine(operand_, seen, wanted, count * sizeof(Word));
        for (std::size_t i = 0; i < count; ++i) {
          while (!try_swap(words + i, seen[i], wanted[i]))
            combine(operand_ + i * sizeof(Word), seen + i, wanted + i, sizeof(Word));
        }
      }
      advance(seen, count * sizeof(Word));
      words += count;
      left -= count;
    }
  }

  Operation operation_;
  Kernel kernel_;
  std::size_t unit_bytes_;
  std::byte* base_;
  const std::byte* operand_;
  std::byte* result_;
  Control* contended_;
  std::unique_lock<HostMutex> held_;
};

template <class Word>
bool try_any_operation(const Operation& operation, std::byte* element, const void* operand,
                       const void* compare, void* result) {
  if (try_one_instruction<Word>(operation, element, operand, compare, result)) return true;
  const Kernel kernel = find_kernel(operation.op, operation.element);
  if (!kernel || reinterpret_cast<std::uintptr_t>(element) % sizeof(Word) != 0) return false;
  auto* word = reinterpret_cast<Word*>(element);
  Word old = __atomic_load_n(word, __ATOMIC_SEQ_CST);
  Word wanted = 0;
  do {
    kernel(operand, &old, &wanted, sizeof(Word));
  } while (!try_swap(word, old, wanted));
  if (operation.fetches()) std::memcpy(result, &old, sizeof(Word));
  return true;
}

}  // namespace

bool try_unusual_word(Operation operation, std::size_t bytes, std::byte* element, const void* operand,
                      const void* compare, void* result) {
  if (!operation.is_one_word(bytes)) return false;
  const auto attempt = bytes == 1   ? try_any_operation<std::uint8_t>
                       : bytes == 2 ? try_any_operation<std::uint16_t>
                       : bytes == 4 ? try_any_operation<std::uint32_t>
                                    : try_any_operation<std::uint64_t>;
  return attempt(operation, element, operand, compare, result);
}

void apply(const Operation& operation, std::byte* base, std::span<const Run> runs, const std::byte* operand,
           std::byte* result, Control* contended) {
  const std::size_t unit_bytes = element_bytes(operation.element);
  std::size_t bytes = 0;
  for (const Run& run : runs) bytes += run.count * run.bytes;
  if (operation.is_one_word(bytes)) {
    if (contended) contended->go_lock_free(runs[0].offset);
    if (runs[0].bytes == bytes && try_word(operation, bytes, displaced(base, runs[0].offset), operand,
                                           displaced(operand, bytes), result))
      return;
  }
  Updater updater(operation, base, operand, result, contended);
  if (std::any_of(runs.begin(), runs.end(), [&](const Run& run) { return run.bytes % unit_bytes != 0; }))
    return updater.update_split(runs, bytes);
  for (const Run& run : runs) {
    for (std::int64_t i = 0; i < static_cast<std::int64_t>(run.count); ++i)
      updater.update(run.offset + i * run.stride, run.bytes);
  }
}

bool Pieces::next() {
  offset_ += bytes_;
  if (offset_ == total_bytes_) return false;
  // How many runs a stretch has is known only by walking it, so each piece starts from what suited the last.
  for (bool fitted = false; !fitted;) {
    bytes_ = total_bytes_ - offset_;
    if (bytes_ > guess_bytes_) bytes_ = std::max(unit_bytes_, guess_bytes_ - guess_bytes_ % unit_bytes_);
    walk();
    const std::size_t needed = bytes_ + run_count_ * sizeof(Run);
    fitted = needed <= max_piece_bytes;
    if (!fitted || offset_ + bytes_ != total_bytes_)
      guess_bytes_ = bytes_ * (max_piece_bytes - 2 * sizeof(Run)) / needed;
  }
  return true;
}

void Pieces::walk() {
  const auto origin = reinterpret_cast<std::uintptr_t>(whole_.base);
  run_count_ = 0;
  const auto add = [&](Run run) {
    run.offset = static_cast<std::int64_t>(origin + run.offset);
    if (run_count_ < runs_.size()) runs_[run_count_] = run;
    ++run_count_;
  };
  if (whole_.layout) return whole_.layout->for_each_run(offset_, bytes_, add);
  add({static_cast<std::int64_t>(offset_), 0, 1, bytes_});
}

}  // namespace weft::osc
