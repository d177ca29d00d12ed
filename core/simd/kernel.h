// The loops that look at every byte of a text, in one version for each kind of CPU.
//
// Each loop handles the common case for as long as it can, and returns the position where plain code must take over.
// The scalar kernel returns at once.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tokenmill {

// Sixteen products of ASCII class sets, in two halves with a bit for each. See fast/cutter.h.
struct CutMasks {
  uint8_t class_of[128];
  uint8_t by_class[2][4][16];  // for each half, and each place in the window
};

// The same for all characters below U+10000, with seams.
struct BmpCuts {
  // For each character its class, below 32. The upper half has a bit for each first byte of a three-byte character:
  // some token joins that byte to the last byte of this character.
  const uint32_t* chars;
  // For each class, a byte for each of the four places: the products that are cuts always, and those that are at a
  // seam.
  uint32_t products[2][32];
  const uint32_t* spanned;  // a filter of the pairs that are no seam
  uint32_t spanned_shift;
};
constexpr uint32_t kPairFactor = 0x9E3779B1;  // hashes a pair for that filter

// Passes a position when one bit is set for both nibbles of its byte and both nibbles of the next.
struct PairFilter {
  uint8_t low[2][16], high[2][16];
};

// A slot of fast/word_table.h, or a key to look for. Its bits are described there.
struct alignas(16) WordSlot {
  uint64_t low, high;
};

// A batch of pieces to look up in a word table.
struct WordLookup {
  const WordSlot* slots;
  int shift;  // from a hash to its slot
  const uint8_t* text;
  const uint32_t* bounds;
  const uint8_t* flags;
  size_t count;
};

struct Kernel {
  // Bytes that must be readable before and after a text that is cut. Those before it must be ASCII or the end of a
  // text.
  static constexpr size_t kPadding = 128;
  // Entries behind the last cut that may be overwritten.
  static constexpr size_t kSlack = 32;

  const char* name;
  // Appends the cuts in [at, stop) until a window holds a byte that is not ASCII.
  size_t (*cut_ascii)(const CutMasks& masks, const uint8_t* text, size_t at, size_t stop, uint32_t*& cuts);
  // The same for characters below U+10000, until a run of ASCII comes or a window reaches `end`. Null where plain code
  // is as quick.
  size_t (*cut_bmp)(const BmpCuts& tables, const uint8_t* text, size_t at, size_t stop, size_t end, uint32_t*& cuts);
  // Does what WordTable::look_up does, but may miss a piece that lies far behind a long one. Works in whole groups of
  // eight pieces. Null where plain code is as quick.
  size_t (*look_up_words)(const WordLookup& batch, uint32_t* ids, uint16_t* missing);
  // Skips positions that the filter rejects.
  size_t (*skip_rejected)(const PairFilter& filter, const uint8_t* text, size_t at, size_t size);
  // Converts leading code units to UTF-8, and returns how many. May write kPadding bytes too many.
  size_t (*encode_utf8)(const uint16_t* units, size_t count, uint8_t*& out);
};

const Kernel& scalar_kernel();
// The fastest one that this CPU runs.
const Kernel& best_kernel(bool may_use_avx512 = true);

// Null where the build or the CPU lacks the instructions.
const Kernel* avx512_kernel();
const Kernel* avx2_kernel();
const Kernel* neon_kernel();

}  // namespace tokenmill
