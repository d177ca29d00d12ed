// The words' suffixes in sorted order, in which the occurrences of any short string lie side by side.
#pragma once

#include <string>

#include "train/words.h"

namespace tokenmill::train {

class Substrings {
 public:
  static constexpr uint32_t kMaxLength = 16;

  // A string, as the range of the sorted suffixes that start with it.
  struct Range {
    uint32_t begin, end;
    uint32_t length;
    uint64_t count;  // in the corpus
  };
  // A run of characters in a word that are all in the alphabet.
  struct Run {
    uint32_t begin, end;
    uint64_t count;
  };

  // `is_letter` goes by code point.
  Substrings(const Words& words, const std::vector<bool>& is_letter, const Progress& progress);

  size_t text_size() const { return text_.size(); }
  std::span<const Run> runs() const { return runs_.view(); }
  // Where each suffix starts in the text.
  std::span<const uint32_t> suffixes() const { return suffixes_.view(); }

  // Empty for a string that does not occur or is too long.
  Range find(Bytes string) const;
  std::string text_at(uint32_t position, uint32_t length) const;
  // Up to `limit` strings of several characters that occur twice or more, those that cover the most text first. A
  // string that is always followed by the same character is left out, in favour of the longer one.
  std::vector<Range> repeated(size_t limit, uint32_t max_length, const Progress& progress) const;

 private:
  struct Keyed {
    uint64_t key;
    uint32_t position;
  };

  void sort(std::span<Keyed> suffixes, uint32_t depth) const;
  uint32_t shared_length(uint32_t first, uint32_t second, uint32_t limit) const;
  void collect(uint32_t begin, uint32_t end, uint32_t max_length, Buffer<Range>& out) const;

  Buffer<uint32_t> text_;    // each code point plus one, and a zero behind each run
  Buffer<uint32_t> run_at_;  // by position
  Buffer<Run> runs_;
  Buffer<uint32_t> suffixes_;
  std::vector<uint32_t> groups_;  // where the suffixes with each first character begin, and their end
};

}  // namespace tokenmill::train
