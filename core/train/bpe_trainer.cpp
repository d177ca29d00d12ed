// Every symbol of every word is a node in a linked list, and every pair knows where it stands, so a merge costs as
// much as it has occurrences, however long the words are. A pair that a merge creates holds the new token, so it gets
// all its occurrences in that one step; afterwards its count only falls, and the queue can be corrected lazily.
#include "train/bpe_trainer.h"

#include <queue>
#include <unordered_map>
#include <unordered_set>

namespace tokenmill::train {
namespace {

constexpr uint32_t kNone = 0xFFFFFFFF;
constexpr uint32_t kDense = 512;  // pairs of ids below this, such as those of bytes, are found without hashing

class BpeTrainer {
 public:
  BpeTrainer(const Vocabulary& vocabulary, const MergeRules& rules) : vocabulary_(vocabulary), rules_(rules) {}

  void read(const Words& words, const Model& model, const Progress& progress) {
    std::vector<uint8_t> is_frozen(rules_.first_id);
    for (const uint32_t id : rules_.frozen) is_frozen.at(id) = true;
    // Pages cost nothing until they are touched, and growing would copy.
    nodes_.room(words.text_size());
    occurrences_.room(2 * words.text_size());
    pairs_.room(words.text_size() / 2);
    words.segment(model, progress, [&](std::span<const Subword> tokens, uint64_t count) {
      // A word whose count does not fit in a node is laid out several times.
      for (uint32_t share; count != 0; count -= share) {
        share = static_cast<uint32_t>(std::min<uint64_t>(count, UINT32_MAX));
        for (size_t i = 0; i + 1 < tokens.size(); ++i) {
          const uint32_t left = tokens[i].id, right = tokens[i + 1].id;
          if (is_frozen.at(left) || is_frozen.at(right)) continue;
          if (i == 0 || is_frozen[tokens[i - 1].id]) nodes_.push_back({share, kNone, kNone, kNone});
          const uint32_t at = static_cast<uint32_t>(nodes_.size() - 1);
          nodes_[at].next = at + 1;
          nodes_.push_back({share, kNone, at, kNone});
          enter(nodes_[at], first_pair(left, right), left, right);
        }
      }
    });
    reserve_occurrences(0);
    for (uint32_t at = 0; at < nodes_.size(); ++at) {
      if (nodes_[at].pair != kNone) occurrences_[pairs_[nodes_[at].pair].end++] = at;
    }
  }

  std::vector<Merge> learn(const Progress& progress) {
    while (merges_.size() < rules_.wanted && refill_queue()) {
      const QueuedPair queued = queue_.top();
      queue_.pop();
      const Pair pair = pairs_[queued.pair];
      if (pair.count != queued.count) {
        offer(queued.pair);
      } else if (std::string token = joined(pair); is_allowed(token)) {
        merge_everywhere(queued.pair, static_cast<uint32_t>(rules_.first_id + merges_.size()));
        new_tokens_.insert(token);
        merges_.push_back({pair.left, pair.right, std::move(token)});
        progress(static_cast<double>(merges_.size()) / static_cast<double>(rules_.wanted));
      }
    }
    return std::move(merges_);
  }

 private:
  struct Node {
    uint32_t count;  // of its word
    uint32_t pair;   // that it forms with the next node, which tells their symbols too
    uint32_t previous, next;
  };
  struct Pair {
    uint64_t count;
    uint32_t left, right;
    size_t begin, end;  // in `occurrences_`
  };
  struct QueuedPair {
    uint64_t count, symbols;
    uint32_t pair;
    bool operator<(const QueuedPair& other) const {
      return count != other.count ? count < other.count : symbols > other.symbols;
    }
  };
  struct Entered {
    uint32_t at, pair;
  };

  uint32_t& first_pair(uint32_t left, uint32_t right) {
    if (left < kDense && right < kDense) return dense_pairs_[left * kDense + right];
    return sparse_pairs_.try_emplace(uint64_t{left} << 32 | right, kNone).first->second;
  }

  void offer(uint32_t index) {
    const Pair& pair = pairs_[index];
    if (pair.count >= lowest_queued_count_) queue_.push({pair.count, uint64_t{pair.left} << 32 | pair.right, index});
  }

  // Most pairs are too rare ever to merge, so the queue takes rarer ones only when it runs dry.
  bool refill_queue() {
    while (queue_.empty() && lowest_queued_count_ > rules_.min_count) {
      uint64_t highest = 0;
      for (const Pair& pair : pairs_) highest = std::max(highest, pair.count);
      lowest_queued_count_ = std::max(std::min(highest, lowest_queued_count_) / 4, rules_.min_count);
      for (uint32_t index = 0; index < pairs_.size(); ++index) offer(index);
    }
    return !queue_.empty();
  }

  std::string_view text_of(uint32_t id) const {
    if (id >= rules_.first_id) return merges_[id - rules_.first_id].token;
    return view_of(vocabulary_.token_of(id).value_or(Bytes()));
  }

  std::string joined(const Pair& pair) const {
    std::string_view right = text_of(pair.right);
    if (right.starts_with(rules_.prefix)) right.remove_prefix(rules_.prefix.size());
    return std::string(text_of(pair.left)).append(right);
  }

