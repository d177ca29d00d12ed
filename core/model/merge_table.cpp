#include "model/merge_table.h"

#include <numeric>

namespace tokenmill {
namespace {

// A counting sort of the values by `key_of`, which is below `key_count`. Returns where each key's values start.
template <class T, class KeyOf>
std::vector<uint32_t> sort_by_key(std::vector<T>& values, size_t key_count, KeyOf key_of) {
  std::vector<uint32_t> starts(key_count + 1);
  for (const T& value : values) ++starts[key_of(value)];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<T> sorted(values.size());
  for (const T& value : values) sorted[--starts[key_of(value)]] = value;
  values = std::move(sorted);
  return starts;
}

}  // namespace

MergeTable::Built MergeTable::build(std::span<const Merge> merges) {
  Built built;
  for (size_t buckets = merges.size() / 3 + 1, slots = merges.size() * 4 / 3 + 1;;
       buckets *= 2, slots += slots / 4 + 1) {
    if (buckets > 16 * (merges.size() + 1)) throw std::length_error("the merges collide too often to be hashed");
    built.buckets.assign(buckets, 0);
    built.slots.assign(slots, kEmpty);
    if (find_pilots(merges, built)) break;
  }
  if (std::ranges::all_of(merges, [](const Merge& merge) { return merge.rank == merge.merged; })) return built;
  built.merged.resize(built.slots.size());
  for (const Merge& merge : merges) {
    const uint64_t hash = hash_of(pair_of(merge.left, merge.right));
    built.merged[slot_of(hash, static_cast<uint8_t>(built.buckets[scale(hash, built.buckets.size())]),
                         built.slots.size())] = merge.merged;
  }
  return built;
}

bool MergeTable::find_pilots(std::span<const Merge> merges, Built& built) {
  std::vector<uint64_t> entries;
  entries.reserve(merges.size());
  for (const Merge& merge : merges) entries.push_back(pair_of(merge.left, merge.right) | merge.rank);
  const auto bucket_of = [&](uint64_t entry) { return scale(hash_of(entry), built.buckets.size()); };
  const std::vector<uint32_t> starts = sort_by_key(entries, built.buckets.size(), bucket_of);

  std::vector<std::span<const uint64_t>> buckets;
  buckets.reserve(built.buckets.size());
  for (size_t i = 0; i < built.buckets.size(); ++i) {
    const std::span bucket(entries.data() + starts[i], starts[i + 1] - starts[i]);
    std::ranges::sort(bucket, std::greater{});
    const auto repeats = std::ranges::unique(bucket, {}, hash_of);
    if (!bucket.empty()) buckets.emplace_back(bucket.begin(), repeats.begin());
  }
  // Large buckets are the hard ones to place, so they go while the table is empty.
  constexpr size_t kLarge = 32;
  sort_by_key(buckets, kLarge, [&](auto bucket) { return kLarge - std::min(bucket.size(), kLarge); });

  std::vector<bool> is_taken(built.slots.size());  // unlike the slots, it fits the CPU's cache
  for (const auto bucket : buckets) {
    uint8_t pilot = 0;
    const auto slot = [&](size_t i) { return slot_of(hash_of(bucket[i]), pilot, built.slots.size()); };
    for (size_t placed = 0; placed < bucket.size();) {
      if (!is_taken[slot(placed)]) {
        is_taken[slot(placed++)] = true;
        continue;
      }
      while (placed > 0) is_taken[slot(--placed)] = false;
      if (++pilot == 0) return false;
    }
    for (size_t i = 0; i < bucket.size(); ++i) {
      built.slots[slot(i)] = bucket[i];
      built.buckets[bucket_of(bucket[0])] |= filter_bits_of(hash_of(bucket[i])) | pilot;
    }
  }
  return true;
}

MergeTable::MergeTable(const Tables& tables)
    : buckets_(tables.array<uint32_t>("buckets")),
      slots_(tables.array<uint64_t>("slots")),
      merged_(tables.array<uint32_t>("merged", [](uint32_t id) { return id < kSentinel; })) {
  tables.require(!buckets_.empty() && !slots_.empty() && (merged_.empty() || merged_.size() == slots_.size()), "slots");
}

}  // namespace tokenmill
