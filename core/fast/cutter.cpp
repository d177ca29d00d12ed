#include "fast/cutter.h"

#include <utility>

#include "base/hot_loop.h"

namespace tokenmill {

Cutter::Cutter(const Tables& tables, const Kernel& kernel, Seams seams)
    : kernel_(kernel),
      has_simd_(&kernel != &scalar_kernel()),
      seam_products_(seams == Seams::kLookedUp ? kAtSeam : 0),
      ascii_masks_(tables.value<CutMasks>("ascii")),
      memberships_(tables.array<Membership>("memberships")),
      classes_(tables.group("classes"), [this](size_t char_class) { return char_class < memberships_.size(); }),
      edge_(tables.value<Membership>("edge")),
      spanned_(tables.group("spanned")) {
  for (char32_t code = 0; code < 0x80; ++code) ascii_memberships_[code] = membership(code);
  if (!tables.has("bmp") || memberships_.size() > std::size(bmp_.products[0])) return;
  tables.require(tables.array<uint32_t>("bmp").size() == 0x10000, "bmp");
  bmp_ = {tables.array<uint32_t>("bmp").data(), {}, spanned_.bits(), spanned_.shift()};
  for (size_t char_class = 0; char_class < memberships_.size(); ++char_class) {
    for (int byte = 0; byte < 8; byte += seam_products_ ? 1 : 2) {
      bmp_.products[byte % 2][char_class] |= (memberships_[char_class] >> 8 * byte & 0xFF) << byte / 2 * 8;
    }
  }
}

size_t Cutter::cut(const uint8_t* text, size_t begin, size_t end, size_t at, size_t stop, uint32_t*& cuts) const {
  // The kernel knows nothing of the section's edges, which lie in the windows of the first position and the last.
  if (at < stop && at == begin + utf8::length_from(text[begin])) at = cut_at_edge(text, begin, end, at, cuts);
  while (at < stop) {
    at = kernel_.cut_ascii(ascii_masks_, text, at, std::min(stop, end - 1), cuts);
    if (at >= stop) break;
    if (at + 1 == end) return cut_at_edge(text, begin, end, at, cuts);
    const size_t before = at;
    if (kernel_.cut_bmp && bmp_.chars) at = kernel_.cut_bmp(bmp_, text, at, stop, end, cuts);
    if (at == before) at = cut_chars(text, begin, end, at, stop, cuts);
  }
  return at;
}

inline size_t Cutter::cut_at_edge(const uint8_t* text, size_t begin, size_t end, size_t at, uint32_t*& cuts) const {
  if (load<uint32_t>(text + at - 2) & 0x80808080) return cut_chars(text, begin, end, at, at + 1, cuts);
  const Membership first = at - 1 == begin ? edge_ : ascii_memberships_[text[at - 2]];
  const Membership last = at + 1 == end ? edge_ : ascii_memberships_[text[at + 1]];
  *cuts = static_cast<uint32_t>(at);
  cuts +=
      (first & ascii_memberships_[text[at - 1]] >> 16 & ascii_memberships_[text[at]] >> 32 & last >> 48 & kAlways) != 0;
  return at + 1;
}

// `windows` is a shift register with 16 bits for each place of a window. Each new character shifts it by one place and
// clears the products whose set for that place lacks the character. So the top 16 bits are the products that accept all
// of the last four characters.
TOKENMILL_HOT_LOOP size_t Cutter::cut_chars(const uint8_t* text, size_t begin, size_t end, size_t at, size_t stop,
                                            uint32_t*& cuts) const {
  const auto enter = [](Membership windows, Membership bits) { return (windows << 16 | 0xFFFF) & bits; };
  const auto suits_kernel = [&] {
    const uint8_t* const next = text + at - 2;
    return has_simd_ &&
           is_ascii_word(next) & is_ascii_word(next + 8) & is_ascii_word(next + 16) & is_ascii_word(next + 24);
  };

  utf8::Char before = utf8::decode_before(text + at), here = utf8::decode(text + at);
  const size_t before_at = at - before.length;
  Membership windows = before_at > begin ? membership(utf8::decode_before(text + before_at).code) : edge_;
  windows = enter(enter(windows, membership(before.code)), membership(here.code));
  uint32_t* out = cuts;
  size_t after_at = at + here.length;
  const auto decide = [&](utf8::Char after, Membership after_bits) {
    windows = enter(windows, after_bits);
    const uint32_t products = static_cast<uint32_t>(windows >> 48);
    bool is_cut = products & kAlways;
    if (products & seam_products_) is_cut |= !spanned_.contains(before.code, here.code, text + at);
    *out = static_cast<uint32_t>(at);
    out += is_cut;
    before = std::exchange(here, after);
    at = std::exchange(after_at, after_at + after.length);
  };
  // Go back to the SIMD kernel when 32 ASCII bytes lie ahead. In text with little ASCII, check for that ever less
  // often.
  size_t check_interval = 4;
  do {
    check_interval = std::min<size_t>(2 * check_interval, 256);
    const size_t limit = std::min({at + check_interval, stop + 1, end});
    while (after_at < limit) {
      if (const uint8_t byte = text[after_at]; byte < 0x80) {
        decide({byte, 1}, ascii_memberships_[byte]);
      } else {
        const utf8::Char after = utf8::decode(text + after_at);
        decide(after, membership(after.code));
      }
    }
    if (at < stop && after_at >= std::min(stop + 1, end)) {
      const utf8::Char after = utf8::decode(text + after_at);
      decide(after, after_at < end ? membership(after.code) : edge_);
    }
  } while (at < stop && !suits_kernel());
  cuts = out;
  return at;
}

}  // namespace tokenmill
