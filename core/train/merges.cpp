// Every symbol of every word is a node in a linked list, and every pair knows where it stands, so a merge costs as
// much as it has occurrences, however long the words are. A pair that a merge creates holds the new token, so it gets
// all its occurrences in that one step; afterwards its count only falls, and the queue can be corrected lazily.
#include "train/merges.h"

#include <queue>
#include <unordered_map>
#include <unordered_set>

namespace tokenmill::train {
namespace {

constexpr uint32_t kNone = 0xFFFFFFFF;

class MergeLearner {
 public:
  MergeLearner(const Vocabulary& vocabulary, const MergeRules& rules) : vocabulary_(vocabulary), rules_(rules) {}

  void read(const Words& words, const Model& model, const Progress& progress) {
    std::vector<bool> is_frozen(rules_.first_id);
    for (const uint32_t id : rules_.frozen) is_frozen.at(id) = true;
    std::unordered_map<uint64_t, uint32_t> pair_by_symbols;
    // Pages cost nothing until they are touched, and growing would copy.
    nodes_.room(words.text_size());
    entered_.room(words.text_size());
    places_.room(2 * words.text_size());
    pairs_.room(words.text_size() / 2);
    words.segment(model, progress, [&](std::span<const Subword> tokens, uint64_t count) {
      if (tokens.size() < 2) return;
      uint32_t previous = kNone;
      for (const Subword& token : tokens) {
        if (is_frozen.at(token.id)) {
          previous = kNone;
          continue;
        }
        const uint32_t at = static_cast<uint32_t>(nodes_.size());
        nodes_.push_back({count, token.id, kNone, previous, kNone});
        if (previous != kNone) {
          nodes_[previous].next = at;
          const uint64_t symbols = uint64_t{nodes_[previous].symbol} << 32 | token.id;
          enter(previous, pair_by_symbols.try_emplace(symbols, kNone).first->second);
        }
        previous = at;
      }
    });
    publish(0);
  }

  std::vector<Merge> learn(const Progress& progress) {
    while (merges_.size() < rules_.wanted && !queue_.empty()) {
      Bid bid = queue_.top();
      queue_.pop();
      const Pair pair = pairs_[bid.pair];
      if (pair.count != bid.count) {
        if ((bid.count = pair.count) >= rules_.min_count) queue_.push(bid);
      } else if (std::string token = joined(pair); is_allowed(token)) {
        merge_everywhere(bid.pair, static_cast<uint32_t>(rules_.first_id + merges_.size()));
        new_tokens_.insert(token);
        merges_.push_back({pair.left, pair.right, std::move(token)});
        progress(static_cast<double>(merges_.size()) / static_cast<double>(rules_.wanted));
      }
    }
    return std::move(merges_);
  }

 private:
  struct Node {
    uint64_t count;  // of its word
    uint32_t symbol;
    uint32_t pair;  // that it forms with the next node
    uint32_t previous, next;
  };
  struct Pair {
    uint64_t count;
    uint32_t left, right;
    size_t begin, end;  // in `places_`
  };
  struct Bid {
    uint64_t count, symbols;
    uint32_t pair;
    bool operator<(const Bid& other) const {
      return count != other.count ? count < other.count : symbols > other.symbols;
    }
  };

  std::string_view text_of(uint32_t id) const {
    if (id >= rules_.first_id) return merges_[id - rules_.first_id].token;
    return view_of(vocabulary_.token_of(id).value_or(Bytes()));
  }

  std::string joined(const Pair& pair) const {
    std::string_view right = text_of(pair.right);
    if (right.starts_with(rules_.prefix)) right.remove_prefix(rules_.prefix.size());
    return std::string(text_of(pair.left)).append(right);
  }

  // A second way to a token would set off earlier merges, or let plain text spell a special token.
  bool is_allowed(const std::string& token) const {
    std::string_view bare = token;
    if (bare.starts_with(rules_.prefix)) bare.remove_prefix(rules_.prefix.size());
    if (bare.ends_with(rules_.suffix)) bare.remove_suffix(rules_.suffix.size());
    return utf8::count_chars(bytes_of(bare)) <= rules_.max_chars && vocabulary_.id_of(bytes_of(token)) == kNoId &&
           !new_tokens_.contains(token);
  }

  // Counts the node and its successor as `pair`, which is made if it is kNone.
  void enter(uint32_t at, uint32_t& pair) {
    Node& node = nodes_[at];
    if (pair == kNone) {
      pair = static_cast<uint32_t>(pairs_.size());
      pairs_.push_back({0, node.symbol, nodes_[node.next].symbol, 0, 0});
    }
    node.pair = pair;
    pairs_[pair].count += node.count;
    ++pairs_[pair].end;
    entered_.push_back({at, pair});
  }

  void leave(Node& node) {
    if (node.pair != kNone) pairs_[std::exchange(node.pair, kNone)].count -= node.count;
  }

  // Files the places of the pairs from `first` on, in the order of the text, and queues those pairs.
  void publish(size_t first) {
    size_t end = places_.size();
    for (size_t index = first; index < pairs_.size(); ++index) {
      Pair& pair = pairs_[index];
      pair.begin = std::exchange(end, end + pair.end);
      pair.end = pair.begin;
      if (pair.count < rules_.min_count) continue;
      queue_.push({pair.count, uint64_t{pair.left} << 32 | pair.right, static_cast<uint32_t>(index)});
    }
    places_.resize(end);
    for (const auto [at, pair] : entered_) places_[pairs_[pair].end++] = at;
    entered_.clear();
    if (first == 0) entered_ = {};
  }

  void merge_everywhere(uint32_t pair, uint32_t token) {
    constexpr size_t kLookAhead = 8;
    const size_t first_new = pairs_.size();
    pair_after_.resize(token + 1, kNone);
    pair_before_.resize(token + 1, kNone);
    for (size_t i = pairs_[pair].begin, end = pairs_[pair].end; i < end; ++i) {
      if (i + kLookAhead < end) memory::prefetch(&nodes_[places_[i + kLookAhead]]);
      const uint32_t at = places_[i];
      Node& node = nodes_[at];
      if (node.pair != pair) continue;
      leave(node);
      leave(nodes_[node.next]);
      node.symbol = token;
      node.next = nodes_[node.next].next;
      if (node.previous != kNone) {
        leave(nodes_[node.previous]);
        enter(node.previous, pair_after_[nodes_[node.previous].symbol]);
      }
      if (node.next != kNone) {
        nodes_[node.next].previous = at;
        enter(at, pair_before_[nodes_[node.next].symbol]);
      }
    }
    for (const Pair& made : pairs_.view().subspan(first_new)) pair_after_[made.left] = pair_before_[made.right] = kNone;
    publish(first_new);
  }

  struct Entered {
    uint32_t at, pair;
  };

  const Vocabulary& vocabulary_;
  const MergeRules& rules_;
  Buffer<Node> nodes_;
  Buffer<Pair> pairs_;
  Buffer<uint32_t> places_;  // nodes that once began a pair
  Buffer<Entered> entered_;
  std::vector<uint32_t> pair_after_, pair_before_;  // by symbol: the pair with the newest token after or before it
  std::priority_queue<Bid> queue_;
  std::vector<Merge> merges_;
  std::unordered_set<std::string> new_tokens_;
};

}  // namespace

std::vector<Merge> learn_merges(const Words& words, const Model& model, const Vocabulary& vocabulary,
                                const MergeRules& rules, const Progress& progress) {
  MergeLearner learner(vocabulary, rules);
  learner.read(words, model, progress);
  return learner.learn(progress);
}

}  // namespace tokenmill::train
