#include "base/result_memory.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/memory.h"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace tokenmill::memory {
namespace {

Result allocate_alone(size_t size) {
  const Result result = {allocate(size), size};
  prefault(result.data, size, 0, size);
  return result;
}

#ifdef __linux__
constexpr size_t kUnit = 64 << 10;  // the largest size of a small page on any CPU

bool shares_pages(size_t size) { return size >= 2 * kUnit && size < kHugePage; }

// Arrays are taken from the front of this slab. Each is unmapped by itself, so an array that the caller keeps does not
// hold on to the rest.
char* slab = nullptr;
size_t slab_used = 0;
constexpr size_t kSlabSize = 8 * kHugePage;

Result dropped[6];
size_t next_dropped = 0;

Result take_from_slab(size_t size) {
  if (!slab || slab_used + size > kSlabSize) {
    char* const old = std::exchange(slab, static_cast<char*>(allocate(kSlabSize)));
    if (old && slab_used < kSlabSize) munmap(old + slab_used, kSlabSize - slab_used);
    slab_used = 0;
  }
  prefault(slab, kSlabSize, slab_used, slab_used + size);
  return {slab + std::exchange(slab_used, slab_used + size), size};
}
#endif

}  // namespace

Result allocate_result(size_t size) {
#ifdef __linux__
  if (const size_t rounded = (size + kUnit - 1) / kUnit * kUnit; shares_pages(size) && shares_pages(rounded)) {
    for (Result& old : dropped) {
      if (old.size >= size && old.size <= 2 * size) return std::exchange(old, {});
    }
    return take_from_slab(rounded);
  }
  if (shares_pages(size)) size = kHugePage;
#endif
  return allocate_alone(std::max<size_t>(size, 1));
}

void release_result(Result result) {
#ifdef __linux__
  if (shares_pages(result.size)) {
    const auto vacant = std::ranges::find(dropped, nullptr, &Result::data);
    std::swap(result, vacant != std::end(dropped) ? *vacant : dropped[next_dropped++ % std::size(dropped)]);
    if (result.data) munmap(result.data, result.size);
    return;
  }
#endif
  release(result.data, result.size);
}

}  // namespace tokenmill::memory
