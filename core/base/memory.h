// Raw memory. Large blocks lie on huge pages, because page faults and TLB misses are dear on virtual machines.
#pragma once

#include <cstddef>

namespace tokenmill::memory {

// Blocks are aligned to a cache line. The pages of a large one cost nothing until they are touched.
void* allocate_zeroed(size_t size);
// Returns a block of `new_size` that starts with the first `used` bytes of the old one, which is released.
void* grow(void* block, size_t size, size_t used, size_t new_size);
void release(void* block, size_t size);

// For memory that is about to be written whole: one call to the system is cheaper than a fault for each page.
void prefault(void* block, size_t size);

inline void prefetch([[maybe_unused]] const void* address) {
#ifdef __GNUC__
  __builtin_prefetch(address);
#endif
}

}  // namespace tokenmill::memory
