#include "model/merging.h"

#include "base/hot_loop.h"

namespace tokenmill {

TOKENMILL_HOT_LOOP void StepwiseMerger::merge(const MergeTable& shared_table,
                                              std::span<const std::span<Symbol>> words) {
  constexpr int32_t kNone = MergeTable::kNoRank << kPositionBits;
  const MergeTable table = shared_table;  // a copy that no store below can alias
  Question* asked = questions_;
  const auto ask = [&](Word& word, uint32_t left, uint32_t right) {
    *asked = {{nullptr, MergeTable::pair_of(word.ids[left], word.ids[right])}, &word, left};
  };

  Word* active[kMostWords];
  size_t active_count = 0;
  for (const std::span<Symbol> symbols : words) {
    Word& word = *(active[active_count] = &words_[active_count]);
    ++active_count;
    word.symbols = symbols.data();
    const uint32_t count = word.count = static_cast<uint32_t>(symbols.size());
    for (uint32_t block = 0; block < count; block += kScanBlock) std::fill_n(word.pairs + block, kScanBlock, kNone);
    word.ids[0] = word.ids[count + 1] = MergeTable::kSentinel;
    for (uint32_t i = 1; i <= count; ++i) {
      word.ids[i] = symbols[i - 1].id;
      word.previous[i] = static_cast<uint8_t>(i - 1);
      word.next[i] = static_cast<uint8_t>(i + 1);
    }
    for (uint32_t i = 1; i < count; ++i, ++asked) ask(word, i, i + 1);
  }

  while (active_count != 0) {
    for (Question& question : std::span(questions_, asked)) question.probe = table.probe(question.probe.pair);
    for (const Question& question : std::span(questions_, asked)) {
      const uint32_t rank = question.probe.rank();
      memory::prefetch(question.word->merged[question.position] = &table.merged(question.probe));
      question.word->pairs[question.position] = static_cast<int32_t>(rank << kPositionBits | question.position);
    }
    asked = questions_;

    size_t still_active = 0;
    for (Word* word : std::span(active, active_count)) {
      int32_t best = kNone;
      for (const int32_t* block = word->pairs; block < word->pairs + word->count; block += kScanBlock) {
        for (size_t i = 0; i < kScanBlock; ++i) best = std::min(best, block[i]);
      }
      word->best = static_cast<uint32_t>(best);
      active[still_active] = word;
      still_active += best != kNone;
    }
    active_count = still_active;

    for (Word* each : std::span(active, active_count)) {
      Word& word = *each;
      const uint32_t left = word.best % (1 << kPositionBits), right = word.next[left];
      const uint32_t before = word.previous[left], after = word.next[right];
      Symbol* const symbols = word.symbols;
      word.ids[left] = *word.merged[left];
      symbols[left - 1] = {word.ids[left], symbols[left - 1].length + std::exchange(symbols[right - 1].length, 0)};
      word.next[left] = static_cast<uint8_t>(after);
      word.previous[after] = static_cast<uint8_t>(left);
      word.pairs[left] = word.pairs[right] = kNone;
      // A question about a sentinel is written over by the next one.
      ask(word, before, left);
      asked += before != 0;
      ask(word, left, after);
      asked += after <= word.count;
    }
  }
}

void QueueMerger::merge(const MergeTable& table, std::span<Symbol> symbols, double dropout, Random& random) {
  const uint32_t count = static_cast<uint32_t>(symbols.size());
  const auto rank_at = [&](uint32_t left) {
    const bool is_pair = left < count && symbols[left].length != 0 && links_[left].next < count;
    return is_pair ? table.rank(symbols[left].id, symbols[links_[left].next].id) : MergeTable::kNoRank;
  };
  const auto push = [&](uint64_t entry) {
    queue_.push_back(entry);
    std::push_heap(queue_.begin(), queue_.end(), std::greater{});
  };
  const auto offer = [&](uint32_t left) {
    if (const uint64_t rank = rank_at(left); rank != MergeTable::kNoRank) push(rank << 32 | left);
  };

  links_.resize(count);
  queue_.clear();
  dropped_.clear();
  for (uint32_t i = 0; i < count; ++i) {
    links_[i] = {i - 1, i + 1};
    offer(i);
  }
  while (!queue_.empty()) {
    std::pop_heap(queue_.begin(), queue_.end(), std::greater{});
    const uint64_t entry = queue_.back();
    queue_.resize(queue_.size() - 1);
    // An outdated pair takes part in the draw too, and so gives the dropped ones another chance, as in the reference.
    if (dropout != 0 && random.next() < dropout) {
      dropped_.push_back(entry);
      continue;
    }
    for (const uint64_t each : dropped_) push(each);
    dropped_.clear();
    const uint32_t rank = static_cast<uint32_t>(entry >> 32), left = static_cast<uint32_t>(entry);
    if (rank_at(left) != rank) continue;  // a neighbour has merged since
    const uint32_t right = links_[left].next;
    const uint32_t merged = table.merged(table.probe(MergeTable::pair_of(symbols[left].id, symbols[right].id)));
    symbols[left] = {merged, symbols[left].length + std::exchange(symbols[right].length, 0)};
    links_[left].next = links_[right].next;
    if (links_[left].next < count) links_[links_[left].next].previous = left;
    offer(links_[left].previous);
    offer(left);
  }
}

}  // namespace tokenmill
