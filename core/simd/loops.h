// The kernel's loops, written once over a block of 32 bytes.
//
// A CPU's file defines `Block`, its operations, `Classifier` and TOKENMILL_SIMD (the attribute that enables the
// instructions), and then includes this one inside its own namespace.

constexpr size_t kWidth = 32;

// For each byte value, the positions of its set bits.
struct BitPositions {
  uint8_t of[256][8] = {};
  constexpr BitPositions() {
    for (int bits = 0; bits < 256; ++bits) {
      for (int bit = 0, found = 0; bit < 8; ++bit) {
        if (bits >> bit & 1) of[bits][found++] = static_cast<uint8_t>(bit);
      }
    }
  }
};
constexpr BitPositions kBitPositions;

// Marks each window, at its first byte, that none of eight products takes.
TOKENMILL_SIMD inline Block fails_all(const uint8_t (&by_class)[4][16], Block classes) {
  Block products = look_up(by_class[0], classes);
  products = both(products, shift_down<1>(look_up(by_class[1], classes)));
  products = both(products, shift_down<2>(look_up(by_class[2], classes)));
  products = both(products, shift_down<3>(look_up(by_class[3], classes)));
  return equal(products, splat(0));
}

TOKENMILL_SIMD size_t cut_ascii(const CutMasks& masks, const uint8_t* text, size_t at, size_t stop, uint32_t*& cuts) {
  // A window is four bytes, so a block decides three positions fewer than it holds.
  constexpr size_t kDecided = kWidth - 3;
  const Classifier classify(masks.class_of);
  uint32_t* out = cuts;
  while (at < stop) {
    const Block bytes = load_block(text + at - 2);
    const Block classes = classify(bytes);
    const uint32_t no_product =
        top_bits(both(fails_all(masks.by_class[0], classes), fails_all(masks.by_class[1], classes)));

    const uint32_t beyond_ascii = top_bits(bytes);
    size_t decided = stop - at < kDecided ? stop - at : kDecided;
    if (beyond_ascii != 0) {
      const size_t ascii = std::countr_zero(beyond_ascii);
      if (ascii < decided + 3) decided = ascii < 3 ? 0 : ascii - 3;
    }
    const uint32_t found = ~no_product & ((uint32_t{1} << decided) - 1);
    for (uint32_t shift = 0; shift < kWidth; shift += 8) {
      const uint8_t bits = static_cast<uint8_t>(found >> shift);
      store_widened(out, kBitPositions.of[bits], static_cast<uint32_t>(at) + shift);
      out += std::popcount(bits);
    }
    if (decided != kDecided) {
      at += decided;
      break;
    }
    at += kDecided;
  }
  cuts = out;
  return at;
}

TOKENMILL_SIMD size_t skip_rejected(const PairFilter& filter, const uint8_t* text, size_t at, size_t size) {
  for (; at + kWidth < size; at += kWidth) {
    Block passed = splat(0xFF);
    for (int place = 0; place < 2; ++place) {
      const Block bytes = load_block(text + at + place);
      passed = both(passed, look_up(filter.low[place], low_nibbles(bytes)));
      passed = both(passed, look_up(filter.high[place], high_nibbles(bytes)));
    }
    if (const uint32_t found = ~top_bits(equal(passed, splat(0))); found != 0) return at + std::countr_zero(found);
  }
  return at;
}

TOKENMILL_SIMD size_t encode_ascii(const uint16_t* units, size_t count, uint8_t*& out) {
  uint8_t* const first = out;
  size_t at = 0;
  for (; at + kWidth <= count; at += kWidth) {
    const Block bytes = load_saturated(units + at);
    store_block(first + at, bytes);
    if (const uint32_t beyond_ascii = top_bits(bytes); beyond_ascii != 0) {
      at += std::countr_zero(beyond_ascii);
      break;
    }
  }
  out += at;
  return at;
}
