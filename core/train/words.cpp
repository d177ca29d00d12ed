#include "train/words.h"

#include <numeric>

namespace tokenmill::train {

void Words::add(Bytes word, uint64_t count) {
  // The trainers number the characters, and the ends of the words, in 32 bits.
  if (bytes_.size() + word.size() >= size_t{1} << 31) {
    throw std::length_error("the distinct words take over 2 GiB; --max-memory drops the rarest");
  }
  bytes_.append(word);
  starts_.push_back(static_cast<uint32_t>(bytes_.size()));
  counts_.push_back(count);
}

std::vector<Words::PositionCounts> Words::characters() const {
  std::vector<PositionCounts> counts;
  for (size_t index = 0; index < size(); ++index) {
    const Bytes word = (*this)[index];
    for (size_t at = 0; at < word.size();) {
      const auto [code, length] = utf8::decode(&word[at]);
      const bool is_first = at == 0, is_last = (at += length) == word.size();
      if (code >= counts.size()) counts.resize(code + 1);
      counts[code][is_first ? !is_last : 2 + is_last] += counts_[index];
    }
  }
  return counts;
}

std::vector<uint32_t> Words::most_frequent(size_t limit) const {
  std::vector<uint32_t> order(size());
  std::iota(order.begin(), order.end(), 0);
  limit = std::min(limit, size());
  std::ranges::partial_sort(order, order.begin() + limit, [this](uint32_t a, uint32_t b) {
    return counts_[a] != counts_[b] ? counts_[a] > counts_[b] : view_of((*this)[a]) < view_of((*this)[b]);
  });
  order.resize(limit);
  return order;
}

Buffer<uint64_t> Words::usage(const Model& model, size_t id_count, const Progress& progress) const {
  auto uses = Buffer<uint64_t>::zeroed(id_count);
  segment(model, progress, [&](std::span<const Subword> tokens, uint64_t count) {
    for (const Subword& token : tokens) {
      if (token.id < id_count) uses[token.id] += count;
    }
  });
  return uses;
}

}  // namespace tokenmill::train
