#include "model/unigram.h"

#include <cmath>
#include <vector>

namespace tokenmill {

Unigram::Unigram(const Tables& tables)
    : scores_(tables.array<double>("scores")),
      trie_(tables, scores_.size()),
      byte_tokens_(byte_token_ids(tables)),
      unknown_(tables.id("unknown")),
      unknown_score_(tables.value<double>("unknown_score")),
      candidates_(tables.number("candidates")),
      alpha_(tables.value<double>("alpha")),
      corrects_offsets_(tables.flag("corrects_offsets")),
      single_precision_(tables.flag("single_precision")) {
  tables.require(candidates_ != 0 && candidates_ <= kMostCandidates, "candidates");
}

class Unigram::UnigramSegmenter final : public Segmenter {
 public:
  explicit UnigramSegmenter(const Unigram& model) : model_(model) {}

 private:
  // The last token of a path through a word, and the whole path's score.
  struct PathEnd {
    double score;
    uint32_t id, begin;
  };
  static constexpr uint32_t kUnreached = 0xFFFFFFFF;

  void segment(std::span<const Bytes> words) override {
    // Enough text at a time to keep the lattice busy, and little enough to stay in the CPU's cache.
    constexpr size_t kGroupBytes = 1024;
    while (!words.empty()) {
      size_t count = 0, positions = 0;
      do {
        positions += words[count++].size() + 1;
      } while (count < words.size() && positions < kGroupBytes && model_.candidates_ <= 1);
      paths_.clear();
      paths_.append(positions, {0, kNoId, kUnreached});
      segment_group(words.first(count));
      words = words.subspan(count);
    }
  }

  void segment_group(std::span<const Bytes> words) {
    // Each of these leaves paths in `paths_`: the entry at a token's end tells where the token begins.
    if (model_.candidates_ == 1) {
      model_.single_precision_ ? find_best<float>(words) : find_best<double>(words);
    } else if (model_.candidates_ < 0) {
      draw_among_all(words);
    } else {
      draw_among_best(words[0]);
    }
    uint32_t word_start = 0;
    for (const Bytes word : words) {
      append_path(word, word_start);
      word_start += static_cast<uint32_t>(word.size()) + 1;
    }
  }

  // Calls `visit(id, score, begin, end)` for every token that occurs in the words, in order of `begin`.
  template <class Visit>
  void for_each_edge(std::span<const Bytes> words, Visit visit) {
    lattice_.for_each_block(model_.trie_, words, [&](std::span<const Lattice::Edge> edges) {
      // Fetched ahead, so that the sums do not wait for them one by one.
      edge_scores_.resize(edges.size());
      std::ranges::transform(edges, edge_scores_.begin(), [this](Lattice::Edge edge) {
        return edge.id == kNoId ? model_.unknown_score_ : model_.scores_[edge.id];
      });
      const double* score = edge_scores_.data();
      const uint32_t unknown = model_.unknown_;
      for (const auto [id, begin, end] : edges) visit(id == kNoId ? unknown : id, *score++, begin, end);
    });
  }

  template <class Sum>
  void find_best(std::span<const Bytes> words) {
    PathEnd* const paths = paths_.data();
    PathEnd discarded;
    [[maybe_unused]] uint32_t furthest = 0;
    for_each_edge(words, [&](uint32_t id, double score, uint32_t begin, uint32_t end) {
      if constexpr (std::is_same_v<Sum, float>) {
        // sentencepiece takes a large sum off every path that is still open, and that changes how later sums round.
        constexpr float kLargestSum = 100'000;
        if (const float sum = static_cast<float>(paths[begin].score); std::abs(sum) > kLargestSum) [[unlikely]] {
          for (uint32_t at = begin; at <= furthest; ++at) paths[at].score = static_cast<float>(paths[at].score) - sum;
        }
        furthest = std::max(furthest, end);
      }
      const double total = static_cast<Sum>(paths[begin].score) + static_cast<Sum>(score);
      const bool is_better = (paths[end].begin == kUnreached) | (total > paths[end].score);
      if (id == kNoId && is_better) required_unknown(id);
      // A branch on `is_better` would mispredict, so always store: to the path, or to a dummy.
      PathEnd* const targets[] = {&discarded, &paths[end]};
      *targets[is_better] = {total, id, begin};
    });
  }

