// Raw memory. Large blocks lie on huge pages, because page faults and TLB misses are slow on virtual machines.
#pragma once

#include <cstddef>

namespace tokenmill::memory {

constexpr size_t kHugePage = size_t{2} << 20;

// Blocks are aligned to a cache line. The pages of a large one cost nothing until they are touched.
void* allocate(size_t size);
void* allocate_zeroed(size_t size);
// Returns a block of `new_size` that starts with the first `used` bytes of the old one, which is released.
void* grow(void* block, size_t size, size_t used, size_t new_size);
void release(void* block, size_t size);

// For the bytes [begin, end) of a block that is written from front to back: brings in the pages that start among them.
void prefault(void* block, size_t size, size_t begin, size_t end);
// For a large block of which only a little may be used.
void start_with_small_pages(void* block, size_t size);

inline void prefetch([[maybe_unused]] const void* address) {
#ifdef __GNUC__
  __builtin_prefetch(address);
#endif
}

}  // namespace tokenmill::memory
