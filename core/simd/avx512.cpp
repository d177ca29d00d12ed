// The kernel for x86-64 CPUs that can permute and compress bytes across 64-byte vectors (AVX-512 VBMI2).
#include <algorithm>
#include <bit>

#include "base/hash.h"
#include "simd/kernel.h"

#if defined(__x86_64__) && defined(__GNUC__)
// GCC 12 takes the intrinsics' own undefined values for mistakes.
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>

#define TOKENMILL_SIMD \
  __attribute__((target("avx512f,avx512bw,avx512vl,avx512dq,avx512vbmi,avx512vbmi2,bmi,bmi2,popcnt")))

namespace tokenmill {
namespace {

using Block = __m512i;
constexpr size_t kWidth = 64;

struct Counting {
  uint8_t bytes[kWidth] = {};
  constexpr Counting() {
    for (size_t i = 0; i < kWidth; ++i) bytes[i] = static_cast<uint8_t>(i);
  }
};
constexpr Counting kCounting;

TOKENMILL_SIMD inline Block load_block(const void* at) { return _mm512_loadu_si512(at); }
TOKENMILL_SIMD inline Block splat32(uint32_t value) { return _mm512_set1_epi32(static_cast<int>(value)); }
TOKENMILL_SIMD inline Block splat64(uint64_t value) { return _mm512_set1_epi64(static_cast<int64_t>(value)); }
TOKENMILL_SIMD inline uint64_t first_bits(size_t count) { return _bzhi_u64(~uint64_t{0}, std::min(count, kWidth)); }
TOKENMILL_SIMD inline Block look_up(const uint8_t* sixteen, Block indices) {
  return _mm512_shuffle_epi8(_mm512_broadcast_i32x4(_mm_loadu_si128(reinterpret_cast<const __m128i*>(sixteen))),
                             indices);
}

// The positions of a mask's bits, a byte each.
TOKENMILL_SIMD inline Block positions_of(uint64_t bits) {
  const Block counting = load_block(kCounting.bytes);
  return _mm512_mask_compress_epi8(counting, bits, counting);
}
TOKENMILL_SIMD inline Block first_sixteen_widened(Block bytes) {
  return _mm512_cvtepu8_epi32(_mm512_castsi512_si128(bytes));
}

TOKENMILL_SIMD size_t cut_ascii(const CutMasks& masks, const uint8_t* text, size_t at, size_t stop, uint32_t*& cuts) {
  const Block lower_classes = load_block(masks.class_of), upper_classes = load_block(masks.class_of + kWidth);
  uint32_t* out = cuts;
  while (at < stop) {
    Block first_half = _mm512_set1_epi8(-1), second_half = first_half, all_bytes = _mm512_setzero_si512();
    for (size_t place = 0; place < 4; ++place) {
      const Block bytes = load_block(text + at - 2 + place);
      const Block classes = _mm512_permutex2var_epi8(lower_classes, bytes, upper_classes);
      first_half &= look_up(masks.by_class[0][place], classes);
      second_half &= look_up(masks.by_class[1][place], classes);
      all_bytes |= bytes;
    }
    const Block products = first_half | second_half;
    const uint64_t undecided = _mm512_movepi8_mask(all_bytes) | ~first_bits(stop - at);
    const uint64_t found = _mm512_test_epi8_mask(products, products) & ~undecided & (undecided - 1);

    // Half as many cuts as bytes are enough for nearly any text.
    Block positions = positions_of(found);
    const int count = std::popcount(found);
    int stored = 0;
    do {
      for (int half = 0; half < 2; ++half, stored += 16) {
        _mm512_storeu_si512(out + stored,
                            _mm512_add_epi32(first_sixteen_widened(positions), splat32(static_cast<uint32_t>(at))));
        positions = _mm512_alignr_epi32(positions, positions, 4);
      }
    } while (stored < count);
    out += count;
    if (undecided != 0) {
      at += std::countr_zero(undecided);
      break;
    }
    at += kWidth;
  }
  cuts = out;
  return at;
}

// The code points of the characters of up to three bytes that start at these offsets in the block.
TOKENMILL_SIMD inline Block decode(Block block, Block offsets) {
  // Each lane gets the character's first byte in its third place, and the next two below it.
  const Block spread = _mm512_add_epi32(_mm512_mullo_epi32(offsets, splat32(0x010101)), splat32(0x000102));
  const Block bytes = _mm512_maskz_permutexvar_epi8(0x7777777777777777, spread, block);
  const Block lead = _mm512_srli_epi32(bytes, 16);
  const Block two = _mm512_slli_epi32(lead & splat32(0x1F), 6) | (_mm512_srli_epi32(bytes, 8) & splat32(0x3F));
  const Block three = (_mm512_slli_epi32(two, 6) | (bytes & splat32(0x3F))) & splat32(0xFFFF);
  const Block longer = _mm512_mask_mov_epi32(two, _mm512_cmpge_epu32_mask(lead, splat32(0xE0)), three);
  return _mm512_mask_mov_epi32(lead, _mm512_cmpge_epu32_mask(lead, splat32(0x80)), longer);
}

// Gives each lane the value of the one before it.
TOKENMILL_SIMD inline Block previous(Block lanes) { return _mm512_alignr_epi32(lanes, lanes, 15); }

// The characters before which some product takes the whole window.
TOKENMILL_SIMD inline __mmask16 test_windows(const uint32_t* by_class, Block entries) {
  const Block own = _mm512_permutex2var_epi32(load_block(by_class), entries, load_block(by_class + 16));
  const Block windows = _mm512_alignr_epi32(own, own, 14) & _mm512_srli_epi32(previous(own), 8) &
                        _mm512_srli_epi32(own, 16) & _mm512_srli_epi32(_mm512_alignr_epi32(own, own, 1), 24);
  return _mm512_test_epi32_mask(windows, splat32(0xFF));
}

TOKENMILL_SIMD inline __mmask16 find_seams(const BmpCuts& tables, Block codes, Block entries, __mmask16 maybe) {
  const Block pairs = _mm512_slli_epi32(previous(codes), 16) | codes;
  const Block bits = _mm512_srlv_epi32(_mm512_mullo_epi32(pairs, splat32(kPairFactor)), splat32(tables.spanned_shift));
  const Block words = _mm512_mask_i32gather_epi32(bits, maybe, _mm512_srli_epi32(bits, 5), tables.spanned, 4);
  const Block fragments = _mm512_srlv_epi32(_mm512_srli_epi32(previous(entries), 16), _mm512_srli_epi32(codes, 12));
  return _mm512_mask_testn_epi32_mask(maybe, _mm512_rorv_epi32(words, bits) | fragments, splat32(1));
}

TOKENMILL_SIMD size_t cut_bmp(const BmpCuts& tables, const uint8_t* text, size_t at, size_t stop, size_t end,
                              uint32_t*& cuts) {
  // A step reads sixteen characters, from two before `at`. It decides the thirteen whose windows lie among them.
  constexpr uint32_t kDecided = 0x7FFC;
  const uint8_t* first = text + at;
  for (int chars = 0; chars < 2;) chars += (*--first & 0xC0) != 0x80;
  uint32_t* out = cuts;
  while (at < stop) {
    const Block block = load_block(first);
    const uint64_t starts = _mm512_cmpgt_epi8_mask(block, _mm512_set1_epi8(-65));
    const auto start_of = [&](int character) TOKENMILL_SIMD { return _tzcnt_u64(_pdep_u64(1u << character, starts)); };
    if (_mm512_cmpge_epu8_mask(block, _mm512_set1_epi8(-16)) & first_bits(start_of(15) + 1)) break;  // four bytes

    const Block offsets = first_sixteen_widened(positions_of(starts));
    const Block codes = decode(block, offsets), entries = _mm512_i32gather_epi32(codes, tables.chars, 4);
    const Block positions = _mm512_add_epi32(offsets, splat32(static_cast<uint32_t>(first - text)));
    const uint32_t decided = kDecided & _mm512_cmplt_epi32_mask(positions, splat32(static_cast<uint32_t>(stop))) &
                             _mm512_cmplt_epi32_mask(positions, splat32(static_cast<uint32_t>(end))) >> 1;
    __mmask16 found = test_windows(tables.products[0], entries) & decided;
    if (const __mmask16 maybe = test_windows(tables.products[1], entries) & decided) {
      found |= find_seams(tables, codes, entries, maybe);
    }
    _mm512_storeu_si512(out, _mm512_mask_compress_epi32(positions, found, positions));
    out += std::popcount(found);

    if (decided != kDecided) {
      at = static_cast<size_t>(first + start_of(2 + std::popcount(decided)) - text);
      break;
    }
    at = static_cast<size_t>(first + start_of(15) - text);
    const size_t step = start_of(13);
    first += step;
    if (_mm512_movepi8_mask(block) >> step == 0) break;
  }
  cuts = out;
  return at;
}

// The two halves of the keys of eight pieces.
struct Keys {
  Block low, high;
};

TOKENMILL_SIMD inline Block eight_widened(const uint32_t* at) {
  return _mm512_cvtepu32_epi64(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(at)));
}

TOKENMILL_SIMD inline Keys keys_of(const WordLookup& batch, size_t first) {
  const Block begins = eight_widened(batch.bounds + first), ends = eight_widened(batch.bounds + first + 1);
  const Block offsets = begins - splat64(batch.bounds[first]), whole_sizes = ends - begins;
  // The keys are picked out of the next 128 bytes.
  const __mmask8 is_near = _mm512_cmple_epu64_mask(offsets, splat64(2 * kWidth - 12));
  const Block sizes =
      _mm512_maskz_mov_epi64(_mm512_mask_cmple_epu64_mask(is_near, whole_sizes, splat64(12)), whole_sizes);
  const uint8_t* const text = batch.text + batch.bounds[first];
  const Block near = load_block(text), far = load_block(text + kWidth);

  const Block to_whole_lane = _mm512_set4_epi64(0x0808080808080808, 0, 0x0808080808080808, 0);
  const Block lane_offsets = _mm512_shuffle_epi8(offsets, to_whole_lane),
              lane_sizes = _mm512_shuffle_epi8(sizes, to_whole_lane);
  const auto half = [&](Block bytes) TOKENMILL_SIMD {
    return _mm512_maskz_permutex2var_epi8(_mm512_cmplt_epu8_mask(bytes, lane_sizes), near,
                                          _mm512_add_epi8(lane_offsets, bytes), far);
  };
  const Block flags = _mm512_cvtepu8_epi64(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(batch.flags + first)));
  const Block tags = _mm512_slli_epi64(sizes + splat64(1) + _mm512_slli_epi64(flags, 4), 32);
  return {half(splat64(0x0706050403020100)), half(splat64(0x0F0E0D0C0B0A0908)) | tags};
}

