// Finds cuts: positions where encoding the two sides apart gives what encoding them together gives.
//
// A window is the two characters on each side of a position. The compiler proves which windows are cuts, and covers
// them with products of four character sets. For example, (any, letter, space, letter) cuts "to| be".
//
// Each product is a bit: a character has it, for a place in the window, if it is in the product's set for that place. A
// position is a cut if one bit survives all four places.
#pragma once

#include "base/hash.h"
#include "base/tables.h"
#include "simd/kernel.h"

namespace tokenmill {

// The pairs of neighbouring characters that some token spans, as a filter that errs towards "spanned".
class SpannedPairs {
 public:
  explicit SpannedPairs(const Tables& tables)
      : bits_(tables.array<uint32_t>("whole")), fragments_(tables.array<uint8_t>("fragments")) {
    tables.require(std::has_single_bit(bits_.size()) && bits_.size() <= 1 << 26 && fragments_.size() == 64 * 64,
                   "whole");
    shift_ = 32 - std::countr_zero(bits_.size() * 32);
  }

  const uint32_t* bits() const { return bits_.data(); }
  uint32_t shift() const { return shift_; }

  // `at` is where `second` starts. Neither character is ASCII.
  bool contains(char32_t first, char32_t second, const uint8_t* at) const {
    const uint32_t bit = (first << 16 ^ second) * kPairFactor >> shift_;
    return (bits_[bit / 32] >> bit % 32 | fragments_[at[-1] % 64 * 64 + at[0] % 64]) & 1;
  }

 private:
  std::span<const uint32_t> bits_;
  Bytes fragments_;  // by the two bytes that meet, for tokens that hold only a part of both characters
  uint32_t shift_;
};

class Cutter {
 public:
  // Entries past the last cut that `cut` may overwrite.
  static constexpr size_t kSlack = Kernel::kSlack;

  enum class Seams { kLookedUp, kLeftOut };
  Cutter(const Tables& tables, const Kernel& kernel, Seams seams = Seams::kLookedUp);

  // Appends the cuts of the section [begin, end) that lie in [at, stop), and returns where to go on. `at` starts a
  // character, and is past the section's first. The text must be padded as the kernel asks.
  size_t cut(const uint8_t* text, size_t begin, size_t end, size_t at, size_t stop, uint32_t*& cuts) const;

 private:
  // Sixteen products for each of the four places. The upper eight are cuts only at a seam.
  using Membership = uint64_t;
  static constexpr uint32_t kAlways = 0x00FF, kAtSeam = 0xFF00;

  Membership membership(char32_t code) const { return memberships_[classes_[code]]; }
  size_t cut_at_edge(const uint8_t* text, size_t begin, size_t end, size_t at, uint32_t*& cuts) const;
  size_t cut_chars(const uint8_t* text, size_t begin, size_t end, size_t at, size_t stop, uint32_t*& cuts) const;

  const Kernel& kernel_;
  bool has_simd_;
  uint32_t seam_products_;
  CutMasks ascii_masks_;
  std::span<const Membership> memberships_;
  CodeTable<uint8_t> classes_;
  Membership ascii_memberships_[0x80];
  Membership edge_;  // stands for the characters that lie outside the section
  SpannedPairs spanned_;
  BmpCuts bmp_ = {};  // absent where there are too many classes
};

}  // namespace tokenmill
