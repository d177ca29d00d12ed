// A batch of pieces on their way from the cutter to the output.
#pragma once

#include "exact/pipeline.h"
#include "fast/cutter.h"

namespace tokenmill {

// Pieces go through each step in batches, so that their waits for memory overlap.
struct Pieces {
  static constexpr size_t kBatch = 4096;
  static constexpr size_t kStride = 2048;  // the cutter takes this many bytes between checks for a full batch
  static constexpr size_t kCapacity = kBatch + kStride + 4 * Cutter::kSlack;

  // A piece's flags. The first three can change its tokens, so they are part of its key.
  static constexpr uint32_t kStartsSection = 1, kEndsSection = 2, kStartsText = 4, kAddedToken = 8;

  Bytes operator[](size_t index) const { return {text + bounds[index], bounds[index + 1] - bounds[index]}; }
  void clear(uint32_t start) {
    std::fill_n(flags, std::exchange(count, 0) + 1, 0);
    bounds[0] = start;
    added_tokens.clear();
    text_ends.clear();
  }

  const uint8_t* text = nullptr;
  size_t count = 0;
  uint32_t bounds[kCapacity + 1] = {};  // piece i lies between entries i and i + 1
  uint8_t flags[kCapacity] = {};
  Buffer<AddedTokens::Match> added_tokens;  // one for each piece whose flags are kAddedToken
  Buffer<uint32_t> text_ends;               // in a group of texts: the number of pieces at the end of each
};

// What the exact path needs to know of a piece.
inline Pipeline::Piece piece_for_pipeline(Bytes text, uint32_t flags) {
  return {text, (flags & Pieces::kStartsSection) != 0, (flags & Pieces::kEndsSection) != 0,
          (flags & Pieces::kStartsText) != 0};
}

// For each size up to 16, the masks that keep the first so many bytes of two uint64_t.
struct ByteMasks {
  uint64_t low[17] = {}, high[17] = {};
  constexpr ByteMasks() {
    for (size_t byte = 0; byte < 16; ++byte) {
      low[byte + 1] = byte < 8 ? low[byte] << 8 | 0xFF : low[byte];
      high[byte + 1] = byte < 8 ? 0 : high[byte] << 8 | 0xFF;
    }
  }
};
inline constexpr ByteMasks kByteMasks;

}  // namespace tokenmill
