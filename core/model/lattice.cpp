#include "model/lattice.h"

#include "base/hot_loop.h"

namespace tokenmill {

TOKENMILL_HOT_LOOP std::span<const Lattice::Edge> Lattice::find_edges(const Trie& shared_trie, size_t from, size_t to) {
  const Trie trie = shared_trie;  // a copy that no store below can alias
  const uint8_t* const text = text_.data();
  uint32_t start_count = 0;
  for (size_t at = from; at < to; ++at) {
    starts_[start_count] = {static_cast<uint32_t>(at), utf8::length_from(text[at]), 1};
    walks_[start_count] = {trie.root().base, start_count};
    start_count += !utf8::is_continuation(text[at]) & (text[at] != kGap);
  }

  found_.clear();
  for (uint32_t length = 1, walking = start_count; walking != 0; ++length) {
    Found* found = found_.room(walking);
    uint32_t still_walking = 0;
    for (const Walk walk : std::span(walks_, walking)) {
      Start& start = starts_[walk.start];
      const uint8_t byte = text[start.position + length - 1], next_byte = text[start.position + length];
      const Trie::Node node = trie.child(walk.base, byte);
      const bool goes_on = (node.label == byte) & (byte != kGap), is_piece = goes_on & (node.value != kNoId);
      const bool is_longer = length != start.char_length;
      *found = {node.value, walk.start, length, is_longer ? start.edges : 0};
      found += is_piece;
      start.edges += is_piece & is_longer;
      trie.prefetch_child(node.base, next_byte);
      walks_[still_walking] = {node.base, walk.start};
      still_walking += goes_on & (node.base != 0);
    }
    found_.set_end(found);
    walking = still_walking;
  }

  Edge* const edges = (edges_.clear(), edges_.room(start_count + found_.size()));
  uint32_t edge_count = 0;
  for (Start& start : std::span(starts_, start_count)) {
    edges[edge_count] = {kNoId, start.position, start.position + start.char_length};
    edge_count += std::exchange(start.edges, edge_count);
  }
  for (const Found& piece : found_) {
    const Start& start = starts_[piece.start];
    edges[start.edges + piece.place] = {piece.id, start.position, start.position + piece.length};
  }
  return {edges, edge_count};
}

}  // namespace tokenmill
