// Words that wait for the model, in order with the added tokens between them.
#pragma once

#include "exact/aligned_text.h"
#include "model/model.h"

namespace tokenmill {

class WordQueue {
 public:
  struct Entry {
    uint32_t id;    // kNoId for a word
    uint32_t word;  // its number among the words
    size_t begin, end;
  };

  size_t size() const { return entries_.size(); }
  std::span<const Entry> entries(size_t begin, size_t end) const { return entries_.view().subspan(begin, end - begin); }
  // Valid only if every entry was added with its alignments.
  AlignedText aligned(const Entry& entry) const {
    return AlignedText{bytes_.view(), alignments_.data(), true, true}.slice(entry.begin, entry.end);
  }

  void clear() {
    entries_.clear();
    bytes_.clear();
    alignments_.clear();
    word_count_ = 0;
  }
  void add(uint32_t id, Bytes text = {}, const Span* alignments = nullptr) {
    entries_.push_back({id, word_count_, bytes_.size(), bytes_.size() + text.size()});
    word_count_ += id == kNoId;
    bytes_.append(text);
    if (alignments) alignments_.append({alignments, text.size()});
  }

  void append_words(Buffer<Bytes>& words) const {
    for (const Entry& entry : entries_) {
      if (entry.id == kNoId) words.push_back({bytes_.data() + entry.begin, bytes_.data() + entry.end});
    }
  }
  void encode(Segmenter& segmenter) {
    words_.clear();
    append_words(words_);
    segmenter.encode(words_.view());
  }

  // Appends the ids of the entries in [begin, end). The segmenter must have encoded `skipped` other words first, and
  // then this queue's.
  void append_ids(size_t begin, size_t end, const Segmenter& segmenter, size_t skipped, Buffer<uint32_t>& out) const {
    for (const Entry& entry : entries(begin, end)) {
      if (entry.id != kNoId) {
        out.push_back(entry.id);
      } else {
        for (const Subword& token : segmenter.tokens_of(skipped + entry.word)) out.push_back(token.id);
      }
    }
  }

 private:
  Buffer<Entry> entries_;
  Buffer<uint8_t> bytes_;
  Buffer<Span> alignments_;
  uint32_t word_count_ = 0;
  Buffer<Bytes> words_;
};

}  // namespace tokenmill
