#include "simd/kernel.h"

namespace tokenmill {

const Kernel& scalar_kernel() {
  static constexpr Kernel kScalar = {
      "scalar",
      [](const CutMasks&, const uint8_t*, size_t at, size_t, uint32_t*&) { return at; },
      nullptr,
      nullptr,
      [](const PairFilter&, const uint8_t*, size_t at, size_t) { return at; },
      [](const uint16_t*, size_t, uint8_t*&) { return size_t{0}; },
  };
  return kScalar;
}

const Kernel& best_kernel(bool may_use_avx512) {
  static const Kernel& narrow = avx2_kernel() ? *avx2_kernel() : neon_kernel() ? *neon_kernel() : scalar_kernel();
  static const Kernel& widest = avx512_kernel() ? *avx512_kernel() : narrow;
  return may_use_avx512 ? widest : narrow;
}

}  // namespace tokenmill
