// Starts from many repeated substrings, and in turn estimates how often each is used and drops those least missed.
//
// The lattice takes four bytes a character: each position knows the longest piece that starts there, and each piece
// its longest prefix that is a piece too. Uses are summed as integers, so their order changes nothing.
#include "train/pieces.h"

#include <cmath>
#include <numeric>
#include <set>

#include "train/substrings.h"

namespace tokenmill::train {
namespace {

constexpr uint32_t kNone = 0xFFFFFFFF;
constexpr uint32_t kMaxLength = Substrings::kMaxLength;
constexpr size_t kSeedsPerPiece = 12, kFewestSeeds = 50'000;
constexpr double kKeptShare = 0.75;
constexpr double kOneUse = 1 << 20;
constexpr double kLeastProbability = 1e-12;  // keeps sums over kMaxLength characters within a double's range
constexpr double kFewestUses = 0.1;

class PieceLearner {
 public:
  PieceLearner(const Words& words, const PieceRules& rules, const Progress& progress)
      : rules_(rules), progress_(progress), strings_(words, alphabet_of(rules), progress) {}

  std::vector<std::pair<std::string, double>> learn() {
    seed();
    const double first_excess = excess();
    estimate();
    while (droppable_ > rules_.wanted) {
      estimate();
      drop_down_to(std::max(rules_.wanted, static_cast<size_t>(kKeptShare * static_cast<double>(droppable_))));
      done_ = 1 - excess() / first_excess;
    }
    estimate();
    estimate();
    return result();
  }

 private:
  // What the inner loops read of a piece.
  struct Edge {
    double probability;
    uint32_t shorter, length;
  };
  struct Piece {
    uint32_t position;  // of one occurrence
    const GivenPiece* given;
    double uses;
  };
  struct Step {
    double share;
    uint32_t piece, begin, end;
  };
  struct Lane {
    Buffer<uint64_t> uses;
    Buffer<double> sums;
    Buffer<Step> steps;
  };

  static std::vector<bool> alphabet_of(const PieceRules& rules) {
    std::vector<bool> is_letter;
    for (const GivenPiece& piece : rules.given) {
      if (utf8::count_chars(bytes_of(piece.text)) != 1) continue;
      const char32_t code = utf8::decode(bytes_of(piece.text).data()).code;
      if (code >= is_letter.size()) is_letter.resize(code + 1);
      is_letter[code] = true;
    }
    return is_letter;
  }

  double excess() const {
    return std::log(static_cast<double>(droppable_ + 1) / static_cast<double>(rules_.wanted + 1));
  }

  void seed() {
    std::vector<std::pair<Substrings::Range, const GivenPiece*>> seeds;
    std::set<std::pair<uint32_t, uint32_t>> taken;
    const auto take = [&](const Substrings::Range& range) {
      return range.count != 0 && taken.emplace(range.begin, range.length).second;
    };
    for (const GivenPiece& piece : rules_.given) {
      const Substrings::Range range = strings_.find(bytes_of(piece.text));
      take(range) ? seeds.push_back({range, &piece}) : unseen_.push_back(&piece);
    }
    for (const std::string& text : rules_.forbidden) take(strings_.find(bytes_of(text)));
    const size_t limit = std::max(kFewestSeeds, kSeedsPerPiece * rules_.wanted) + taken.size();
    for (const Substrings::Range& range : strings_.repeated(limit, rules_.max_chars, progress_)) {
      if (!taken.contains({range.begin, range.length})) seeds.push_back({range, nullptr}), ++droppable_;
    }

    // Shorter pieces go first, so that each is laid over its prefixes.
    std::ranges::stable_sort(seeds, {}, [](const auto& entry) { return entry.first.length; });
    const std::span<const uint32_t> suffixes = strings_.suffixes();
    std::vector<uint32_t> longest(suffixes.size(), kNone);
    for (const auto& [range, given] : seeds) {
      const double probability = given && given->score ? std::exp(*given->score) : 0;
      edges_.push_back({std::clamp(probability, kLeastProbability, 1.0), longest[range.begin], range.length});
      std::fill(longest.begin() + range.begin, longest.begin() + range.end, static_cast<uint32_t>(pieces_.size()));
      pieces_.push_back({suffixes[range.begin], given, static_cast<double>(range.count)});
    }
    longest_.append(strings_.text_size(), kNone);
    for (size_t i = 0; i < suffixes.size(); ++i) longest_[suffixes[i]] = longest[i];
    set_probabilities();
  }

  void set_probabilities() {
    total_uses_ = 1;
    for (const Piece& piece : pieces_) total_uses_ += piece.uses;
    for (size_t i = 0; i < pieces_.size(); ++i) {
      if (!pieces_[i].given || !pieces_[i].given->score) edges_[i].probability = probability_of(pieces_[i].uses);
    }
  }

  double probability_of(double uses) const {
    return std::max(std::max(uses, kFewestUses) / total_uses_, kLeastProbability);
  }

  // One step of expectation-maximization.
  void estimate() {
    constexpr size_t kRunsPerTask = 1024;
    const std::span<const Substrings::Run> runs = strings_.runs();
    std::vector<Lane> lanes(pool::thread_count());
    const auto count_task = [&](size_t task, size_t thread) {
      if (lanes[thread].uses.empty()) lanes[thread].uses = Buffer<uint64_t>::zeroed(pieces_.size());
      const size_t first = task * kRunsPerTask;
      for (const auto& run : runs.subspan(first, std::min(kRunsPerTask, runs.size() - first))) {
        count_uses(run, lanes[thread]);
      }
    };
    run_tasks((runs.size() + kRunsPerTask - 1) / kRunsPerTask, lanes.size(), count_task, [&] { progress_(done_); });
    for (size_t i = 0; i < pieces_.size(); ++i) {
      uint64_t uses = 0;
      for (const Lane& lane : lanes) uses += lane.uses.empty() ? 0 : lane.uses[i];
      pieces_[i].uses = static_cast<double>(uses) / kOneUse;
    }
    set_probabilities();
  }

