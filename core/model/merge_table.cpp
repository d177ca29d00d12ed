#include "model/merge_table.h"

namespace tokenmill {

MergeTable::Built MergeTable::build(std::span<const Merge> merges) {
  std::vector<uint64_t> entries;
  for (const Merge& merge : merges) entries.push_back(pair_of(merge.left, merge.right) | merge.rank);
  // Ordering by hash brings each bucket together, and puts the last of equal pairs first.
  std::ranges::sort(entries, std::greater{}, [](uint64_t entry) { return std::pair(hash_of(entry), entry); });
  entries.erase(std::ranges::unique(entries, {}, hash_of).begin(), entries.end());

  Built built;
  for (size_t buckets = entries.size() / 4 + 1, slots = entries.size() * 5 / 4 + 1; buckets < 16 * (entries.size() + 1);
       buckets *= 2, slots += slots / 4 + 1) {
    built.pilots.assign(buckets, 0);
    built.slots.assign(slots, kEmpty);
    if (!find_pilots(entries, built)) continue;
    built.merged.resize(slots);
    for (const Merge& merge : merges) {
      const uint64_t hash = hash_of(pair_of(merge.left, merge.right));
      built.merged[slot_of(hash, built.pilots[scale(hash, buckets)], slots)] = merge.merged;
    }
    return built;
  }
  throw std::length_error("the merges collide too often to be hashed");
}

bool MergeTable::find_pilots(const std::vector<uint64_t>& entries, Built& built) {
  const auto bucket_of = [&](uint64_t entry) { return scale(hash_of(entry), built.pilots.size()); };
  std::vector<std::span<const uint64_t>> buckets;
  for (size_t first = 0, end = 0; first < entries.size(); first = end) {
    while (end < entries.size() && bucket_of(entries[end]) == bucket_of(entries[first])) ++end;
    buckets.emplace_back(&entries[first], end - first);
  }
  // Large buckets are the hard ones to place, so they go while the table is empty.
  std::ranges::stable_sort(buckets, std::greater{}, [](auto bucket) { return bucket.size(); });

  for (const auto bucket : buckets) {
    uint16_t& pilot = built.pilots[bucket_of(bucket[0])];
    const auto slot = [&](size_t i) -> uint64_t& {
      return built.slots[slot_of(hash_of(bucket[i]), pilot, built.slots.size())];
    };
    for (size_t placed = 0; placed < bucket.size();) {
      if (slot(placed) == kEmpty) {
        slot(placed) = bucket[placed];
        ++placed;
        continue;
      }
      while (placed > 0) slot(--placed) = kEmpty;
      if (++pilot == 0) return false;
    }
  }
  return true;
}

MergeTable::MergeTable(const Tables& tables)
    : pilots_(tables.array<uint16_t>("pilots")),
      slots_(tables.array<uint64_t>("slots")),
      merged_(tables.array<uint32_t>("merged", [](uint32_t id) { return id < kSentinel; })) {
  tables.require(!pilots_.empty() && !slots_.empty() && merged_.size() == slots_.size(), "slots");
}

}  // namespace tokenmill
