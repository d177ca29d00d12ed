#include "base/trie.h"

#include <array>
#include <bit>

namespace tokenmill {
namespace {

constexpr size_t kBlock = 256;
constexpr size_t kNodeLimit = 1 << 23;

// Finds room for the children of one node after another.
class Placer {
 public:
  Placer() {
    add_block();
    take(blocks_[0].free_nodes, 0);  // the root
    take(blocks_[0].free_bases, 0);  // the leaves' base
  }

  std::vector<Trie::Node> nodes;

  uint32_t place(Bytes labels) {
    // Older blocks are nearly full, and searching them would make building quadratic.
    constexpr size_t kOpenBlocks = 8;
    for (size_t block = blocks_.size() - std::min(blocks_.size(), kOpenBlocks);; ++block) {
      if (block == blocks_.size()) add_block();
      const int base = find_base(blocks_[block], labels);
      if (base < 0) continue;
      take(blocks_[block].free_bases, base);
      for (const uint8_t label : labels) take(blocks_[block].free_nodes, base ^ label);
      return static_cast<uint32_t>(block * kBlock + base);
    }
  }

 private:
  using Bits = std::array<uint64_t, kBlock / 64>;
  struct Block {
    Bits free_nodes, free_bases;
  };

  static bool has(const Bits& bits, int index) { return bits[index / 64] >> index % 64 & 1; }
  static void take(Bits& bits, int index) { bits[index / 64] &= ~(uint64_t{1} << index % 64); }

  static int find_base(const Block& block, Bytes labels) {
    for (int word = 0; word < 4; ++word) {
      for (uint64_t free = block.free_nodes[word]; free != 0; free &= free - 1) {
        const int base = (word * 64 + std::countr_zero(free)) ^ labels[0];
        const auto fits = [&](uint8_t label) { return has(block.free_nodes, base ^ label); };
        if (has(block.free_bases, base) && std::ranges::all_of(labels, fits)) return base;
      }
    }
    return -1;
  }

  void add_block() {
    if (nodes.size() >= kNodeLimit) throw std::length_error("the tokens need more than 8,388,608 trie nodes");
    Bits all;
    all.fill(~uint64_t{0});
    blocks_.push_back({all, all});
    nodes.resize(nodes.size() + kBlock, Trie::kLeaf);
  }

  std::vector<Block> blocks_;
};

}  // namespace

std::vector<Trie::Node> Trie::build(const StringList& keys, std::span<const uint32_t> values) {
  struct Key {
    std::string_view text;
    uint32_t value;
  };
  std::vector<Key> sorted;
  for (size_t i = 0; i < std::min(keys.size(), values.size()); ++i) {
    if (!keys[i].empty() && values[i] != kNoId) sorted.push_back({view_of(keys[i]), values[i]});
  }
  std::ranges::stable_sort(sorted, {}, &Key::text);

  // The keys in [first, end) share their first `depth` bytes, which lead to `node`.
  struct Subtree {
    size_t node, depth, first, end;
  };
  Placer placer;
  std::vector<Subtree> pending = {{0, 0, 0, sorted.size()}};
  std::vector<uint8_t> labels;
  std::vector<size_t> bounds;
  while (!pending.empty()) {
    auto [node, depth, first, end] = pending.back();
    pending.pop_back();
    for (; first < end && sorted[first].text.size() == depth; ++first) placer.nodes[node].value = sorted[first].value;
    if (first == end) continue;

    labels.clear();
    bounds.clear();
    for (size_t i = first; i < end; ++i) {
      const uint8_t label = static_cast<uint8_t>(sorted[i].text[depth]);
      if (!labels.empty() && label == labels.back()) continue;
      labels.push_back(label);
      bounds.push_back(i);
    }
    bounds.push_back(end);

    const uint32_t base = placer.place(labels);
    placer.nodes[node].base = base;
    for (size_t i = 0; i < labels.size(); ++i) {
      placer.nodes[base ^ labels[i]].label = labels[i];
      pending.push_back({base ^ labels[i], depth + 1, bounds[i], bounds[i + 1]});
    }
  }
  return std::move(placer.nodes);
}

Trie::Trie(const Tables& tables, const std::string& name, size_t value_limit) {
  const size_t size = tables.array<Node>(name).size();
  tables.require(size != 0 && size % kBlock == 0, name);
  const auto is_sound = [&](Node node) {
    return (node.base < size) & ((node.value < value_limit) | (node.value == kNoId));
  };
  nodes_ = tables.array<Node>(name, is_sound).data();
}

Trie::Node Trie::descend(Bytes text) const {
  Node node = root();
  for (const uint8_t byte : text) {
    node = child(node.base, byte);
    if (node.label != byte) return kLeaf;
  }
  return node;
}

}  // namespace tokenmill
