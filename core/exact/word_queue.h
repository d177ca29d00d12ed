// Words that wait for the model, in order with the added tokens between them.
#pragma once

#include "model/model.h"

namespace tokenmill {

class WordQueue {
 public:
  size_t size() const { return entries_.size(); }

  void clear() {
    entries_.clear();
    word_ends_.clear();
    bytes_.clear();
  }
  void add_id(uint32_t id) { entries_.push_back({id, 0}); }
  void add_word(Bytes word) {
    entries_.push_back({kNoId, static_cast<uint32_t>(word_ends_.size())});
    bytes_.append(word);
    word_ends_.push_back(bytes_.size());
  }

  void encode(Segmenter& segmenter) {
    words_.clear();
    size_t begin = 0;
    for (const size_t end : word_ends_)
      words_.push_back({bytes_.data() + std::exchange(begin, end), bytes_.data() + end});
    segmenter.encode(words_.view());
  }

  // After `encode`: the ids of the entries in [begin, end).
  void append_ids(size_t begin, size_t end, const Segmenter& segmenter, Buffer<uint32_t>& out) const {
    for (const auto [id, word] : entries_.view().subspan(begin, end - begin)) {
      if (id != kNoId) {
        out.push_back(id);
      } else {
        for (const Subword& token : segmenter.tokens_of(word)) out.push_back(token.id);
      }
    }
  }

 private:
  struct Entry {
    uint32_t id;  // kNoId for a word
    uint32_t word;
  };

  Buffer<Entry> entries_;
  Buffer<uint8_t> bytes_;
  Buffer<size_t> word_ends_;
  Buffer<Bytes> words_;
};

}  // namespace tokenmill
