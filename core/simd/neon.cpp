// The kernel for 64-bit Arm, where every CPU has NEON. A block is two registers.
#include <bit>

#include "simd/kernel.h"

#if defined(__aarch64__)
#include <arm_neon.h>

#define TOKENMILL_SIMD

namespace tokenmill {
namespace {

struct Block {
  uint8x16_t low, high;
};

inline Block load_block(const uint8_t* at) { return {vld1q_u8(at), vld1q_u8(at + 16)}; }
inline Block splat(uint8_t byte) { return {vdupq_n_u8(byte), vdupq_n_u8(byte)}; }
inline Block both(Block a, Block b) { return {vandq_u8(a.low, b.low), vandq_u8(a.high, b.high)}; }

inline Block equal(Block a, Block b) { return {vceqq_u8(a.low, b.low), vceqq_u8(a.high, b.high)}; }
inline Block low_nibbles(Block block) { return both(block, splat(0x0F)); }
inline Block high_nibbles(Block block) { return {vshrq_n_u8(block.low, 4), vshrq_n_u8(block.high, 4)}; }

inline void store_block(uint8_t* at, Block block) {
  vst1q_u8(at, block.low);
  vst1q_u8(at + 16, block.high);
}

// Gives each byte's top bit a weight of its own, and adds the weights in groups of eight.
inline uint32_t top_bits(Block block) {
  const uint8x16_t weights = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));
  const auto weigh = [weights](uint8x16_t half) { return vandq_u8(vcltzq_s8(vreinterpretq_s8_u8(half)), weights); };
  uint8x16_t sums = vpaddq_u8(weigh(block.low), weigh(block.high));
  sums = vpaddq_u8(sums, sums);
  return vgetq_lane_u32(vreinterpretq_u32_u8(vpaddq_u8(sums, sums)), 0);
}

inline Block look_up(const uint8_t* sixteen, Block indices) {
  const uint8x16_t table = vld1q_u8(sixteen);
  return {vqtbl1q_u8(table, indices.low), vqtbl1q_u8(table, indices.high)};
}

template <int kCount>
inline Block shift_down(Block block) {
  return {vextq_u8(block.low, block.high, kCount), vextq_u8(block.high, vdupq_n_u8(0), kCount)};
}

inline Block load_saturated(const uint16_t* units) {
  const auto narrow = [units](int at) { return vqmovn_u16(vld1q_u16(units + at)); };
  return {vcombine_u8(narrow(0), narrow(8)), vcombine_u8(narrow(16), narrow(24))};
}

inline void store_widened(uint32_t* out, const uint8_t* eight, uint32_t addend) {
  const uint16x8_t widened = vmovl_u8(vld1_u8(eight));
  vst1q_u32(out, vaddw_u16(vdupq_n_u32(addend), vget_low_u16(widened)));
  vst1q_u32(out + 4, vaddw_high_u16(vdupq_n_u32(addend), widened));
}

// Looks ASCII bytes up in a table of 128.
class Classifier {
 public:
  explicit Classifier(const uint8_t* table) : lower_(vld1q_u8_x4(table)), upper_(vld1q_u8_x4(table + 64)) {}

  Block operator()(Block bytes) const { return {classify(bytes.low), classify(bytes.high)}; }

 private:
  uint8x16_t classify(uint8x16_t bytes) const {
    return vqtbx4q_u8(vqtbl4q_u8(lower_, bytes), upper_, vsubq_u8(bytes, vdupq_n_u8(64)));
  }

  uint8x16x4_t lower_, upper_;
};

#include "simd/loops.h"

}  // namespace

const Kernel* neon_kernel() {
  static constexpr Kernel kNeon = {"neon", cut_ascii, nullptr, nullptr, skip_rejected, encode_ascii};
  return &kNeon;
}

}  // namespace tokenmill
#else
const tokenmill::Kernel* tokenmill::neon_kernel() { return nullptr; }
#endif
