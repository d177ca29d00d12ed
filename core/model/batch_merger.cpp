#include "model/batch_merger.h"

#include "base/hot_loop.h"

namespace tokenmill {
namespace {

constexpr uint32_t kNoPair = MergeTable::kNoRank << BatchMerger::kPositionBits;

// The numbers -1, 0, 1, 2 and so on. One memcpy from here fills a block of `previous_` or `next_` links.
struct Counting {
  uint16_t from_minus_one[BatchMerger::kPositions + 2] = {};
  constexpr Counting() {
    for (size_t i = 0; i < std::size(from_minus_one); ++i) from_minus_one[i] = static_cast<uint16_t>(i - 1);
  }
};
constexpr Counting kCounting;

}  // namespace

inline void BatchMerger::open_blocks(size_t symbol_count) {
  size_t at = used_;
  do {
    std::fill_n(pairs_ + at, kBlock, kNoPair);
    std::memcpy(previous_ + at, kCounting.from_minus_one + at, kBlock * sizeof *previous_);
    std::memcpy(next_ + at, kCounting.from_minus_one + at + 2, kBlock * sizeof *next_);
    at += kBlock;
  } while (at <= used_ + symbol_count);
}

inline size_t BatchMerger::close_word(size_t symbol_count, size_t size) {
  const uint16_t first = static_cast<uint16_t>(used_), end = static_cast<uint16_t>(used_ + symbol_count);
  ids_[end] = MergeTable::kSentinel;
  starts_[end] = static_cast<uint32_t>(size);
  previous_[first] = end;
  used_ = (end / kBlock + 1) * kBlock;
  words_[word_count_] = {first, end};
  return word_count_++;
}

size_t BatchMerger::add_word(size_t symbol_count, size_t size) {
  open_blocks(symbol_count);
  for (size_t i = 0; i + 1 < symbol_count; i += kBlock) {
    std::memcpy(to_look_up_ + lookup_count_ + i, kCounting.from_minus_one + used_ + i + 1, kBlock * sizeof(uint16_t));
  }
  lookup_count_ += symbol_count - 1;
  return close_word(symbol_count, size);
}

size_t BatchMerger::add_ascii_word(Bytes word, const AsciiPairs& pairs) {
  open_blocks(word.size());
  const uint32_t first = static_cast<uint32_t>(used_), last = static_cast<uint32_t>(word.size() - 1);
  for (uint32_t i = 0; i < last; ++i) {
    ids_[first + i] = pairs.ids[word[i]];
    starts_[first + i] = i;
    pairs_[first + i] = pairs.ranks[word[i]][word[i + 1]] << kPositionBits | (first + i);
  }
  ids_[first + last] = pairs.ids[word[last]];
  starts_[first + last] = last;
  return close_word(word.size(), word.size());
}

TOKENMILL_HOT_LOOP void BatchMerger::merge() {
  const MergeTable table = table_;  // a copy that no store below can alias
  MergeTable::Probe probes[kPositions];
  uint32_t best[kMostWords];
  Word active[kMostWords];
  std::copy_n(words_, word_count_, active);

  for (size_t active_count = word_count_, lookups = lookup_count_; active_count != 0;) {
    for (size_t i = 0; i < lookups; ++i) probes[i] = table.probe(ids_[to_look_up_[i]], ids_[next_[to_look_up_[i]]]);
    for (size_t i = 0; i < lookups; ++i) pairs_[to_look_up_[i]] = probes[i].rank() << kPositionBits | to_look_up_[i];

    size_t still_active = 0;
    for (const Word word : std::span(active, active_count)) {
      uint32_t pair = kNoPair;
      const uint32_t* block = pairs_ + word.first;
      do {
#pragma GCC unroll 1  // unrolled first, it is vectorized badly
        for (size_t i = 0; i < kBlock; ++i) pair = std::min(pair, block[i]);
      } while ((block += kBlock) < pairs_ + word.end);
      best[still_active] = pair;
      active[still_active] = word;
      still_active += pair != kNoPair;
    }
    active_count = still_active;

    lookups = 0;
    for (size_t i = 0; i < active_count; ++i) {
      const uint16_t left = best[i] % kPositions, right = next_[left], before = previous_[left], after = next_[right];
      ids_[left] = table.merged(ids_[left], ids_[right], best[i] >> kPositionBits);
      next_[left] = after;
      previous_[after] = left;
      pairs_[left] = pairs_[right] = kNoPair;
      // Look up the two new pairs. At a word's edge there is no pair, so the count stays and the entry is overwritten.
      to_look_up_[lookups] = before;
      lookups += before != active[i].end;
      to_look_up_[lookups] = left;
      lookups += after != active[i].end;
      table.prefetch_bucket(ids_[before], ids_[left]);
      table.prefetch_bucket(ids_[left], ids_[after]);
    }
  }
}

// A symbol that is merged away keeps its old links. The last merge's right side is the only one whose links point to
// both the word's first symbol and its end.
std::optional<uint32_t> BatchMerger::last_right_part(size_t word) const {
  const auto [first, end] = words_[word];
  for (size_t at = first + 1; next_[first] == end && at < end; ++at) {
    if (previous_[at] == first && next_[at] == end) return ids_[at];
  }
  return std::nullopt;
}

}  // namespace tokenmill
