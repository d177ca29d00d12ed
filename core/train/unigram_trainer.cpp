// Starts from many repeated substrings as candidates. Then it alternates between estimating how often each is used, and
// dropping those whose loss adds the fewest tokens.
//
// The lattice takes four bytes a character: each position knows the longest candidate that starts there, and each
// candidate its longest prefix that is a candidate too. Uses are summed as integers, so their order changes nothing.
#include "train/unigram_trainer.h"

#include <cmath>
#include <numeric>
#include <set>

#include "train/substrings.h"

namespace tokenmill::train {
namespace {

constexpr uint32_t kNone = 0xFFFFFFFF;
constexpr uint32_t kMaxLength = Substrings::kMaxLength;
constexpr size_t kSeedsPerToken = 12, kFewestSeeds = 50'000;
constexpr double kKeptShare = 0.75;
constexpr double kOneUse = 1 << 20;
constexpr double kLeastProbability = 1e-12;  // keeps sums over kMaxLength characters within a double's range
constexpr double kFewestUses = 0.1;

class UnigramTrainer {
 public:
  UnigramTrainer(const Words& words, const UnigramRules& rules, const Progress& progress)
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
  // What the inner loops read of a candidate.
  struct Edge {
    double probability;
    uint32_t shorter, length;
  };
  struct Candidate {
    uint32_t position;  // of one occurrence
    const GivenToken* given;
    double uses;
  };
  struct Step {
    double share;
    uint32_t candidate, begin, end;
  };
  struct ThreadState {
    Buffer<uint64_t> uses;
    Buffer<double> sums;
    Buffer<Step> steps;
  };

  static std::vector<bool> alphabet_of(const UnigramRules& rules) {
    std::vector<bool> is_letter;
    for (const GivenToken& candidate : rules.given) {
      if (utf8::count_chars(bytes_of(candidate.text)) != 1) continue;
      const char32_t code = utf8::decode(bytes_of(candidate.text).data()).code;
      if (code >= is_letter.size()) is_letter.resize(code + 1);
      is_letter[code] = true;
    }
    return is_letter;
  }

  double excess() const {
    return std::log(static_cast<double>(droppable_ + 1) / static_cast<double>(rules_.wanted + 1));
  }

  void seed() {
    std::vector<std::pair<Substrings::Range, const GivenToken*>> seeds;
    std::set<std::pair<uint32_t, uint32_t>> taken;
    const auto take = [&](const Substrings::Range& range) {
      return range.count != 0 && taken.emplace(range.begin, range.length).second;
    };
    for (const GivenToken& candidate : rules_.given) {
      const Substrings::Range range = strings_.find(bytes_of(candidate.text));
      take(range) ? seeds.push_back({range, &candidate}) : unseen_.push_back(&candidate);
    }
    for (const std::string& text : rules_.forbidden) take(strings_.find(bytes_of(text)));
    const size_t limit = std::max(kFewestSeeds, kSeedsPerToken * rules_.wanted) + taken.size();
    for (const Substrings::Range& range : strings_.repeated(limit, rules_.max_chars, progress_)) {
      if (!taken.contains({range.begin, range.length})) seeds.push_back({range, nullptr}), ++droppable_;
    }

    // Shorter candidates go first, so that in `longest` each overwrites its prefixes.
    std::ranges::stable_sort(seeds, {}, [](const auto& entry) { return entry.first.length; });
    const std::span<const uint32_t> suffixes = strings_.suffixes();
    std::vector<uint32_t> longest(suffixes.size(), kNone);
    for (const auto& [range, given] : seeds) {
      const double probability = given && given->score ? std::exp(*given->score) : 0;
      edges_.push_back({std::clamp(probability, kLeastProbability, 1.0), longest[range.begin], range.length});
      std::fill(longest.begin() + range.begin, longest.begin() + range.end, static_cast<uint32_t>(candidates_.size()));
      candidates_.push_back({suffixes[range.begin], given, static_cast<double>(range.count)});
    }
    longest_.append(strings_.text_size(), kNone);
    for (size_t i = 0; i < suffixes.size(); ++i) longest_[suffixes[i]] = longest[i];
    set_probabilities();
  }

  void set_probabilities() {
    total_uses_ = 1;
    for (const Candidate& candidate : candidates_) total_uses_ += candidate.uses;
    for (size_t i = 0; i < candidates_.size(); ++i) {
      if (!candidates_[i].given || !candidates_[i].given->score)
        edges_[i].probability = probability_of(candidates_[i].uses);
    }
  }

  double probability_of(double uses) const {
    return std::max(std::max(uses, kFewestUses) / total_uses_, kLeastProbability);
  }

  // One step of expectation-maximization.
  void estimate() {
    constexpr size_t kRunsPerTask = 1024;
    const std::span<const Substrings::Run> runs = strings_.runs();
    std::vector<ThreadState> states(pool::thread_count());
    const auto count_task = [&](size_t task, size_t thread) {
      if (states[thread].uses.empty()) states[thread].uses = Buffer<uint64_t>::zeroed(candidates_.size());
      const size_t first = task * kRunsPerTask;
      for (const auto& run : runs.subspan(first, std::min(kRunsPerTask, runs.size() - first))) {
        count_uses(run, states[thread]);
      }
    };
    run_tasks((runs.size() + kRunsPerTask - 1) / kRunsPerTask, states.size(), count_task, [&] { progress_(done_); });
    for (size_t i = 0; i < candidates_.size(); ++i) {
      uint64_t uses = 0;
      for (const ThreadState& state : states) uses += state.uses.empty() ? 0 : state.uses[i];
      candidates_[i].uses = static_cast<double>(uses) / kOneUse;
    }
    set_probabilities();
  }

