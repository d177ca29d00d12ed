#include "fast/word_cache.h"

namespace tokenmill {
namespace {

static_assert(sizeof(std::atomic<uint64_t>) == sizeof(uint64_t) && std::atomic<uint64_t>::is_always_lock_free);

constexpr size_t kFewestSlots = 1 << 13;

std::atomic<size_t> budget_bytes = size_t{64} << 20;

// The index gets up to a quarter of the budget, and the arena the rest.
size_t most_slots() { return std::bit_floor(budget_bytes / 4 / sizeof(uint64_t)); }

}  // namespace

struct WordCache::Arena {
  // Pages cost nothing until they are touched.
  Arena() {
    cells.resize(budget_bytes / 4 * 3 / sizeof(uint32_t));
    memory::start_with_small_pages(cells.data(), cells.size() * sizeof(uint32_t));
  }

  Buffer<uint32_t> cells;
  std::atomic<size_t> used = 1;  // so that no slot of the index is 0
};

void WordCache::set_budget(size_t bytes) { budget_bytes = bytes; }

void WordCache::switch_to(std::shared_ptr<Index> index) {
  index_ = std::move(index);
  slots_ = index_->slots.data();
  arena_ = index_->arena->cells.data();
  mask_ = capacity() - 1;
  shift_ = 32 - std::countr_zero(capacity());
}

void WordCache::renew(Shared& shared, size_t text_to_come) {
  // Never wait for the lock: after a fork, the thread that held it may be gone. A thread that does not get the lock
  // keeps its current index, or makes a private one.
  const std::unique_lock lock(shared.mutex_, std::try_to_lock);
  if (lock && shared.index_) switch_to(shared.index_);
  const std::shared_ptr<Index> old = index_;
  if (old && !lock) return;

  // Real text brings a new piece about every two hundred bytes, and the index is kept at most half full.
  constexpr size_t kBytesPerSlot = 64;
  const bool needs_renewal = old && old->needs_renewal, is_crowded = old && old->count > old->slots.size() / 2;
  const size_t wanted =
      std::max({text_to_come / kBytesPerSlot, kFewestSlots, old ? old->slots.size() << 2 * is_crowded : 0});
  const size_t size = std::max(std::bit_floor(std::min(wanted, most_slots())), kFewestSlots);
  const bool grows = old && size > old->slots.size();
  if (old && !grows && !needs_renewal) return;

  const bool keeps_records = grows && old->arena->used < old->arena->cells.size();
  const auto index = std::make_shared<Index>();
  index->arena = keeps_records ? old->arena : std::make_shared<Arena>();
  index->slots = Buffer<uint64_t>::zeroed(size);
  index->slots.prefault(0, size);
  switch_to(index);
  size_t count = 0;
  for (size_t i = 0; keeps_records && i < old->slots.size(); ++i) {
    if (const uint64_t slot = load_shared(old->slots[i]); slot != 0) publish(slot), ++count;
  }
  index->count = count;
  if (old) old->needs_renewal = true;  // so the other threads move over at their next batch
  if (lock) shared.index_ = index;
}

void WordCache::publish(uint64_t new_slot) {
  size_t at = new_slot >> 32 >> shift_;
  // `find_record` returns the first slot with a given hash. So overwrite that slot: a later one would never be found.
  while (slot(at) != 0 && slot(at) >> 32 != new_slot >> 32) at = (at + 1) & mask_;
  reinterpret_cast<std::atomic<uint64_t>&>(slots_[at]).store(new_slot, std::memory_order_release);
}

void WordCache::add(std::span<const Entry> entries) {
  if (entries.empty()) return;
  const auto size_of = [](const Entry& entry) { return 1 + key_cells(entry.key.size) + entry.value.size(); };
  size_t cells = kSpare;
  for (const Entry& entry : entries) cells += size_of(entry);
  const size_t count = index_->count.fetch_add(entries.size(), std::memory_order_relaxed) + entries.size();
  const size_t first = index_->arena->used.fetch_add(cells, std::memory_order_relaxed);
  const bool fits = first + cells <= index_->arena->cells.size();
  if (!fits || count > capacity() / 2) index_->needs_renewal.store(true, std::memory_order_relaxed);
  if (!fits || count > capacity() / 8 * 7) return;  // a probe stops at an empty slot, so leave enough of them

  uint32_t* record = arena_ + first;
  index_->arena->cells.prefault(first, first + cells);
  for (const auto& [key, value] : entries) {
    record[0] = header_of(key) | static_cast<uint32_t>(value.size()) << kCountShift;
    std::memcpy(record + 1, &key.low, 8);
    std::memcpy(record + 3, &key.high, 8);
    if (key.size > 16) std::memcpy(record + 5, key.text + 16, key.size - 16);
    record += 1 + key_cells(key.size);
    for (const uint32_t cell : value) *record++ = cell;
  }
  // Publish the records only after all are written: a reader may read past the end of one record into the next.
  size_t offset = first;
  for (const Entry& entry : entries)
    publish(uint64_t{entry.key.hash} << 32 | std::exchange(offset, offset + size_of(entry)));
}

}  // namespace tokenmill
