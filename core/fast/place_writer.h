// Turns pieces into tokens with their places in the text. Without a cache it is the plain path for any detail.
#pragma once

#include "fast/pieces.h"

namespace tokenmill {

class PlaceWriter {
 public:
  PlaceWriter(const Pipeline& pipeline, Pipeline::Run& run) : pipeline_(pipeline), run_(run) {}

  void reset(uint32_t first_char) { next_char_ = first_char; }
  void write(const Pieces& pieces, WordCache* cache, Tokens& out);

 private:
  // Three words for each token: its id, its span and its spaces. Then the piece's length in characters.
  using Record = std::span<const uint32_t>;
  static constexpr size_t kWordsPerToken = 3;

  struct Miss {
    size_t piece, queue_end;
    size_t record_begin, record_end;
  };

  void find_records(const Pieces& pieces, const WordCache& cache);
  void make_missing_records(const Pieces& pieces);
  size_t write_records(size_t first, size_t count, Tokens& out);
  void write_added(const Pieces& pieces, size_t index, const AddedTokens::Match& match, Tokens& out);
  void write_exactly(const Pipeline::Piece& piece, Tokens& out);

  const Pipeline& pipeline_;
  Pipeline::Run& run_;
  uint32_t next_char_ = 0;             // where the next piece starts
  Record records_[Pieces::kCapacity];  // empty for a piece that has none
  Buffer<Miss> misses_;
  Buffer<uint32_t> new_records_;
  Tokens missed_tokens_;
};

}  // namespace tokenmill