  // From the end, finds each edge's share of the paths that leave its position. Then lets the count flow along them.
  void count_uses(const Substrings::Run& run, ThreadState& state) const {
    constexpr double kSmall = 1e-50;
    const uint32_t size = run.end - run.begin;
    const uint32_t* const longest = &longest_[run.begin];
    for (uint32_t at = 0; at < size; ++at) memory::prefetch(&edges_[longest[at]]);
    state.sums.resize(size + 1);
    state.steps.clear();
    double* const sums = state.sums.data();
    sums[size] = 1;
    for (uint32_t at = size; at-- > 0;) {
      Step *const first = state.steps.room(kMaxLength), *last = first;
      double sum = 0;
      for (uint32_t id = longest[at]; id != kNone; id = edges_[id].shorter, ++last) {
        const uint32_t end = at + edges_[id].length;
        *last = {edges_[id].probability * sums[end], id, at, end};
        sum += last->share;
        memory::prefetch(&state.uses[id]);
      }
      const double scale = 1 / sum;
      for (Step* step = first; step < last; ++step) step->share *= scale;
      state.steps.set_end(last);
      sums[at] = sum;
      if (sum > kSmall && sum < 1 / kSmall) continue;
      for (uint32_t i = at; i <= std::min(size, at + kMaxLength); ++i) sums[i] *= scale;
    }
    double* const arriving = sums;
    std::fill_n(arriving, size + 1, 0);
    arriving[0] = static_cast<double>(run.count) * kOneUse;
    for (size_t i = state.steps.size(); i-- > 0;) {
      const Step& step = state.steps[i];
      const double flow = arriving[step.begin] * step.share;
      arriving[step.end] += flow;
      state.uses[step.candidate] += static_cast<uint64_t>(static_cast<int64_t>(flow));
    }
  }

  // How many more tokens the text takes without the candidate, if each use becomes its likeliest other segmentation.
  double loss_without(uint32_t candidate) const {
    const uint32_t size = edges_[candidate].length;
    double best[kMaxLength + 1] = {1};
    uint32_t tokens[kMaxLength + 1] = {};
    for (uint32_t at = 0; at < size; ++at) {
      for (uint32_t id = longest_[candidates_[candidate].position + at]; id != kNone; id = edges_[id].shorter) {
        const uint32_t end = at + edges_[id].length;
        const double probability = best[at] * edges_[id].probability;
        if (id != candidate && end <= size && probability > best[end])
          best[end] = probability, tokens[end] = tokens[at] + 1;
      }
    }
    return candidates_[candidate].uses * (tokens[size] - 1);
  }

  void drop_down_to(size_t count) {
    std::vector<std::pair<double, uint32_t>> ranking;
    for (uint32_t id = 0; id < candidates_.size(); ++id) {
      if (!candidates_[id].given) ranking.emplace_back(-loss_without(id), id);
    }
    std::ranges::nth_element(ranking, ranking.begin() + count);
    std::vector<bool> is_dropped(candidates_.size());
    for (const auto& [loss, id] : std::span(ranking).subspan(count)) is_dropped[id] = true;

    std::vector<uint32_t> new_id(candidates_.size());  // of a candidate, or of its longest prefix that stays
    const auto new_id_of = [&](uint32_t id) { return id == kNone ? kNone : new_id[id]; };
    uint32_t kept = 0;
    for (uint32_t id = 0; id < candidates_.size(); ++id) {
      new_id[id] = edges_[id].shorter = new_id_of(edges_[id].shorter);
      if (is_dropped[id]) continue;
      edges_[kept] = edges_[id];
      candidates_[kept] = candidates_[id];
      new_id[id] = kept++;
    }
    edges_.resize(kept);
    candidates_.resize(kept);
    for (uint32_t& id : longest_) id = new_id_of(id);
    droppable_ = count;
  }

  std::vector<std::pair<std::string, double>> result() const {
    std::vector<std::pair<std::string, double>> scored;
    for (size_t i = 0; i < candidates_.size(); ++i) {
      if (candidates_[i].given && candidates_[i].given->score) continue;
      scored.emplace_back(strings_.text_at(candidates_[i].position, edges_[i].length), std::log(edges_[i].probability));
    }
    for (const GivenToken* candidate : unseen_) {
      if (!candidate->score) scored.emplace_back(candidate->text, std::log(probability_of(0)));
    }
    return scored;
  }

  const UnigramRules& rules_;
  const Progress& progress_;
  Substrings strings_;
  Buffer<Edge> edges_;
  std::vector<Candidate> candidates_;
  std::vector<const GivenToken*> unseen_;
  Buffer<uint32_t> longest_;  // by position
  size_t droppable_ = 0;
  double total_uses_ = 1, done_ = 0;
};

}  // namespace

std::vector<std::pair<std::string, double>> learn_unigram(const Words& words, const UnigramRules& rules,
                                                          const Progress& progress) {
  return UnigramTrainer(words, rules, progress).learn();
}

}  // namespace tokenmill::train