  // A merge may not make a token that exists already. That could trigger earlier merges, or let plain text encode to a
  // special token.
  bool is_allowed(const std::string& token) const {
    std::string_view bare = token;
    if (bare.starts_with(rules_.prefix)) bare.remove_prefix(rules_.prefix.size());
    if (bare.ends_with(rules_.suffix)) bare.remove_suffix(rules_.suffix.size());
    return utf8::count_chars(bytes_of(bare)) <= rules_.max_chars && vocabulary_.id_of(bytes_of(token)) == kNoId &&
           !new_tokens_.contains(token);
  }

  // Counts the node and its successor as `pair`, which is made if it is kNone.
  void enter(Node& node, uint32_t& pair, uint32_t left, uint32_t right) {
    if (pair == kNone) {
      pair = static_cast<uint32_t>(pairs_.size());
      pairs_.push_back({0, left, right, 0, 0});
    }
    node.pair = pair;
    pairs_[pair].count += node.count;
    ++pairs_[pair].end;
  }

  Pair& leave(Node& node) {
    Pair& pair = pairs_[std::exchange(node.pair, kNone)];
    pair.count -= node.count;
    return pair;
  }

  // Gives each pair from `first` on an empty range of `occurrences_`, with room for as many as `enter` counted.
  void reserve_occurrences(size_t first) {
    size_t end = occurrences_.size();
    for (Pair& pair : std::span(pairs_.begin() + first, pairs_.end())) {
      pair.begin = std::exchange(end, end + pair.end);
      pair.end = pair.begin;
    }
    occurrences_.resize(end);
  }

  // Occurrences stay in the order of the text, so that of two that overlap the left one merges.
  void merge_everywhere(uint32_t pair, uint32_t token) {
    constexpr size_t kBatch = 64;
    const uint32_t first_new = static_cast<uint32_t>(pairs_.size());
    pair_after_.resize(token + 1, kNone);
    pair_before_.resize(token + 1, kNone);
    const auto occurrences = occurrences_.view().subspan(pairs_[pair].begin, pairs_[pair].end - pairs_[pair].begin);
    for (size_t i = 0; i < occurrences.size(); ++i) {
      if (i % kBatch == 0) prefetch(occurrences.subspan(i, std::min(kBatch, occurrences.size() - i)), pair);
      const uint32_t at = occurrences[i];
      Node& node = nodes_[at];
      if (node.pair != pair) continue;
      leave(node);
      if (node.previous != kNone) {
        const uint32_t left = leave(nodes_[node.previous]).left;
        enter(nodes_[node.previous], pair_after_[left], left, token);
        entered_.push_back({node.previous, pair_after_[left]});
      }
      Node& absorbed = nodes_[node.next];
      if ((node.next = absorbed.next) != kNone) {
        const uint32_t right = leave(absorbed).right;
        nodes_[node.next].previous = at;
        enter(node, pair_before_[right], token, right);
        entered_.push_back({at, node.pair});
      }
    }
    reserve_occurrences(first_new);
    for (const Entered& occurrence : entered_) occurrences_[pairs_[occurrence.pair].end++] = occurrence.at;
    entered_.clear();
    for (uint32_t index = first_new; index < pairs_.size(); ++index) {
      pair_after_[pairs_[index].left] = pair_before_[pairs_[index].right] = kNone;
      offer(index);
    }
  }

  // In stages, so that the waits for memory overlap: the nodes, and then their neighbours' pairs.
  void prefetch(std::span<const uint32_t> occurrences, uint32_t pair) const {
    for (const uint32_t at : occurrences) {
      memory::prefetch(&nodes_[at - std::min(at, 2u)]);
      memory::prefetch(&nodes_[std::min<size_t>(at + 2, nodes_.size() - 1)]);
    }
    for (const uint32_t at : occurrences) {
      const Node& node = nodes_[at];
      if (node.pair != pair) continue;
      if (node.previous != kNone) memory::prefetch(&pairs_[nodes_[node.previous].pair]);
      if (const uint32_t after = nodes_[node.next].pair; after != kNone) memory::prefetch(&pairs_[after]);
    }
  }

  const Vocabulary& vocabulary_;
  const MergeRules& rules_;
  Buffer<Node> nodes_;
  Buffer<Pair> pairs_;
  Buffer<uint32_t> occurrences_;  // the nodes at which each pair starts, or did before a merge
  Buffer<Entered> entered_;
  std::vector<uint32_t> pair_after_, pair_before_;  // by symbol: the pair with the newest token after or before it
  std::vector<uint32_t> dense_pairs_ = std::vector<uint32_t>(kDense * kDense, kNone);
  std::unordered_map<uint64_t, uint32_t> sparse_pairs_;
  std::priority_queue<QueuedPair> queue_;
  uint64_t lowest_queued_count_ = UINT64_MAX;
  std::vector<Merge> merges_;
  std::unordered_set<std::string> new_tokens_;
};

}  // namespace

std::vector<Merge> learn_merges(const Words& words, const Model& model, const Vocabulary& vocabulary,
                                const MergeRules& rules, const Progress& progress) {
  BpeTrainer trainer(vocabulary, rules);
  trainer.read(words, model, progress);
  return trainer.learn(progress);
}

}  // namespace tokenmill::train
