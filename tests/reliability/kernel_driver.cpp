// Holds this CPU's kernel to the contract of simd/kernel.h, on random tables and texts, and prints its name.
//
// A kernel does an easy stretch and plain code does the rest, so together they must give what the scalar kernel and
// the same plain code give.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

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
  std::vector<uint32_t> found(stop + 8);
  uint32_t* end = found.data();
  for (; at < stop; ++at) {
    const size_t from = at;
    at = kernel.cut_ascii(masks, text, at, stop, end);
    done += at - from;
    if (at >= stop) break;
    unsigned products = 0xFF;
    for (int place = 0; place < 4; ++place) {
      const uint8_t byte = (text - 2)[at + place];
      products &= byte < 0x80 ? masks.by_class[place][masks.class_of[byte]] : 0;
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
    if (at < size && bits(0, text[at]) & bits(1, text[at + 1])) found.push_back(at);
  }
  return found;
}

std::vector<uint8_t> narrowed(const Kernel& kernel, const std::vector<uint16_t>& units, size_t& done) {
  std::vector<uint8_t> bytes(units.size() + 32);
  size_t at = kernel.narrow_ascii(units.data(), units.size(), bytes.data());
  done += at;
  for (; at < units.size() && units[at] < 0x80; ++at) bytes[at] = static_cast<uint8_t>(units[at]);
  bytes.resize(at);
  return bytes;
}

void require(bool condition, const char* what) {
  if (condition) return;
  std::printf("%s\n", what);
  std::exit(1);
}

}  // namespace

int main() {
  const Kernel &best = best_kernel(), &scalar = scalar_kernel();
  size_t done[3] = {}, by_scalar = 0;
  for (int round = 0; round < 20000; ++round) {
    CutMasks masks;
    PairFilter filter;
    for (uint8_t& char_class : masks.class_of) char_class = static_cast<uint8_t>(below(16));
    const auto fill = [](auto& rows, int thinning) {
      for (auto& row : rows) {
        for (uint8_t& bits : row) bits = static_cast<uint8_t>(below(256) & (thinning ? below(256) : 0xFF));
      }
    };
    fill(masks.by_class, 0);
    fill(filter.low, round % 2);
    fill(filter.high, round % 3);

    const size_t size = below(200), at = below(size + 1);
    const auto padded = mostly_ascii<uint8_t>(size + 2 * Kernel::kPadding);
    const uint8_t* const text = padded.data() + Kernel::kPadding;
    const auto units = mostly_ascii<uint16_t>(size);
    require(cuts(best, masks, text, at, size, done[0]) == cuts(scalar, masks, text, at, size, by_scalar), "cut_ascii");
    require(passed(best, filter, text, size, done[1]) == passed(scalar, filter, text, size, by_scalar),
            "skip_rejected");
    require(narrowed(best, units, done[2]) == narrowed(scalar, units, by_scalar), "narrow_ascii");
  }
  require(&best == &scalar || *std::min_element(done, done + 3) > 100000, "the kernel leaves all to plain code");
  std::printf("%s\n", best.name);
}
