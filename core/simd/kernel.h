// The loops that look at every byte of a text, in one version for each kind of CPU.
//
// Each does the easy stretch ahead of it and returns where plain code must take over, so the scalar kernel is the
// one that does nothing.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tokenmill {

// Eight products of ASCII class sets, one for each bit. See fast/cutter.h.
struct CutMasks {
  uint8_t class_of[128];
  uint8_t by_class[4][16];  // for each place in the window
};

// Passes a position when one bit is set for both nibbles of its byte and both nibbles of the next.
struct PairFilter {
  uint8_t low[2][16], high[2][16];
};

struct Kernel {
  // Bytes that must be readable before and after a text that `cut_ascii` reads.
  static constexpr size_t kPadding = 32;

  const char* name;
  // Appends the cuts in [at, stop) until a window holds a byte that is not ASCII. May write eight entries too many.
  size_t (*cut_ascii)(const CutMasks& masks, const uint8_t* text, size_t at, size_t stop, uint32_t*& cuts);
  // Skips positions that the filter rejects.
  size_t (*skip_rejected)(const PairFilter& filter, const uint8_t* text, size_t at, size_t size);
  // Copies leading ASCII code units as bytes, and returns how many. May write 32 bytes too many.
  size_t (*narrow_ascii)(const uint16_t* units, size_t count, uint8_t* out);
};

const Kernel& scalar_kernel();
// The fastest one that this CPU runs.
const Kernel& best_kernel();

// Null where the build or the CPU lacks the instructions.
const Kernel* avx2_kernel();
const Kernel* neon_kernel();

}  // namespace tokenmill
