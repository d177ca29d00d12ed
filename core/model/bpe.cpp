#include "model/bpe.h"

#include <vector>

namespace tokenmill {
namespace {

// Up to here, scanning all pairs for each merge beats keeping a heap.
constexpr uint32_t kPositionBits = 6;
constexpr size_t kScanLimit = (1 << kPositionBits) - 2;

}  // namespace

Bpe::Bpe(const Tables& tables)
    : merges_(tables.group("merges")),
      byte_tokens_(byte_token_ids(tables)),
      prefix_(tables.text("prefix")),
      suffix_(tables.text("suffix")),
      reads_bytes_(tables.flag("reads_bytes")),
      wants_unknown_(tables.flag("wants_unknown")),
      fuses_unknown_(tables.flag("fuses_unknown")),
      unknown_(tables.id("unknown")),
      dropout_(tables.value<double>("dropout")) {
  if (tables.has("words.slots")) whole_words_.emplace(tables.group("words"));
  symbol_ids_[false][false] = {tables.group("inner"), is_id_or_none};
  symbol_ids_[false][true] = {tables.group("last"), is_id_or_none};
  symbol_ids_[true][false] = {tables.group("first"), is_id_or_none};
  symbol_ids_[true][true] = {tables.group("only"), is_id_or_none};
}

void Bpe::encode(Bytes word, ModelScratch& scratch, Buffer<Subword>& out) const {
  if (const uint32_t id = whole_words_ ? whole_words_->find(word) : kNoId; id != kNoId) {
    out.push_back({id, 0, static_cast<uint32_t>(word.size())});
    return;
  }
  spell(word, scratch.symbols);
  if (scratch.symbols.size() <= kScanLimit && dropout_ == 0) {
    merge_by_scan(scratch.symbols);
  } else {
    merge_by_queue(scratch);
  }
  Subword* next = out.room(scratch.symbols.size());
  uint32_t at = 0;
  for (const Symbol symbol : scratch.symbols) {
    *next = {symbol.id, at, at + symbol.length};
    next += symbol.length != 0;
    at += symbol.length;
  }
  out.set_end(next);
}

void Bpe::spell(Bytes word, Buffer<Symbol>& symbols) const {
  symbols.clear();
  // An unknown token waits for the next known character, even behind byte tokens: the reference orders them so.
  uint32_t unknown_length = 0;
  const auto flush_unknown = [&] {
    if (unknown_length != 0) symbols.push_back({required_unknown(unknown_), std::exchange(unknown_length, 0)});
  };
  for (size_t at = 0; at < word.size();) {
    const auto [code, length] = reads_bytes_ ? utf8::Char{word[at], 1} : utf8::decode(&word[at]);
    const bool first = at == 0, last = at + length == word.size();
    if (const uint32_t id = symbol_ids_[first][last][code]; id != kNoId) [[likely]] {
      flush_unknown();
      symbols.push_back({id, length});
    } else if (!spell_in_bytes(word.subspan(at, length), first, last, symbols) && wants_unknown_) {
      if (!fuses_unknown_) flush_unknown();
      unknown_length += length;
    }
    at += length;
  }
  flush_unknown();
}

bool Bpe::spell_in_bytes(Bytes character, bool first, bool last, Buffer<Symbol>& symbols) const {
  const size_t size_before = symbols.size();
  for (const Bytes part : {first ? Bytes() : prefix_, character, last ? suffix_ : Bytes()}) {
    for (const uint8_t byte : part) {
      if (byte_tokens_[byte] == kNoId) {
        symbols.resize(size_before);
        return false;
      }
      symbols.push_back({byte_tokens_[byte], 1});
    }
  }
  return true;
}

void Bpe::merge_by_scan(Buffer<Symbol>& symbols) const {
  const uint32_t count = static_cast<uint32_t>(symbols.size());
  if (count < 2) return;
  // Positions count from 1, between two sentinels that merge with nothing, so the ends need no branches.
  constexpr uint32_t kSentinel = (1 << MergeTable::kIdBits) - 1;
  constexpr uint32_t kNone = MergeTable::kNoRank << kPositionBits;
  uint32_t ids[kScanLimit + 2];
  uint32_t pairs[kScanLimit + 2];  // rank and position, so that the least is the leftmost of the best
  uint8_t previous[kScanLimit + 2], next[kScanLimit + 2];
  const auto rank_pair = [&](uint32_t left, uint32_t right) {
    pairs[left] = merges_.rank(ids[left], ids[right]) << kPositionBits | left;
  };

  ids[0] = ids[count + 1] = kSentinel;
  for (uint32_t i = 1; i <= count; ++i) {
    ids[i] = symbols[i - 1].id;
    previous[i] = static_cast<uint8_t>(i - 1);
    next[i] = static_cast<uint8_t>(i + 1);
    if (i > 1) rank_pair(i - 1, i);
  }
  while (true) {
    uint32_t best = kNone;
    for (uint32_t i = 1; i < count; ++i) best = std::min(best, pairs[i]);
    if (best == kNone) return;
    const uint32_t left = best % (1 << kPositionBits), right = next[left];
    if (right > count) return;  // only a damaged table ranks the sentinel
    ids[left] = merges_.merged(best >> kPositionBits);
    symbols[left - 1] = {ids[left], symbols[left - 1].length + std::exchange(symbols[right - 1].length, 0)};
    next[left] = next[right];
    previous[next[left]] = static_cast<uint8_t>(left);
    pairs[right] = kNone;
    rank_pair(previous[left], left);
    rank_pair(left, next[left]);
  }
}

void Bpe::merge_by_queue(ModelScratch& scratch) const {
  Buffer<Symbol>& symbols = scratch.symbols;
  Buffer<ModelScratch::Link>& links = scratch.links;
  Buffer<uint64_t>& queue = scratch.queue;  // a heap of rank and position
  const uint32_t count = static_cast<uint32_t>(symbols.size());

  const auto rank_at = [&](uint32_t left) {
    const bool is_pair = left < count && symbols[left].length != 0 && links[left].next < count;
    return is_pair ? merges_.rank(symbols[left].id, symbols[links[left].next].id) : MergeTable::kNoRank;
  };
  const auto offer = [&](uint32_t left) {
    const uint64_t rank = rank_at(left);
    if (rank == MergeTable::kNoRank) return;
    queue.push_back(rank << 32 | left);
    std::push_heap(queue.begin(), queue.end(), std::greater{});
  };

  links.resize(count);
  queue.clear();
  for (uint32_t i = 0; i < count; ++i) {
    links[i] = {i - 1, i + 1};
    offer(i);
  }
  std::vector<uint32_t> dropped;  // these get another chance after the next merge
  while (!queue.empty()) {
    std::pop_heap(queue.begin(), queue.end(), std::greater{});
    const uint32_t rank = static_cast<uint32_t>(queue.back() >> 32), left = static_cast<uint32_t>(queue.back());
    queue.resize(queue.size() - 1);
    if (rank_at(left) != rank) continue;  // a neighbour has merged since
    if (dropout_ != 0 && scratch.random.next() < dropout_) {
      dropped.push_back(left);
      continue;
    }
    for (const uint32_t position : dropped) offer(position);
    dropped.clear();
    const uint32_t right = links[left].next;
    symbols[left] = {merges_.merged(rank), symbols[left].length + std::exchange(symbols[right].length, 0)};
    links[left].next = links[right].next;
    if (links[left].next < count) links[links[left].next].previous = left;
    offer(links[left].previous);
    offer(left);
  }
}

}  // namespace tokenmill
