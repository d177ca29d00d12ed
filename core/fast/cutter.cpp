#include "fast/cutter.h"

#include "base/hot_loop.h"

namespace tokenmill {

Cutter::Cutter(const Tables& tables, const Kernel& kernel)
    : kernel_(kernel),
      has_simd_(&kernel != &scalar_kernel()),
      ascii_masks_(tables.value<CutMasks>("ascii")),
      memberships_(tables.array<Membership>("memberships")),
      classes_(tables.group("classes"), [this](size_t char_class) { return char_class < memberships_.size(); }),
      edge_(tables.value<Membership>("edge")),
      spanned_(tables.group("spanned")) {}

size_t Cutter::cut(const uint8_t* text, size_t begin, size_t end, size_t at, size_t stop, uint32_t*& cuts) const {
  while (at < stop) {
    // The kernel knows nothing of the section's edges. The last position's window needs the right one; the first
    // position's does not, because every cut is also a cut with the edge in its first place.
    at = kernel_.cut_ascii(ascii_masks_, text, at, std::min(stop, end - 1), cuts);
    if (at < stop) at = cut_chars(text, begin, end, at, stop, cuts);
  }
  return at;
}

TOKENMILL_HOT_LOOP size_t Cutter::cut_chars(const uint8_t* text, size_t begin, size_t end, size_t at, size_t stop,
                                            uint32_t*& cuts) const {
  const auto place = [](Membership bits, int index) { return static_cast<uint32_t>(bits >> 16 * index); };
  const auto suits_kernel = [&] { return has_simd_ && is_ascii_word(text + at - 2) && is_ascii_word(text + at + 6); };

  utf8::Char before = utf8::decode_before(text + at), here = utf8::decode(text + at);
  const size_t before_at = at - before.length;
  const Membership first_bits = before_at > begin ? membership(utf8::decode_before(text + before_at).code) : edge_;
  Membership before_bits = membership(before.code), here_bits = membership(here.code);
  uint32_t left = place(first_bits, 0) & place(before_bits, 1);
  uint32_t* out = cuts;
  do {
    const size_t after_at = at + here.length;
    const utf8::Char after = utf8::decode(text + after_at);
    const Membership after_bits = after_at < end ? membership(after.code) : edge_;
    const uint32_t products = left & place(here_bits, 2) & place(after_bits, 3);
    bool is_cut = products & kAlways;
    if (products & kAtSeam) is_cut |= !spanned_.contains(before.code, here.code, text + at);
    *out = static_cast<uint32_t>(at);
    out += is_cut;

    left = place(before_bits, 0) & place(here_bits, 1);
    before = here, before_bits = here_bits;
    here = after, here_bits = after_bits;
    at = after_at;
  } while (at < stop && !suits_kernel());
  cuts = out;
  return at;
}

}  // namespace tokenmill
