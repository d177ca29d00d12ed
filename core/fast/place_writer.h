// Turns pieces into tokens with their places in the text, one piece at a time. Without a cache it is the plain path for
// any detail.
#pragma once

#include "fast/pieces.h"

namespace tokenmill {

class PlaceWriter {
 public:
  PlaceWriter(const Pipeline& pipeline, Pipeline::Run& run) : pipeline_(pipeline), run_(run) {}

  void reset(uint32_t first_char) { next_char_ = first_char; }
  void write(const Pieces& pieces, WordCache* cache, Tokens& out);

 private:
  void write_added(const Pieces& pieces, size_t index, const AddedTokens::Match& match, Tokens& out);
  void write_record(std::span<const uint32_t> record, Tokens& out);
  void write_exactly(Bytes piece, const WordCache::Key& key, WordCache* cache, Tokens& out);

  const Pipeline& pipeline_;
  Pipeline::Run& run_;
  uint32_t next_char_ = 0;  // where the next piece starts
  // A piece's length in characters, then three words for each token: its id, its span and its spaces.
  Buffer<uint32_t> record_;
};

}  // namespace tokenmill
