// A batch of pieces on their way from the cutter to the output.
#pragma once

#include "exact/pipeline.h"
#include "fast/cutter.h"
#include "fast/word_cache.h"

namespace tokenmill {

// Pieces go through in batches, so that one's bucket arrives from memory while the others are prepared.
struct Pieces {
  static constexpr size_t kBatch = 448;
  static constexpr size_t kStride = 512;  // bytes that are cut between two looks at the count
  static constexpr size_t kCapacity = kBatch + kStride + 4 * Cutter::kSlack;

  // Whoever reads a bucket asks memory for the one so many places on.
  static constexpr size_t kLookAhead = 32;

  // A piece's flags, which are part of its key.
  static constexpr uint32_t kStartsSection = 1, kEndsSection = 2, kStartsText = 4, kAddedToken = 8;
  // The flags of an empty piece that stands behind each text of a group. No cache ever holds it.
  static constexpr uint32_t kTextEnd = kAddedToken | kEndsSection;

  Bytes operator[](size_t index) const { return {text + bounds[index], bounds[index + 1] - bounds[index]}; }

  const uint8_t* text = nullptr;
  size_t count = 0;
  uint32_t bounds[kCapacity + 1];  // piece i lies between entries i and i + 1
  WordCache::Key keys[kCapacity];
  const WordCache::Bucket* buckets[kCapacity + kLookAhead] = {};
  Buffer<AddedTokens::Match> added_tokens;  // one for each piece with that flag
};

// What the exact path needs to know of a piece.
inline Pipeline::Piece piece_for_pipeline(Bytes text, uint32_t flags) {
  return {text, (flags & Pieces::kStartsSection) != 0, (flags & Pieces::kEndsSection) != 0,
          (flags & Pieces::kStartsText) != 0};
}

}  // namespace tokenmill