TOKENMILL_SIMD inline Block four_slots(const WordSlot* const* slots) {
  const auto slot = [&](int i) TOKENMILL_SIMD { return _mm_load_si128(reinterpret_cast<const __m128i*>(slots[i])); };
  const __m256i lower = _mm256_inserti128_si256(_mm256_castsi128_si256(slot(0)), slot(1), 1);
  const __m256i upper = _mm256_inserti128_si256(_mm256_castsi128_si256(slot(2)), slot(3), 1);
  return _mm512_inserti64x4(_mm512_castsi256_si512(lower), upper, 1);
}

TOKENMILL_SIMD size_t look_up_words(const WordLookup& shared_batch, uint32_t* ids, uint16_t* missing) {
  // A group's keys are made, its slots are asked for one step later, and they are read when they have had time to come.
  constexpr size_t kRing = 16, kAskAfter = 2, kReadAfter = 14;
  const WordLookup batch = shared_batch;  // a copy that no store below can alias
  const size_t groups = (batch.count + 7) / 8;
  Keys keys[kRing];
  alignas(64) const WordSlot* slots[kRing][8];
  uint16_t* next_missing = missing;
  for (size_t step = 0; step < groups + kReadAfter; ++step) {
    if (step < groups) {
      const auto [low, high] = keys[step % kRing] = keys_of(batch, 8 * step);
      const Block hashes = _mm512_mullo_epi64(low, splat64(kOddA)) + _mm512_mullo_epi64(high, splat64(kOddB));
      const Block homes = _mm512_slli_epi64(_mm512_srlv_epi64(hashes, splat64(batch.shift)), 4);
      _mm512_store_si512(slots[step % kRing], homes + splat64(reinterpret_cast<uintptr_t>(batch.slots)));
    }
    if (const size_t group = step - kAskAfter; group < groups) {
      for (const WordSlot* slot : slots[group % kRing]) __builtin_prefetch(slot);
    }
    if (const size_t group = step - kReadAfter; group < groups) {
      const Block first = four_slots(slots[group % kRing]), second = four_slots(slots[group % kRing] + 4);
      const Block low = _mm512_permutex2var_epi64(first, _mm512_set_epi64(14, 12, 10, 8, 6, 4, 2, 0), second);
      const Block high = _mm512_permutex2var_epi64(first, _mm512_set_epi64(15, 13, 11, 9, 7, 5, 3, 1), second);
      const Block differences =
          (low ^ keys[group % kRing].low) | _mm512_slli_epi64(high ^ keys[group % kRing].high, 24);
      const __mmask8 missed = _mm512_test_epi64_mask(differences, differences) & first_bits(batch.count - 8 * group);
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(ids + 8 * group),
                          _mm512_cvtepi64_epi32(_mm512_srli_epi64(high, 40)));
      const __m128i pieces =
          _mm_add_epi16(_mm_set1_epi16(static_cast<short>(8 * group)), _mm_set_epi16(7, 6, 5, 4, 3, 2, 1, 0));
      _mm_storeu_si128(reinterpret_cast<__m128i*>(next_missing), _mm_mask_compress_epi16(pieces, missed, pieces));
      next_missing += std::popcount(missed);
    }
  }
  return static_cast<size_t>(next_missing - missing);
}

