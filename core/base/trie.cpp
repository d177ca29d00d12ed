#include "base/trie.h"

#include <bit>

namespace tokenmill {
namespace {

// A bit set of the node indices that are in use. It grows as needed.
class UsedIndices {
 public:
  void take(size_t index) {
    if (index / 64 >= taken_.size()) taken_.resize(index / 64 + 1);
    taken_[index / 64] |= uint64_t{1} << index % 64;
  }
  // A bit for each of the 64 indices from `first` on, set where the index is free.
  uint64_t free_from(size_t first) const {
    const auto word = [this](size_t index) { return index < taken_.size() ? taken_[index] : 0; };
    return ~(word(first / 64) >> first % 64 | word(first / 64 + 1) << 1 << (63 - first % 64));
  }

 private:
  std::vector<uint64_t> taken_;
};

// Finds room for the children of one node after another.
class Placer {
 public:
  explicit Placer(size_t label_count) : nodes(label_count), label_count_(label_count) {
    used_nodes_.take(0);  // the root
    used_bases_.take(0);  // all leaves have base 0
  }

  std::vector<Trie::Node> nodes;

  uint32_t place(std::span<const uint32_t> labels) {
    // Where one node's children did not fit, a similar number of children seldom fits later. So each size class resumes
    // near its last success: starting from 0 each time would be quadratic.
    constexpr size_t kRetried = 512;
    size_t& start = search_starts_[std::bit_width(labels.size())];
    for (size_t first = start;; first += 64) {
      uint64_t fitting = used_bases_.free_from(first);
      for (size_t i = 0; fitting != 0 && i < labels.size(); ++i) fitting &= used_nodes_.free_from(first + labels[i]);
      if (fitting == 0) continue;
      const size_t base = first + std::countr_zero(fitting);
      if (base >= Trie::kNodeLimit) throw std::length_error("the tokens need more than 8,388,608 trie nodes");
      used_bases_.take(base);
      for (const uint32_t label : labels) used_nodes_.take(base + label);
      nodes.resize(std::max(nodes.size(), base + label_count_));
      start = std::max(start, first - std::min(first, kRetried));
      return static_cast<uint32_t>(base);
    }
  }

 private:
  size_t label_count_;
  UsedIndices used_nodes_, used_bases_;
  size_t search_starts_[64] = {};
};

}  // namespace

std::vector<Trie::Node> Trie::build(const StringList& keys, std::span<const uint32_t> values, size_t label_count,
                                    const Alphabet* alphabet) {
  if (label_count - 1 >= kNoLabel) throw std::length_error("the tokens have more than a million different characters");
  struct Key {
    std::string_view text;
    uint32_t value;
  };
  std::vector<Key> sorted;
  for (size_t i = 0; i < std::min(keys.size(), values.size()); ++i) {
    if (keys[i].empty() || values[i] == kNoId) continue;
    if (values[i] >= kNoValue) throw std::length_error("there are more than 2,097,151 tokens");
    sorted.push_back({view_of(keys[i]), values[i]});
  }
  std::ranges::stable_sort(sorted, {}, &Key::text);
  // The label at a byte of a key, and the number of bytes that it stands for.
  const auto label_at = [&](size_t key, size_t depth) -> utf8::Char {
    const uint8_t* const at = bytes_of(sorted[key].text).data() + depth;
    return alphabet ? utf8::Char{(*alphabet)[utf8::decode(at).code], utf8::length_from(*at)} : utf8::Char{*at, 1};
  };

  // The keys in [first, end) share their first `depth` bytes, which lead to `node`.
  struct Subtree {
    size_t node, depth, first, end;
  };
  Placer placer(label_count);
  std::vector<Subtree> pending = {{0, 0, 0, sorted.size()}};
  std::vector<uint32_t> labels;
  std::vector<size_t> bounds;
  while (!pending.empty()) {
    auto [node, depth, first, end] = pending.back();
    pending.pop_back();
    uint32_t value = kNoValue;
    for (; first < end && sorted[first].text.size() == depth; ++first) value = sorted[first].value;

    labels.clear();
    bounds.clear();
    for (size_t i = first; i < end; ++i) {
      const uint32_t label = label_at(i, depth).code;
      if (!labels.empty() && label == labels.back()) continue;
      labels.push_back(label);
      bounds.push_back(i);
    }
    bounds.push_back(end);

    const uint32_t base = labels.empty() ? 0 : placer.place(labels);
    placer.nodes[node] = Node::of(placer.nodes[node].label(), value, base);
    for (size_t i = 0; i < labels.size(); ++i) {
      placer.nodes[base + labels[i]] = Node::of(labels[i], kNoValue, 0);
      pending.push_back({base + labels[i], depth + label_at(bounds[i], depth).length, bounds[i], bounds[i + 1]});
    }
  }
  return std::move(placer.nodes);
}

Trie::Trie(const Tables& tables, const std::string& name, size_t value_limit, size_t label_count) {
  const size_t size = tables.array<Node>(name).size();
  tables.require(size != 0 && label_count <= kNoLabel, name);
  const auto is_sound = [&](Node node) {
    return (node.base() + label_count <= size) & ((node.value() < value_limit) | (node.value() == kNoValue));
  };
  nodes_ = tables.array<Node>(name, is_sound).data();
}

Trie::Node Trie::descend(Bytes text) const {
  Node node = root();
  for (const uint8_t byte : text) {
    node = child(node.base(), byte);
    if (node.label() != byte) return {};
  }
  return node;
}

}  // namespace tokenmill
