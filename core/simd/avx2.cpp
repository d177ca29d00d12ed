// The kernel for x86-64. Only its own functions use AVX2, so the module still loads on a CPU without it.
#include <bit>

#include "simd/kernel.h"

#if defined(__x86_64__) && defined(__GNUC__)
#include <immintrin.h>

#define TOKENMILL_SIMD __attribute__((target("avx2,bmi,bmi2,popcnt")))

namespace tokenmill {
namespace {

using Block = __m256i;

TOKENMILL_SIMD inline Block load_block(const void* at) { return _mm256_loadu_si256(static_cast<const Block*>(at)); }
TOKENMILL_SIMD inline void store_block(void* at, Block block) { _mm256_storeu_si256(static_cast<Block*>(at), block); }
TOKENMILL_SIMD inline Block splat(uint8_t byte) { return _mm256_set1_epi8(static_cast<char>(byte)); }
TOKENMILL_SIMD inline Block both(Block a, Block b) { return _mm256_and_si256(a, b); }

TOKENMILL_SIMD inline Block equal(Block a, Block b) { return _mm256_cmpeq_epi8(a, b); }
TOKENMILL_SIMD inline Block low_nibbles(Block block) { return both(block, splat(0x0F)); }
TOKENMILL_SIMD inline Block high_nibbles(Block block) { return low_nibbles(_mm256_srli_epi16(block, 4)); }
TOKENMILL_SIMD inline uint32_t top_bits(Block block) { return static_cast<uint32_t>(_mm256_movemask_epi8(block)); }

TOKENMILL_SIMD inline Block repeat_row(const uint8_t* sixteen) {
  return _mm256_broadcastsi128_si256(_mm_loadu_si128(reinterpret_cast<const __m128i*>(sixteen)));
}
TOKENMILL_SIMD inline Block look_up(const uint8_t* sixteen, Block indices) {
  return _mm256_shuffle_epi8(repeat_row(sixteen), indices);
}

template <int kCount>
TOKENMILL_SIMD inline Block shift_down(Block block) {
  return _mm256_alignr_epi8(_mm256_permute2x128_si256(block, block, 0x81), block, kCount);
}

TOKENMILL_SIMD inline Block load_saturated(const uint16_t* units) {
  const Block most = _mm256_set1_epi16(0xFF);
  const Block first = _mm256_min_epu16(load_block(units), most),
              second = _mm256_min_epu16(load_block(units + 16), most);
  return _mm256_permute4x64_epi64(_mm256_packus_epi16(first, second), 0b11'01'10'00);
}

TOKENMILL_SIMD inline void store_widened(uint32_t* out, const uint8_t* eight, uint32_t addend) {
  const Block widened = _mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(eight)));
  store_block(out, _mm256_add_epi32(widened, _mm256_set1_epi32(static_cast<int>(addend))));
}

// Looks ASCII bytes up in a table of 128. A shuffle gives 0 for a negative index, so with 16 taken off the index for
// each row, a byte meets its own row and those above it. Each row is held as its difference from the one above.
class Classifier {
 public:
  TOKENMILL_SIMD explicit Classifier(const uint8_t* table) {
    for (int row = 0; row < 8; ++row) {
      rows_[row] =
          _mm256_xor_si256(repeat_row(table + 16 * row), row == 0 ? splat(0) : repeat_row(table + 16 * row - 16));
    }
  }

  TOKENMILL_SIMD Block operator()(Block bytes) const {
    Block classes = splat(0);
    for (const Block row : rows_) {
      classes = _mm256_xor_si256(classes, _mm256_shuffle_epi8(row, bytes));
      bytes = _mm256_sub_epi8(bytes, splat(16));
    }
    return classes;
  }

 private:
  Block rows_[8];
};

#include "simd/loops.h"

}  // namespace

const Kernel* avx2_kernel() {
  static constexpr Kernel kAvx2 = {"avx2", cut_ascii, nullptr, nullptr, skip_rejected, encode_ascii};
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") ? &kAvx2 : nullptr;
}

}  // namespace tokenmill
#else
const tokenmill::Kernel* tokenmill::avx2_kernel() { return nullptr; }
#endif
