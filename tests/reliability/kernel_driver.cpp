// Holds this CPU's kernel to the contract of simd/kernel.h, on random tables and texts, and prints its name.
// With any argument, AVX-512 is left out.
//
// A kernel handles the common case and plain code does the rest, so together they must give what the scalar kernel and
// the same plain code give.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#include "base/hash.h"
#include "simd/kernel.h"

namespace {

using namespace tokenmill;

std::mt19937 generator(1);
size_t below(size_t limit) { return generator() % limit; }

template <class Unit>
std::vector<Unit> mostly_ascii(size_t size) {
  const size_t rarity = size_t{4} << below(9);
  std::vector<Unit> units(size);
  for (Unit& unit : units) {
    // Units such as 0x100 and 0x8000 look like ASCII to a careless narrowing.
    const size_t high_bit = size_t{0x80} << below(8 * sizeof(Unit) - 7);
    unit = static_cast<Unit>(below(128) | (below(rarity) == 0 ? high_bit : 0));
  }
  return units;
}

// Each function returns its result, and adds the positions that the kernel itself dealt with to `done`.

std::vector<uint32_t> cuts(const Kernel& kernel, const CutMasks& masks, const uint8_t* text, size_t at, size_t stop,
                           size_t& done) {
  std::vector<uint32_t> found(stop + Kernel::kSlack);
  uint32_t* end = found.data();
  for (; at < stop; ++at) {
    const size_t from = at;
    at = kernel.cut_ascii(masks, text, at, stop, end);
    done += at - from;
    if (at >= stop) break;
    unsigned products = 0xFFFF;
    for (int place = 0; place < 4; ++place) {
      const uint8_t byte = (text - 2)[at + place];
      const uint8_t char_class = masks.class_of[byte % 0x80];
      products &= byte < 0x80 ? masks.by_class[0][place][char_class] | masks.by_class[1][place][char_class] << 8 : 0;
    }
    if (products != 0) *end++ = static_cast<uint32_t>(at);
  }
  found.resize(end - found.data());
  return found;
}

std::vector<size_t> passed(const Kernel& kernel, const PairFilter& filter, const uint8_t* text, size_t size,
                           size_t& done) {
  const auto bits = [&](int place, uint8_t byte) {
    return filter.low[place][byte % 16] & filter.high[place][byte / 16];
  };
  std::vector<size_t> found;
  for (size_t at = 0; at < size; ++at) {
    const size_t from = at;
    at = kernel.skip_rejected(filter, text, at, size);
    done += at - from;
    if (at < size && bits(0, text[at]) & bits(1, at + 1 < size ? text[at + 1] : 0)) found.push_back(at);
  }
  return found;
}

std::vector<uint8_t> converted(const Kernel& kernel, const std::vector<uint16_t>& units, size_t& done) {
  std::vector<uint8_t> bytes(3 * units.size() + Kernel::kPadding);
  uint8_t* end = bytes.data();
  for (size_t at = 0; at < units.size(); ++at) {
    const size_t count = kernel.encode_utf8(&units[at], units.size() - at, end);
    done += count;
    if ((at += count) == units.size() || utf8::is_surrogate(units[at])) break;
    end = utf8::encode(units[at], end);
  }
  bytes.resize(end - bytes.data());
  return bytes;
}

void require(bool condition, const char* what) {
  if (condition) return;
  std::printf("%s\n", what);
  std::exit(1);
}

// The first and last characters of each length are the likeliest to go wrong.
char32_t any_char() {
  constexpr char32_t kEdges[] = {0, 0x7F, 0x80, 0x7FF, 0x800, 0xD7FF, 0xE000, 0xFFFF};
  if (below(8) == 0) return kEdges[below(std::size(kEdges))];
  return static_cast<char32_t>(below(below(2) ? 0xD800 : 0x900));
}

// The scalar kernel lacks the next two loops, so each is held to its definition. They return the work that it did.

size_t check_cut_bmp(const Kernel& kernel) {
  const auto random_words = [](size_t count, uint32_t mask) {
    std::vector<uint32_t> words(count);
    for (uint32_t& word : words) word = static_cast<uint32_t>(generator()) & mask;
    return words;
  };
  static const auto chars = random_words(0x10000, 0xFFFF001F), spanned = random_words(128, ~0u);
  BmpCuts tables = {chars.data(), {}, spanned.data(), 20};
  for (auto& products : tables.products) std::ranges::copy(random_words(32, ~0u), products);

  // The kernel looks two characters back, so the text begins with two that are not cut.
  std::vector<char32_t> codes(3 + below(100));
  std::vector<uint8_t> text(4 * codes.size() + Kernel::kPadding);
  std::vector<size_t> starts = {0};
  for (char32_t& code : codes) {
    code = below(100) == 0 ? 0x1F600 : any_char();
    starts.push_back(utf8::encode(code, &text[starts.back()]) - text.data());
  }
  const size_t end = starts.back(), stop = starts[2] + 1 + below(end - starts[2]);
  std::vector<uint32_t> found(end + Kernel::kSlack), expected;
  uint32_t* found_end = found.data();
  const size_t reached = kernel.cut_bmp(tables, text.data(), starts[2], stop, end, found_end);
  found.resize(found_end - found.data());

  size_t at = 2;
  for (; starts[at] < reached; ++at) {
    require(starts[at] < stop && at + 1 < codes.size(), "cut_bmp goes too far");
    uint32_t always = 0xFF, at_seam = 0xFF;
    for (size_t place = 0; place < 4; ++place) {
      require(codes[at - 2 + place] < chars.size(), "cut_bmp takes four bytes");
      always &= tables.products[0][chars[codes[at - 2 + place]] % 32] >> 8 * place;
      at_seam &= tables.products[1][chars[codes[at - 2 + place]] % 32] >> 8 * place;
    }
    const uint32_t bit = (codes[at - 1] << 16 | codes[at]) * kPairFactor >> tables.spanned_shift;
    const bool is_spanned = (spanned[bit / 32] >> bit % 32 | chars[codes[at - 1]] >> (16 + (codes[at] >> 12))) & 1;
    if (always || (at_seam && !is_spanned)) expected.push_back(static_cast<uint32_t>(starts[at]));
  }
  require(starts[at] == reached && found == expected, "cut_bmp");
  return at - 2;
}

size_t check_look_up_words(const Kernel& kernel) {
  constexpr int kShift = 56, kIdShift = 40;
  const size_t count = below(200);
  std::vector<uint32_t> bounds(count + 9), ids(count + 8);
  std::vector<uint8_t> flags(count + 8);
  for (size_t i = 0; i < count; ++i) {
    bounds[i + 1] = static_cast<uint32_t>(bounds[i] + below(below(20) == 0 ? 150 : 15));
    flags[i] = static_cast<uint8_t>(below(4) == 0 ? below(11) : 0);
  }
  const auto text = mostly_ascii<uint8_t>(bounds[count] + Kernel::kPadding);
  const auto fits = [&](size_t i) { return bounds[i + 1] - bounds[i] - 1 < 12; };
  const auto key_of = [&](size_t i) {
    uint8_t bytes[16] = {};
    std::copy(&text[bounds[i]], &text[bounds[i + 1]], bytes);
    bytes[12] = static_cast<uint8_t>(bounds[i + 1] - bounds[i] + 1 + 16 * flags[i]);
    return load<WordSlot>(bytes);
  };
  std::vector<WordSlot> slots(size_t{1} << (64 - kShift));
  const auto home_of = [&](WordSlot key) -> WordSlot& { return slots[(key.low * kOddA + key.high * kOddB) >> kShift]; };
  for (size_t i = 0; i < count; ++i) {
    if (fits(i) && below(2)) home_of(key_of(i)) = {key_of(i).low, key_of(i).high | below(1 << 24) << kIdShift};
  }

  std::vector<uint16_t> missing(count + 8);
  const WordLookup batch = {slots.data(), kShift, text.data(), bounds.data(), flags.data(), count};
  missing.resize(kernel.look_up_words(batch, ids.data(), missing.data()));
  size_t listed = 0;
  for (size_t i = 0; i < count; ++i) {
    const WordSlot key = fits(i) ? key_of(i) : WordSlot{}, slot = home_of(key);
    const bool is_there = fits(i) && slot.low == key.low && slot.high % (uint64_t{1} << kIdShift) == key.high;
    if (listed < missing.size() && missing[listed] == i) {
      require(!is_there || bounds[i] - bounds[i / 8 * 8] > 100, "look_up_words misses a near piece");
      ++listed;
    } else {
      require(is_there && ids[i] == slot.high >> kIdShift, "look_up_words");
    }
  }
  require(listed == missing.size(), "look_up_words lists a piece out of order");
  return count - listed;
}

}  // namespace

