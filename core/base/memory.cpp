#include "base/memory.h"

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
constexpr size_t kHugePage = size_t{2} << 20;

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
#endif

void* allocate(size_t size) {
#ifdef __linux__
  if (is_mapped(size)) return map_huge_pages(whole_pages(size));
#endif
  return ::operator new(size, kCacheLine);
}

}  // namespace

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

void prefault([[maybe_unused]] void* block, [[maybe_unused]] size_t size) {
#ifdef MADV_POPULATE_WRITE
  constexpr size_t kPage = 4096, kWorthwhile = 16 * kPage;
  const size_t lead = -reinterpret_cast<uintptr_t>(block) % kPage;
  if (size >= kWorthwhile)
    madvise(static_cast<char*>(block) + lead, (size - lead) / kPage * kPage, MADV_POPULATE_WRITE);
#endif
}

}  // namespace tokenmill::memory