  // Here a score is the log of the summed weight of all paths to a position. The last token is chosen by weighted
  // reservoir sampling: each new one replaces the current one with probability weight / total weight so far.
  void draw_among_all(std::span<const Bytes> words) {
    for_each_edge(words, [&](uint32_t id, double score, uint32_t begin, uint32_t end) {
      const double weight = paths_[begin].score + model_.alpha_ * score, held = paths_[end].score;
      const bool is_first = paths_[end].begin == kUnreached;
      const double total = is_first ? weight : std::max(held, weight) + std::log1p(std::exp(-std::abs(held - weight)));
      if (is_first || random.next() < std::exp(weight - total)) paths_[end] = {total, id, begin};
      paths_[end].score = total;
    });
  }

  void draw_among_best(Bytes word) {
    struct Candidate {
      PathEnd last;
      size_t rank_before;  // among the candidates at `last.begin`
    };
    std::vector<std::vector<Candidate>> best(word.size() + 1);
    best[0].push_back({});
    for_each_edge({&word, 1}, [&](uint32_t id, double score, uint32_t begin, uint32_t end) {
      std::vector<Candidate>& here = best[end];
      for (size_t rank = 0; rank < best[begin].size(); ++rank) {
        here.push_back({{best[begin][rank].last.score + score, id, begin}, rank});
      }
      std::ranges::stable_sort(here, std::greater{}, [](const Candidate& candidate) { return candidate.last.score; });
      here.resize(std::min(here.size(), static_cast<size_t>(model_.candidates_)));
    });

    size_t drawn = 0;
    double total = 0;
    for (size_t rank = 0; rank < best.back().size(); ++rank) {
      const double weight = std::exp(model_.alpha_ * (best.back()[rank].last.score - best.back()[0].last.score));
      total += weight;
      if (random.next() * total < weight) drawn = rank;
    }
    for (size_t end = word.size(); end > 0; end = paths_[end].begin) {
      paths_[end] = best[end][drawn].last;
      drawn = best[end][drawn].rank_before;
    }
  }

  void append_path(Bytes word, uint32_t word_start) {
    const PathEnd* const paths = paths_.data() + word_start;
    const size_t first = tokens_.size();
    for (uint32_t end = static_cast<uint32_t>(word.size()); end > 0;) {
      uint32_t begin = paths[end].begin - word_start;
      if (paths[end].id != model_.unknown_) {
        tokens_.push_back({paths[end].id, begin, end});
      } else {
        while (begin > 0 && paths[begin].id == model_.unknown_) begin = paths[begin].begin - word_start;
        append_unknown_reversed(word, begin, end);
      }
      end = begin;
    }
    std::reverse(tokens_.begin() + first, tokens_.end());
    end_word();
  }

  void append_unknown_reversed(Bytes word, uint32_t begin, uint32_t end) {
    const Bytes text = word.subspan(begin, end - begin);
    // tokenizers fuses neighbouring unknowns, and then looks their joined text up in the vocabulary.
    if (const uint32_t id = model_.trie_.find(text); id != kNoId) {
      tokens_.push_back({id, begin, end});
    } else if (std::ranges::all_of(text, [this](uint8_t byte) { return model_.byte_tokens_[byte] != kNoId; })) {
      // The reference gives each byte token the span of the whole run.
      for (uint32_t at = end; at-- > begin;) {
        const uint32_t byte_id = model_.byte_tokens_[word[at]];
        tokens_.push_back(model_.corrects_offsets_ ? Subword{byte_id, at, at + 1} : Subword{byte_id, begin, end});
      }
    } else {
      tokens_.push_back({required_unknown(model_.unknown_), begin, end});
    }
  }

  const Unigram& model_;
  Lattice lattice_;
  Buffer<double> edge_scores_;
  Buffer<PathEnd> paths_;
};

std::unique_ptr<Segmenter> Unigram::make_segmenter() const { return std::make_unique<UnigramSegmenter>(*this); }

}  // namespace tokenmill