int main(int argument_count, char**) {
  const Kernel &best = best_kernel(argument_count == 1), &scalar = scalar_kernel();
  constexpr size_t kEnough = 100000;
  size_t done[] = {0, 0, 0, best.cut_bmp ? 0 : kEnough, best.look_up_words ? 0 : kEnough}, by_scalar = 0;
  for (int round = 0; round < 20000; ++round) {
    CutMasks masks;
    PairFilter filter;
    for (uint8_t& char_class : masks.class_of) char_class = static_cast<uint8_t>(below(16));
    const auto fill = [](auto& rows, int thinning) {
      for (auto& row : rows) {
        for (uint8_t& bits : row) bits = static_cast<uint8_t>(below(256) & (thinning ? below(256) : 0xFF));
      }
    };
    for (auto& half : masks.by_class) fill(half, 0);
    fill(filter.low, round % 2);
    fill(filter.high, round % 3);

    const size_t size = below(200), at = below(size + 1);
    const auto padded = mostly_ascii<uint8_t>(size + 2 * Kernel::kPadding);
    const uint8_t* const text = padded.data() + Kernel::kPadding;
    auto units = mostly_ascii<uint16_t>(size);
    for (size_t i = 0; round % 4 == 0 && i < size; ++i) {
      units[i] = static_cast<uint16_t>(below(300) == 0 ? 0xD800 + below(0x800) : any_char());
    }
    require(cuts(best, masks, text, at, size, done[0]) == cuts(scalar, masks, text, at, size, by_scalar), "cut_ascii");
    require(passed(best, filter, text, size, done[1]) == passed(scalar, filter, text, size, by_scalar),
            "skip_rejected");
    require(converted(best, units, done[2]) == converted(scalar, units, by_scalar), "encode_utf8");
    if (best.cut_bmp) done[3] += check_cut_bmp(best);
    if (best.look_up_words) done[4] += check_look_up_words(best);
  }
  require(&best == &scalar || std::ranges::min(done) >= kEnough, "the kernel leaves all to plain code");
  std::printf("%s\n", best.name);
}
