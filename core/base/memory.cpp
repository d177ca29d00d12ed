#include "base/memory.h"

#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace tokenmill::memory {
namespace {

constexpr std::align_val_t kCacheLine{64};

#ifdef __linux__
bool is_mapped(size_t size) { return size >= kHugePage; }
size_t whole_pages(size_t size) { return (size + kHugePage - 1) & ~(kHugePage - 1); }

void* map_huge_pages(size_t size) {
  // Only aligned ranges get huge pages, so map one more and trim both ends.
  void* mapping =
      mmap(nullptr, size + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  const size_t lead = whole_pages(reinterpret_cast<uintptr_t>(mapping)) - reinterpret_cast<uintptr_t>(mapping);
  char* block = static_cast<char*>(mapping) + lead;
  if (lead != 0) munmap(mapping, lead);
  munmap(block + size, kHugePage - lead);
  madvise(block, size, MADV_HUGEPAGE);
  return block;
}

// A huge page usually takes a seventh of the time of its 512 small ones. But where the system has to compact memory for
// it, or a virtual machine has given its free huge pages back to the host, it takes several times as long.
void bring_in_page(char* page) {
  constexpr auto kTooSlow = std::chrono::microseconds(1500);
  constexpr int kPagesBeforeNextTry = 24;
  constexpr int kPopulateWrite = 23;  // older headers lack MADV_POPULATE_WRITE, and older kernels only refuse it
  static std::atomic<int> small_pages_due = 0;
  if (small_pages_due > 0) {
    --small_pages_due;
    madvise(page, kHugePage, MADV_NOHUGEPAGE);
    madvise(page, kHugePage, kPopulateWrite);
    return;
  }
  const auto start = std::chrono::steady_clock::now();
  madvise(page, kHugePage, kPopulateWrite);
  if (std::chrono::steady_clock::now() - start > kTooSlow) small_pages_due = kPagesBeforeNextTry;
}
#endif

}  // namespace

void* allocate(size_t size) {
#ifdef __linux__
  if (is_mapped(size)) return map_huge_pages(whole_pages(size));
#endif
  return ::operator new(size, kCacheLine);
}

void* allocate_zeroed(size_t size) {
#ifdef __linux__
  if (is_mapped(size)) return allocate(size);
#endif
  return std::memset(allocate(size), 0, size);
}

void* grow(void* block, size_t size, size_t used, size_t new_size) {
  void* grown = allocate(new_size);
  if (used != 0) std::memcpy(grown, block, used);
  release(block, size);
  return grown;
}

void release(void* block, [[maybe_unused]] size_t size) {
#ifdef __linux__
  if (is_mapped(size)) {
    munmap(block, whole_pages(size));
    return;
  }
#endif
  ::operator delete(block, kCacheLine);
}

#ifdef __linux__
void prefault(void* block, size_t size, size_t begin, size_t end) {
  if (!is_mapped(size)) return;
  for (size_t at = whole_pages(begin); at < end; at += kHugePage) bring_in_page(static_cast<char*>(block) + at);
}

void start_with_small_pages(void* block, size_t size) {
  if (is_mapped(size)) madvise(block, kHugePage, MADV_NOHUGEPAGE);
}
#else
void prefault(void*, size_t, size_t, size_t) {}
void start_with_small_pages(void*, size_t) {}
#endif

}  // namespace tokenmill::memory
