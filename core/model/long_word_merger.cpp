#include "model/long_word_merger.h"

namespace tokenmill {

// `out` always holds the BPE result of the first `done` symbols. Each window merges the last few tokens again, together
// with some new symbols. If the window's first token is unchanged, the tokens before it are still right. If it changed,
// the window is retried from twice as far back.
void LongWordMerger::merge_in_windows(Symbols symbols, Buffer<Subword>& out) {
  constexpr size_t kNewSymbols = 96, kTokensBack = 3;
  const size_t first_token = out.size();
  for (size_t done = 0, back = kTokensBack; done < symbols.ids.size();) {
    const size_t again = out.size() - std::min(back, out.size() - first_token);
    size_t begin = done;
    while (again < out.size() && symbols.starts[begin] > out[again].begin) --begin;
    // A window that reaches far back also takes that many new symbols, which keeps the total work linear.
    const size_t end = std::min(symbols.ids.size(), done + std::max(kNewSymbols, done - begin));
    merge_window(symbols.slice(begin, end));
    if (again > first_token && window_tokens_[0].end != out[again].end) {
      back *= 2;
      continue;
    }
    out.resize(again);
    out.append(window_tokens_.view());
    done = end;
    back = kTokensBack;
  }
}

void LongWordMerger::merge_window(Symbols symbols) {
  window_tokens_.clear();
  if (symbols.ids.size() > BatchMerger::kMostSymbols) {
    Random unused;
    return merge_by_heap(symbols, 0, unused, window_tokens_);
  }
  batch_.clear();
  std::ranges::copy(symbols.ids, batch_.next_symbols().ids);
  std::ranges::copy(symbols.starts, batch_.next_symbols().starts);
  const size_t word = batch_.add_word(symbols.ids.size(), symbols.starts.back());
  batch_.merge();
  batch_.append_tokens(word, window_tokens_);
}

void LongWordMerger::merge_by_heap(Symbols symbols, double dropout, Random& random, Buffer<Subword>& out,
                                   bool in_rounds) {
  const uint32_t count = static_cast<uint32_t>(symbols.ids.size());
  const auto rank_at = [&](uint32_t left) {
    const bool is_pair = left < count && nodes_[left].next < count;
    return is_pair ? table_.rank(nodes_[left].id, nodes_[nodes_[left].next].id) : MergeTable::kNoRank;
  };
  const auto push = [&](uint64_t entry) {
    heap_.push_back(entry);
    std::push_heap(heap_.begin(), heap_.end(), std::greater{});
  };
  const auto offer = [&](uint32_t left) {
    if (const uint64_t rank = rank_at(left); rank != MergeTable::kNoRank) push(rank << 32 | left);
  };

  nodes_.resize(count);
  heap_.clear();
  dropped_.clear();
  merged_.clear();
  for (uint32_t i = 0; i < count; ++i) nodes_[i] = {symbols.ids[i], i - 1, i + 1};
  for (uint32_t i = 0; i < count; ++i) offer(i);
  for (uint32_t last_rank = 0;;) {
    if (!in_rounds || heap_.empty() || heap_[0] >> 32 != last_rank) {
      for (const uint32_t position : merged_) offer(nodes_[position].previous), offer(position);
      merged_.clear();
    }
    if (heap_.empty()) break;
    std::pop_heap(heap_.begin(), heap_.end(), std::greater{});
    const uint64_t entry = heap_.back();
    heap_.resize(heap_.size() - 1);
    // As in tokenizers, dropout is drawn before the check for an outdated pair. So an outdated pair that survives the
    // draw also puts the dropped pairs back on the heap.
    if (dropout != 0 && random.next() < dropout) {
      dropped_.push_back(entry);
      continue;
    }
    for (const uint64_t each : dropped_) push(each);
    dropped_.clear();
    const uint32_t rank = static_cast<uint32_t>(entry >> 32), position = static_cast<uint32_t>(entry);
    if (rank_at(position) != rank) continue;  // a neighbour has merged since
    Node &left = nodes_[position], &right = nodes_[left.next];
    left.id = table_.merged(left.id, right.id, rank);
    left.next = std::exchange(right.next, count);
    if (left.next < count) nodes_[left.next].previous = position;
    merged_.push_back(position);
    last_rank = rank;
  }
  for (uint32_t at = 0; at < count; at = nodes_[at].next) {
    out.push_back({nodes_[at].id, symbols.starts[at], symbols.starts[nodes_[at].next]});
  }
}

}  // namespace tokenmill
