#include "model/unigram.h"

#include <cmath>
#include <vector>

namespace tokenmill {
namespace {

constexpr uint32_t kUnreached = 0xFFFFFFFF;

double log_sum(double a, double b) { return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b))); }

}  // namespace

Unigram::Unigram(const Tables& tables)
    : scores_(tables.array<double>("scores")),
      trie_(tables, "trie", std::min<size_t>(scores_.size(), kIdLimit)),
      byte_tokens_(byte_token_ids(tables)),
      unknown_(tables.id("unknown")),
      unknown_score_(tables.value<double>("unknown_score")),
      candidates_(tables.number("candidates")),
      alpha_(tables.value<double>("alpha")) {
  tables.require(candidates_ != 0, "candidates");
}

template <class Visit>
void Unigram::for_each_piece(Bytes word, Visit visit) const {
  for (uint32_t begin = 0; begin < word.size();) {
    const uint32_t char_length = utf8::length_from(word[begin]);
    bool char_is_piece = false;
    trie_.for_each_prefix(trie_.root(), word.subspan(begin), [&](uint32_t id, uint32_t length) {
      visit(id, scores_[id], begin, begin + length);
      char_is_piece |= length == char_length;
    });
    if (!char_is_piece) visit(unknown_, unknown_score_, begin, begin + char_length);
    begin += char_length;
  }
}

void Unigram::encode(Bytes word, ModelScratch& scratch, Buffer<Subword>& out) const {
  Buffer<PathEnd>& paths = scratch.paths;
  paths.clear();
  paths.append(word.size() + 1, {0, kNoId, kUnreached});
  if (candidates_ == 1) {
    find_best(word, scratch);
  } else if (candidates_ < 0) {
    draw_among_all(word, scratch);
  } else {
    draw_among_best(word, scratch);
  }

  const size_t first = out.size();
  for (uint32_t end = static_cast<uint32_t>(word.size()); end > 0;) {
    uint32_t begin = paths[end].begin;
    if (paths[end].id != unknown_) {
      out.push_back({paths[end].id, begin, end});
    } else {
      while (begin > 0 && paths[begin].id == unknown_) begin = paths[begin].begin;
      append_unknown_reversed(word, begin, end, out);
    }
    end = begin;
  }
  std::reverse(out.begin() + first, out.end());
}

void Unigram::append_unknown_reversed(Bytes word, uint32_t begin, uint32_t end, Buffer<Subword>& out) const {
  const Bytes text = word.subspan(begin, end - begin);
  // The reference looks a fused run up by its text once more.
  if (const uint32_t id = trie_.descend(text).value; id != kNoId) {
    out.push_back({id, begin, end});
  } else if (std::ranges::all_of(text, [this](uint8_t byte) { return byte_tokens_[byte] != kNoId; })) {
    for (size_t i = text.size(); i-- > 0;) out.push_back({byte_tokens_[text[i]], begin, end});
  } else {
    out.push_back({required_unknown(unknown_), begin, end});
  }
}

void Unigram::find_best(Bytes word, ModelScratch& scratch) const {
  PathEnd* const paths = scratch.paths.data();
  for_each_piece(word, [paths](uint32_t id, double score, uint32_t begin, uint32_t end) {
    const double total = paths[begin].score + score;
    if (paths[end].begin == kUnreached || total > paths[end].score) paths[end] = {total, required_unknown(id), begin};
  });
}

void Unigram::draw_among_all(Bytes word, ModelScratch& scratch) const {
  // Here a score is the log of the summed weight of all paths to a position. Each arriving piece replaces the one
  // that is held with the chance of its share of the weight so far, which draws one in proportion to its weight.
  PathEnd* const paths = scratch.paths.data();
  for_each_piece(word, [&](uint32_t id, double score, uint32_t begin, uint32_t end) {
    const double weight = paths[begin].score + alpha_ * score;
    const bool is_first = paths[end].begin == kUnreached;
    const double total = is_first ? weight : log_sum(paths[end].score, weight);
    if (is_first || scratch.random.next() < std::exp(weight - total)) paths[end] = {total, id, begin};
    paths[end].score = total;
  });
}

void Unigram::draw_among_best(Bytes word, ModelScratch& scratch) const {
  struct Candidate {
    PathEnd last;
    size_t place_before;  // among the candidates at `last.begin`
  };
  std::vector<std::vector<Candidate>> best(word.size() + 1);
  best[0].push_back({});
  for_each_piece(word, [&](uint32_t id, double score, uint32_t begin, uint32_t end) {
    std::vector<Candidate>& here = best[end];
    for (size_t place = 0; place < best[begin].size(); ++place) {
      here.push_back({{best[begin][place].last.score + score, id, begin}, place});
    }
    std::ranges::stable_sort(here, std::greater{}, [](const Candidate& candidate) { return candidate.last.score; });
    here.resize(std::min(here.size(), static_cast<size_t>(candidates_)));
  });

  size_t drawn = 0;
  double total = 0;
  for (size_t place = 0; place < best.back().size(); ++place) {
    const double weight = std::exp(alpha_ * (best.back()[place].last.score - best.back()[0].last.score));
    total += weight;
    if (scratch.random.next() * total < weight) drawn = place;
  }
  for (size_t end = word.size(); end > 0; end = scratch.paths[end].begin) {
    scratch.paths[end] = best[end][drawn].last;
    drawn = best[end][drawn].place_before;
  }
}

}  // namespace tokenmill