  // From the end, finds each edge's share of the paths that leave its position. Then lets the count flow along them.
  void count_uses(const Substrings::Run& run, Lane& lane) const {
    constexpr double kSmall = 1e-50;
    const uint32_t size = run.end - run.begin;
    const uint32_t* const longest = &longest_[run.begin];
    for (uint32_t at = 0; at < size; ++at) memory::prefetch(&edges_[longest[at]]);
    lane.sums.resize(size + 1);
    lane.steps.clear();
    double* const sums = lane.sums.data();
    sums[size] = 1;
    for (uint32_t at = size; at-- > 0;) {
      Step *const first = lane.steps.room(kMaxLength), *last = first;
      double sum = 0;
      for (uint32_t id = longest[at]; id != kNone; id = edges_[id].shorter, ++last) {
        const uint32_t end = at + edges_[id].length;
        *last = {edges_[id].probability * sums[end], id, at, end};
        sum += last->share;
        memory::prefetch(&lane.uses[id]);
      }
      const double scale = 1 / sum;
      for (Step* step = first; step < last; ++step) step->share *= scale;
      lane.steps.set_end(last);
      sums[at] = sum;
      if (sum > kSmall && sum < 1 / kSmall) continue;
      for (uint32_t i = at; i <= std::min(size, at + kMaxLength); ++i) sums[i] *= scale;
    }
    double* const arriving = sums;
    std::fill_n(arriving, size + 1, 0);
    arriving[0] = static_cast<double>(run.count) * kOneUse;
    for (size_t i = lane.steps.size(); i-- > 0;) {
      const Step& step = lane.steps[i];
      const double flow = arriving[step.begin] * step.share;
      arriving[step.end] += flow;
      lane.uses[step.piece] += static_cast<uint64_t>(static_cast<int64_t>(flow));
    }
  }

  // How many more tokens the text takes without the piece, if its uses go to the likeliest other way to spell it.
  double loss_without(uint32_t piece) const {
    const uint32_t size = edges_[piece].length;
    double best[kMaxLength + 1] = {1};
    uint32_t tokens[kMaxLength + 1] = {};
    for (uint32_t at = 0; at < size; ++at) {
      for (uint32_t id = longest_[pieces_[piece].position + at]; id != kNone; id = edges_[id].shorter) {
        const uint32_t end = at + edges_[id].length;
        const double probability = best[at] * edges_[id].probability;
        if (id != piece && end <= size && probability > best[end])
          best[end] = probability, tokens[end] = tokens[at] + 1;
      }
    }
    return pieces_[piece].uses * (tokens[size] - 1);
  }

  void drop_down_to(size_t count) {
    std::vector<std::pair<double, uint32_t>> ranking;
    for (uint32_t id = 0; id < pieces_.size(); ++id) {
      if (!pieces_[id].given) ranking.emplace_back(-loss_without(id), id);
    }
    std::ranges::nth_element(ranking, ranking.begin() + count);
    std::vector<bool> is_dropped(pieces_.size());
    for (const auto& [loss, id] : std::span(ranking).subspan(count)) is_dropped[id] = true;

    std::vector<uint32_t> heir(pieces_.size());  // the new number of a piece, or of its longest prefix that stays
    const auto heir_of = [&](uint32_t id) { return id == kNone ? kNone : heir[id]; };
    uint32_t kept = 0;
    for (uint32_t id = 0; id < pieces_.size(); ++id) {
      heir[id] = edges_[id].shorter = heir_of(edges_[id].shorter);
      if (is_dropped[id]) continue;
      edges_[kept] = edges_[id];
      pieces_[kept] = pieces_[id];
      heir[id] = kept++;
    }
    edges_.resize(kept);
    pieces_.resize(kept);
    for (uint32_t& id : longest_) id = heir_of(id);
    droppable_ = count;
  }

  std::vector<std::pair<std::string, double>> result() const {
    std::vector<std::pair<std::string, double>> scored;
    for (size_t i = 0; i < pieces_.size(); ++i) {
      if (pieces_[i].given && pieces_[i].given->score) continue;
      scored.emplace_back(strings_.spell(pieces_[i].position, edges_[i].length), std::log(edges_[i].probability));
    }
    for (const GivenPiece* piece : unseen_) {
      if (!piece->score) scored.emplace_back(piece->text, std::log(probability_of(0)));
    }
    return scored;
  }

  const PieceRules& rules_;
  const Progress& progress_;
  Substrings strings_;
  Buffer<Edge> edges_;
  std::vector<Piece> pieces_;
  std::vector<const GivenPiece*> unseen_;
  Buffer<uint32_t> longest_;  // by position
  size_t droppable_ = 0;
  double total_uses_ = 1, done_ = 0;
};

}  // namespace

std::vector<std::pair<std::string, double>> learn_pieces(const Words& words, const PieceRules& rules,
                                                         const Progress& progress) {
  return PieceLearner(words, rules, progress).learn();
}

}  // namespace tokenmill::train
