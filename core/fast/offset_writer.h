// Turns pieces into tokens with their offsets and word ids. Without a cache, each piece takes the exact path.
#pragma once

#include <array>

#include "fast/compiled.h"

namespace tokenmill {

class OffsetWriter {
 public:
  OffsetWriter(const Pipeline& pipeline, Pipeline::Context& context) : pipeline_(pipeline), context_(context) {}

  void reset(uint32_t first_char) { next_char_ = first_char; }
  void write(const Pieces& pieces, WordCache* cache, Tokens& out);

 private:
  // What the cache keeps of a piece, with spans and word ids counted from the start of the piece.
  // For each token, three fields: id | word << 24, start | end << 16, and leading spaces | trailing spaces << 16.
  // Then one field for the piece: characters | words << 16.
  using Record = WordCache::Value;
  static constexpr size_t kFieldsPerToken = 3;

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
  Pipeline::Context& context_;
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
