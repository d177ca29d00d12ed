#include "fast/word_cache.h"

#include <atomic>

namespace tokenmill {
namespace {

constexpr size_t kFewestBuckets = 1 << 12;
constexpr size_t kPackedBits = 120;

std::atomic<size_t> budget_bytes = size_t{64} << 20;

}  // namespace

void WordCache::set_budget(size_t bytes) { budget_bytes = bytes; }
size_t WordCache::budget() { return budget_bytes; }

void WordCache::grow(size_t text_to_come) {
  // Real text brings a new piece about every hundred bytes.
  constexpr size_t kBytesPerBucket = 128;
  const size_t wanted = std::max(is_crowded() ? 4 * buckets_.size() : 0, text_to_come / kBytesPerBucket);
  const size_t count = std::max(kFewestBuckets, std::bit_floor(std::min(wanted, budget() / 2 / sizeof(Bucket))));
  if (count <= buckets_.size()) {
    if (is_crowded()) insertions_ = 0;
    return;
  }
  const Buffer<Bucket> old = std::exchange(buckets_, Buffer<Bucket>::zeroed(count));
  shift_ = 64 - std::countr_zero(count);
  insertions_ = 0;
  for (const Bucket& bucket : old) {
    for (const Slot& slot : {bucket.slots[1], bucket.slots[0]}) {
      if (slot.key.high != 0) insert(slot);
    }
  }
}

void WordCache::insert(const Slot& slot) {
  // The older entry gives way. A frequent piece that loses its place soon wins it back.
  Bucket& bucket = table().bucket(slot.key);
  bucket.slots[1] = bucket.slots[0];
  bucket.slots[0] = slot;
  ++insertions_;
}

bool WordCache::append_ids(const Slot& slot, Bytes piece, Buffer<uint32_t>& out) const {
  const uint32_t count = slot.count();
  if (count == Slot::kInArena) {
    const std::span<const uint32_t> ids = record(slot, piece);
    out.append(ids);
    return ids.data() != nullptr;
  }
  const uint32_t width = count <= Slot::kPlainIds ? 32 : kPackedBits / count;
  const uint32_t mask = (uint32_t{1} << std::min(width, 24u)) - 1;
  uint64_t low = load<uint64_t>(slot.value), high = load<uint64_t>(slot.value + 2);
  for (uint32_t i = 0; i < count; ++i) {
    out.push_back(static_cast<uint32_t>(low) & mask);
    low = low >> width | high << (64 - width);
    high >>= width;
  }
  return true;
}

void WordCache::insert_ids(const Key& key, Bytes piece, std::span<const uint32_t> ids) {
  const size_t width = ids.size() <= Slot::kPlainIds ? 32 : kPackedBits / ids.size();
  uint64_t low = 0, high = 0, all_bits = 0;
  for (size_t i = ids.size(); i-- > 0 && width != 0;) {
    all_bits |= ids[i];
    high = high << width | low >> (64 - width);
    low = low << width | ids[i];
  }
  if (key.is_long() || width == 0 || all_bits >> width != 0) return insert_record(key, piece, ids);
  const uint64_t value[] = {low, high | uint64_t{ids.size()} << 56};
  Slot slot = {key, {}};
  std::memcpy(slot.value, value, sizeof value);
  insert(slot);
}

void WordCache::insert_record(const Key& key, Bytes piece, std::span<const uint32_t> record) {
  if (!key.is_long() && record.size() == Slot::kPlainIds && record[3] < kIdLimit) {
    return insert({key, {record[0], record[1], record[2], record[3]}});
  }
  const size_t key_words = key.is_long() ? (piece.size() + 3) / 4 : 0;
  make_room_in_arena(record.size() + key_words);
  insert({key, {static_cast<uint32_t>(arena_.size()), static_cast<uint32_t>(record.size()), 0, Slot::kInArena << 24}});
  arena_.append(record);
  if (key_words != 0) std::memcpy(arena_.room(key_words), piece.data(), piece.size());
  arena_.set_end(arena_.end() + key_words);
}

void WordCache::make_room_in_arena(size_t words) {
  constexpr size_t kSmallArena = 1 << 16;
  if (arena_.size() + words <= std::max(arena_.capacity(), kSmallArena)) return;
  const size_t limit = budget() / 2 / sizeof(uint32_t);
  if (arena_.size() + words <= limit && 2 * arena_.capacity() <= limit) {
    arena_.room(limit - arena_.size());  // in one step, since untouched pages are free
    return;
  }
  for (Bucket& bucket : buckets_) {
    for (Slot& slot : bucket.slots) {
      if (slot.count() == Slot::kInArena) slot = {};
    }
  }
  arena_.clear();
}

}  // namespace tokenmill