TOKENMILL_SIMD size_t skip_rejected(const PairFilter& filter, const uint8_t* text, size_t at, size_t size) {
  const Block nibble = _mm512_set1_epi8(0x0F);
  for (; at < size; at += kWidth) {
    Block passed = _mm512_set1_epi8(-1);
    for (size_t place = 0; place < 2; ++place) {
      const Block bytes = _mm512_maskz_loadu_epi8(first_bits(size - at - place), text + at + place);
      passed &= look_up(filter.low[place], bytes & nibble);
      passed &= look_up(filter.high[place], _mm512_srli_epi16(bytes, 4) & nibble);
    }
    const uint64_t found = _mm512_test_epi8_mask(passed, passed) & first_bits(size - at);
    if (found != 0) return at + std::countr_zero(found);
  }
  return size;
}

// Appends the UTF-8 of up to sixteen code units, none of them a surrogate.
TOKENMILL_SIMD inline uint8_t* append_utf8(__m256i units, size_t count, uint8_t* out) {
  // Each lane is laid out as for three bytes. A shorter character leaves out the first one or two.
  const Block codes = _mm512_cvtepu16_epi32(units);
  const Block bits = _mm512_srli_epi32(codes, 12) | (_mm512_slli_epi32(codes, 2) & splat32(0x3F00)) |
                     (_mm512_slli_epi32(codes, 16) & splat32(0x3F0000));
  const __mmask16 has_two = _mm512_cmpge_epu32_mask(codes, splat32(0x80));
  const __mmask16 has_three = _mm512_cmpge_epu32_mask(codes, splat32(0x800));
  const Block marks =
      _mm512_mask_mov_epi32(_mm512_maskz_mov_epi32(has_two, splat32(0x80C000)), has_three, splat32(0x8080E0));
  const Block bytes = _mm512_mask_or_epi32(_mm512_slli_epi32(codes, 16), has_two, bits, marks);
  const uint64_t kept = (_mm512_movepi8_mask(marks) | 0x4444444444444444) & first_bits(4 * count);
  _mm512_storeu_si512(out, _mm512_mask_compress_epi8(bytes, kept, bytes));
  return out + std::popcount(kept);
}

