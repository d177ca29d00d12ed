#include "fast/word_cache.h"

#include <atomic>

namespace tokenmill {
namespace {

constexpr size_t kFewestBuckets = 1 << 10;
constexpr uint32_t kInArena = 0xFF000000;

std::atomic<size_t> budget_bytes = size_t{64} << 20;

}  // namespace

void WordCache::set_budget(size_t bytes) { budget_bytes = bytes; }
size_t WordCache::budget() { return budget_bytes; }

void WordCache::grow(size_t text_to_come) {
  // Real text brings a new piece about every hundred bytes.
  constexpr size_t kBytesPerBucket = 128;
  const bool is_full = insertions_ >= buckets_.size() / 2;
  const size_t wanted = std::max(is_full ? 4 * buckets_.size() : 0, text_to_come / kBytesPerBucket);
  const size_t count = std::max(kFewestBuckets, std::bit_floor(std::min(wanted, budget() / 2 / sizeof(Bucket))));
  if (count <= buckets_.size()) {
    if (is_full) insertions_ = 0;
    return;
  }
  const Buffer<Bucket> old = std::exchange(buckets_, Buffer<Bucket>::zeroed(count));
  shift_ = 64 - std::countr_zero(count);
  insertions_ = 0;
  for (const Bucket& old_bucket : old) {
    for (const Slot& slot : {old_bucket.slots[1], old_bucket.slots[0]}) {
      if (slot.key.high != 0) insert(table().bucket(slot.key), slot);
    }
  }
}

void WordCache::insert(Bucket& bucket, const Slot& slot) {
  // The older entry gives way. A frequent piece that loses its place soon wins it back.
  bucket.slots[1] = bucket.slots[0];
  bucket.slots[0] = slot;
  ++insertions_;
}

void WordCache::insert_ids(Bucket& bucket, const Key& key, Bytes piece, std::span<const uint32_t> ids) {
  if (ids.size() > 4 || key.is_long()) return insert_record(bucket, key, piece, ids);
  Slot slot = {key, {}};
  for (size_t i = 0; i < 4; ++i) slot.value[i] = i < ids.size() ? ids[i] : 0;
  slot.value[3] |= static_cast<uint32_t>(ids.size()) << 24;
  insert(bucket, slot);
}

void WordCache::insert_record(Bucket& bucket, const Key& key, Bytes piece, std::span<const uint32_t> record) {
  const size_t key_words = key.is_long() ? (piece.size() + 3) / 4 : 0;
  const size_t needed = arena_.size() + record.size() + key_words;
  // The arena grows by doubling, so it stops where another doubling would pass its half of the budget.
  if (needed > arena_.capacity() && 2 * needed * sizeof(uint32_t) > budget() / 2) {
    for (Bucket& each : buckets_) {
      for (Slot& slot : each.slots) {
        if (!slot.is_inline()) slot = {};
      }
    }
    arena_.clear();
  }
  insert(bucket, {key, {static_cast<uint32_t>(arena_.size()), static_cast<uint32_t>(record.size()), 0, kInArena}});
  arena_.append(record);
  if (key_words != 0) std::memcpy(arena_.room(key_words), piece.data(), piece.size());
  arena_.set_end(arena_.end() + key_words);
}

}  // namespace tokenmill
