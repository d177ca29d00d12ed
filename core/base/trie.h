// A double-array trie: a node's child for a label lies at `base + label`, and carries that label.
//
// A label is a byte or, in a trie with an alphabet, the number that the alphabet gives to a whole character.
#pragma once

#include <vector>

#include "base/memory.h"
#include "base/tables.h"

namespace tokenmill {

class Trie {
 public:
  static constexpr uint32_t kNoLabel = (1 << 20) - 1, kNoValue = (1 << 21) - 1;
  static constexpr size_t kNodeLimit = 1 << 23, kByteLabels = 256;

  struct Node {
    uint64_t bits = kNoLabel | uint64_t{kNoValue} << 20;  // an unused node, and what a failed walk ends in

    uint32_t label() const { return bits & kNoLabel; }
    uint32_t value() const { return bits >> 20 & kNoValue; }             // kNoValue unless a key ends here
    uint32_t base() const { return static_cast<uint32_t>(bits >> 41); }  // no two parents share one; 0 in a leaf
    static Node of(uint64_t label, uint64_t value, uint64_t base) { return {label | value << 20 | base << 41}; }
  };
  struct Match {
    uint32_t value;
    uint32_t length;  // 0 when nothing matches
  };
  using Alphabet = CodeTable<uint32_t>;

  // Keys whose value is kNoId and empty keys are left out. Of equal keys the last wins. Every label is below the count.
  static std::vector<Node> build(const StringList& keys, std::span<const uint32_t> values,
                                 size_t label_count = kByteLabels, const Alphabet* alphabet = nullptr);

  Trie(const Tables& tables, const std::string& name, size_t value_limit, size_t label_count = kByteLabels);

  Node root() const { return nodes_[0]; }
  // The caller must compare the result's label with `label`. If they differ, there is no such child.
  Node child(uint32_t base, uint32_t label) const { return nodes_[base + label]; }
  void prefetch_child(uint32_t base, uint32_t label) const { memory::prefetch(&nodes_[base + label]); }

  // The node that these bytes lead to from the root, or an unused one.
  Node descend(Bytes text) const;

  Match longest_prefix(Node node, Bytes text) const {
    Match match = {kNoId, 0};
    for (uint32_t length = 0; length < text.size();) {
      const uint8_t byte = text[length++];
      node = child(node.base(), byte);
      if (node.label() != byte) break;
      if (node.value() != kNoValue) match = {node.value(), length};
    }
    // A key from a damaged table could end inside a UTF-8 character. Report no match then.
    const bool splits_char = match.length < text.size() && utf8::is_continuation(text[match.length]);
    return splits_char ? Match{kNoId, 0} : match;
  }

 private:
  const Node* nodes_;
};

}  // namespace tokenmill
