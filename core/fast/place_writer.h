// Turns pieces into tokens with their places in the text. Without a cache it is the plain path for any detail.
#pragma once

#include <array>

#include "fast/compiled.h"

namespace tokenmill {

class PlaceWriter {
 public:
  PlaceWriter(const Pipeline& pipeline, Pipeline::Run& run) : pipeline_(pipeline), run_(run) {}

  void reset(uint32_t first_char) { next_char_ = first_char; }
  void write(const Pieces& pieces, WordCache* cache, Tokens& out);

 private:
  // What the cache keeps of a piece. Three words for each token: its id below the number of its word, its span, and its
  // spaces. Then one for the piece: its length in characters, below its number of words.
  using Record = WordCache::Value;
  static constexpr size_t kWordsPerToken = 3;

  struct Miss {
    size_t piece, queue_end;
    size_t record_begin, record_end;
  };

  void find_records(const Pieces& pieces, const WordCache& cache);
  void make_missing_records(const Pieces& pieces, WordCache& cache);
  size_t write_records(size_t first, size_t count, Tokens& out);
  void write_added(const Pieces& pieces, size_t index, const AddedTokens::Match& match, Tokens& out);
  void write_exactly(const Pipeline::Piece& piece, Tokens& out);

  const Pipeline& pipeline_;
  Pipeline::Run& run_;
  uint32_t next_char_ = 0;  // where the next piece starts
  Buffer<WordCache::Key> keys_;
  Buffer<Record> records_;  // empty for a piece that has none
  Buffer<Miss> misses_;
  // The pieces that repeat a miss of the same batch, and for each hash the latest miss.
  Buffer<std::array<uint16_t, 2>> repeats_;
  uint16_t latest_miss_[1024] = {};
  Buffer<uint32_t> new_records_;
  Buffer<WordCache::Entry> new_entries_;
  Tokens missed_tokens_;
};

}  // namespace tokenmill