TOKENMILL_SIMD size_t encode_utf8(const uint16_t* units, size_t count, uint8_t*& first_byte) {
  constexpr size_t kUnits = kWidth / 2;
  uint8_t* out = first_byte;
  size_t at = 0;
  for (size_t taken; at < count; at += taken) {
    taken = std::min(count - at, kUnits);
    const Block block = _mm512_maskz_loadu_epi16(static_cast<__mmask32>(first_bits(taken)), units + at);
    if (_mm512_test_epi16_mask(block, _mm512_set1_epi16(-0x80)) == 0) {
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(out), _mm512_cvtepi16_epi8(block));
      out += taken;
      continue;
    }
    if (_mm512_cmpeq_epi16_mask(_mm512_srli_epi16(block, 11), _mm512_set1_epi16(0xD800 >> 11)) != 0) break;
    const size_t first_half = std::min(taken, kUnits / 2);
    out = append_utf8(_mm512_castsi512_si256(block), first_half, out);
    out = append_utf8(_mm512_extracti64x4_epi64(block, 1), taken - first_half, out);
  }
  first_byte = out;
  return at;
}

}  // namespace

const Kernel* avx512_kernel() {
  static constexpr Kernel kAvx512 = {"avx512", cut_ascii, cut_bmp, look_up_words, skip_rejected, encode_utf8};
  const bool is_there = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vbmi") &&
                        __builtin_cpu_supports("avx512vbmi2");
  return is_there && avx2_kernel() ? &kAvx512 : nullptr;
}

}  // namespace tokenmill
#else
const tokenmill::Kernel* tokenmill::avx512_kernel() { return nullptr; }
#endif
