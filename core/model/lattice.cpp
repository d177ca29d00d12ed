#include "model/lattice.h"

#include "base/hot_loop.h"

namespace tokenmill {

TokenTrie::TokenTrie(const Tables& tables, size_t id_limit)
    : label_count_(static_cast<size_t>(tables.number("label_count"))),
      alphabet_(tables.group("alphabet"), [this](size_t label) { return label < label_count_; }),
      trie_(tables, "trie", id_limit, label_count_) {
  // No node may have the label of the separator between words, or a walk would run on into the next word.
  tables.array<Trie::Node>("trie", [](Trie::Node node) { return node.label() != kInNoToken; });
}

uint32_t TokenTrie::find(Bytes text) const {
  Trie::Node node = trie_.root();
  for (const uint8_t *at = text.data(), *end = at + text.size(); at < end;) {
    const uint32_t label = alphabet_.next(at);
    node = trie_.child(node.base(), label);
    if (node.label() != label) return kNoId;
  }
  return node.value() == Trie::kNoValue ? kNoId : node.value();
}

void Lattice::read(const Trie::Alphabet& shared_alphabet, std::span<const Bytes> words) {
  const Trie::Alphabet alphabet = shared_alphabet;  // a copy that no store below can alias
  chars_.clear();
  uint32_t word_start = 0;
  for (const Bytes word : words) {
    Char* next = chars_.room(word.size() + 1);
    for (const uint8_t *at = word.data(), *end = at + word.size(); at < end;) {
      const uint32_t position = word_start + static_cast<uint32_t>(at - word.data());
      *next++ = {alphabet.next(at), false, position};
    }
    word_start += static_cast<uint32_t>(word.size());
    *next++ = {TokenTrie::kInNoToken, true, word_start++};
    chars_.set_end(next);
  }
  chars_.push_back({TokenTrie::kInNoToken, true, word_start});
}

TOKENMILL_HOT_LOOP std::span<const Lattice::Edge> Lattice::find_edges(const Trie& shared_trie, size_t from, size_t to) {
  const Trie trie = shared_trie;
  const Char* const chars = chars_.data() + from;
  const uint32_t count = static_cast<uint32_t>(to - from), root = trie.root().base();
  size_t walking = 0;
  for (uint32_t start = 0; start < count; ++start) {
    const Trie::Node node = trie.child(root, chars[start].label);
    const bool goes_on = node.label() == chars[start].label;
    single_ids_[start] = node.value() | (0 - uint32_t{!goes_on || node.value() == Trie::kNoValue});
    edge_counts_[start] = !chars[start].is_separator;
    trie.prefetch_child(node.base(), chars[start + 1].label);
    walks_[walking] = {node.base(), start};
    walking += goes_on & (node.base() != 0) & !chars[start + 1].is_separator;
  }

  found_.clear();
  for (uint32_t length = 2; walking != 0; ++length) {
    Found* found = found_.room(walking);
    Walk* still_walking = walks_;
    for (const Walk walk : std::span(walks_, walking)) {
      const uint32_t label = chars[walk.start + length - 1].label, next_label = chars[walk.start + length].label;
      const Trie::Node node = trie.child(walk.base, label);
      const bool goes_on = node.label() == label, is_token = goes_on & (node.value() != Trie::kNoValue);
      *found = {node.value(), walk.start, length, edge_counts_[walk.start]};
      found += is_token;
      edge_counts_[walk.start] += is_token;
      trie.prefetch_child(node.base(), next_label);
      *still_walking = {node.base(), walk.start};
      still_walking += goes_on & (node.base() != 0) & (next_label != TokenTrie::kInNoToken);
    }
    found_.set_end(found);
    walking = static_cast<size_t>(still_walking - walks_);
  }

  Edge* const edges = (edges_.clear(), edges_.room(count + found_.size()));
  uint32_t edge_count = 0;
  for (uint32_t start = 0; start < count; ++start) {
    edges[edge_count] = {single_ids_[start], chars[start].position, chars[start + 1].position};
    edge_count += std::exchange(edge_counts_[start], edge_count);
  }
  for (const auto [id, start, length, index] : found_) {
    edges[edge_counts_[start] + index] = {id, chars[start].position, chars[start + length].position};
  }
  return {edges, edge_count};
}

}  // namespace tokenmill
