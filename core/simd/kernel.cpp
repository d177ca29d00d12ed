#include "simd/kernel.h"

namespace tokenmill {

const Kernel& scalar_kernel() {
  static constexpr Kernel kScalar = {
      "scalar",
      [](const CutMasks&, const uint8_t*, size_t at, size_t, uint32_t*&) { return at; },
      [](const PairFilter&, const uint8_t*, size_t at, size_t) { return at; },
      [](const uint16_t*, size_t, uint8_t*) { return size_t{0}; },
  };
  return kScalar;
}

const Kernel& best_kernel() {
  static const Kernel& best = avx2_kernel() ? *avx2_kernel() : neon_kernel() ? *neon_kernel() : scalar_kernel();
  return best;
}

}  // namespace tokenmill
