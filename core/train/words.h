// The distinct words of a corpus, which is all that a trainer sees of it.
//
// Their order depends on the threads that counted them, so no result may depend on it.
#pragma once

#include <array>
#include <vector>

#include "model/model.h"
#include "train/tasks.h"

namespace tokenmill::train {

class Words {
 public:
  // How often a character is a whole word, the first of a longer one, inside one, and the last.
  using PositionCounts = std::array<uint64_t, 4>;

  Words() { starts_.push_back(0); }

  void add(Bytes word, uint64_t count);

  size_t size() const { return counts_.size(); }
  size_t text_size() const { return bytes_.size(); }
  Bytes operator[](size_t index) const { return {&bytes_[starts_[index]], starts_[index + 1] - starts_[index]}; }
  uint64_t count(size_t index) const { return counts_[index]; }

  // By code point, up to the highest that occurs.
  std::vector<PositionCounts> characters() const;
  // Indices, the most frequent word first and equals in the order of their bytes.
  std::vector<uint32_t> most_frequent(size_t limit) const;
  // How often the model gives each id.
  Buffer<uint64_t> usage(const Model& model, size_t id_count, const Progress& progress) const;

  // Calls `visit(tokens, count)` for each word.
  template <class Visit>
  void segment(const Model& model, const Progress& progress, Visit visit) const {
    constexpr size_t kBatch = 256;
    const std::unique_ptr<Segmenter> segmenter = model.make_segmenter();
    Bytes batch[kBatch];
    for (size_t first = 0; first < size(); first += kBatch) {
      const size_t length = std::min(kBatch, size() - first);
      for (size_t i = 0; i < length; ++i) batch[i] = (*this)[first + i];
      segmenter->encode({batch, length});
      for (size_t i = 0; i < length; ++i) visit(segmenter->tokens_of(i), counts_[first + i]);
      progress(0);
    }
  }

 private:
  Buffer<uint8_t> bytes_;
  Buffer<uint32_t> starts_;
  Buffer<uint64_t> counts_;
};

}  // namespace tokenmill::train
