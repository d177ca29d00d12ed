// A double-array trie over bytes: a node's child for a byte lies at `base ^ byte`, and is labelled with that byte.
#pragma once

#include <vector>

#include "base/memory.h"
#include "base/tables.h"

namespace tokenmill {

class Trie {
 public:
  struct Node {
    uint32_t label : 9;  // kNoLabel in the root and in unused nodes
    uint32_t base : 23;  // no two parents share one; 0 in a leaf
    uint32_t value;      // kNoId unless a key ends here
  };
  struct Match {
    uint32_t value;
    uint32_t length;  // 0 when nothing matches
  };

  static constexpr uint32_t kNoLabel = 256;
  static constexpr Node kLeaf = {kNoLabel, 0, kNoId};

  // Keys whose value is kNoId and empty keys are left out. Of equal keys the last wins.
  static std::vector<Node> build(const StringList& keys, std::span<const uint32_t> values);

  Trie(const Tables& tables, const std::string& name, size_t value_limit);

  Node root() const { return nodes_[0]; }
  // It is the child only if its label is the byte.
  Node child(uint32_t base, uint8_t byte) const { return nodes_[base ^ byte]; }
  void prefetch_child(uint32_t base, uint8_t byte) const { memory::prefetch(&nodes_[base ^ byte]); }

  // The node that `text` leads to from the root, or kLeaf.
  Node descend(Bytes text) const;

  Match longest_prefix(Node node, Bytes text) const {
    Match match = {kNoId, 0};
    for (uint32_t length = 0; length < text.size();) {
      const uint8_t byte = text[length++];
      node = child(node.base, byte);
      if (node.label != byte) break;
      if (node.value != kNoId) match = {node.value, length};
    }
    // Sound keys end between characters; damaged ones must not leave a caller inside one.
    const bool splits_char = match.length < text.size() && utf8::is_continuation(text[match.length]);
    return splits_char ? Match{kNoId, 0} : match;
  }

 private:
  const Node* nodes_;
};

}  // namespace tokenmill
