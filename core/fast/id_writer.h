// Turns pieces into ids.
//
// Hits go out in a tight loop, which only notes where the other pieces belong. Those are worked out once
// enough of them have gathered for the model to take together, and are then spliced in.
#pragma once

#include "fast/pieces.h"

namespace tokenmill {

class IdWriter {
 public:
  IdWriter(const Pipeline& pipeline, Pipeline::Run& run) : pipeline_(pipeline), run_(run) {}

  void reset();
  void write(const Pieces& pieces, WordCache& cache, Buffer<uint32_t>& out);
  // Writes out all that is still held.
  void finish(WordCache& cache, Buffer<uint32_t>& out);
  // The size of the output at each piece that ends a text.
  std::span<const size_t> text_ends() const { return text_ends_.view(); }

 private:
  static constexpr size_t kEnoughMisses = 48, kEnoughHits = 4096;
  static constexpr uint32_t kKnown = 0xFFFFFFFF, kTextEnd = kKnown - 1;  // in place of a miss's index

  // A place among the hits where other ids belong: a miss's, or else these from `other_ids_`.
  struct Gap {
    uint32_t position, miss;
    size_t begin, end;
  };
  struct Miss {
    WordCache::Key key;
    Bytes piece;
    size_t queue_end;
    size_t begin, end;  // in `other_ids_`, once the model has run
  };
  struct Skipped {
    uint32_t piece, position;
  };

  void drop_held();
  size_t write_hits(const Pieces& pieces, Skipped* skipped);
  void fill_later(const Pieces& pieces, Skipped skipped, const WordCache& cache);

  const Pipeline& pipeline_;
  Pipeline::Run& run_;
  Buffer<uint32_t> hits_, other_ids_;
  Buffer<Gap> gaps_;
  Buffer<Miss> misses_;
  Buffer<size_t> text_ends_;
  uint16_t latest_miss_[256] = {};  // by hash: a new word tends to come again before the cache has it
};

}  // namespace tokenmill
