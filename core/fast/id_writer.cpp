#include "fast/id_writer.h"

#include "base/hot_loop.h"

namespace tokenmill {
namespace {

// Copies in blocks, so both sides need one to spare. A slot's count, which came along above its last id, stays behind.
constexpr size_t kSpare = 16;
inline uint32_t* copy_ids(const uint32_t* from, size_t count, uint32_t* to) {
  size_t at = 0;
  do {
    uint32_t block[kSpare];
    std::memcpy(block, from + at, sizeof block);
    for (size_t i = 0; i < kSpare; ++i) to[at + i] = block[i] % kIdLimit;
    at += kSpare;
  } while (at < count);
  return to + count;
}

}  // namespace

void IdWriter::reset() {
  drop_held();
  text_ends_.clear();
}

void IdWriter::drop_held() {
  hits_.clear();
  other_ids_.clear();
  gaps_.clear();
  misses_.clear();
  run_.queue.clear();
}

void IdWriter::write(const Pieces& pieces, WordCache& cache, Buffer<uint32_t>& out) {
  Skipped skipped[Pieces::kCapacity];
  const std::span all_skipped(skipped, write_hits(pieces, skipped));
  for (const Skipped each : all_skipped) {
    cache.prefetch_record(pieces.buckets[each.piece]->candidate(pieces.keys[each.piece]));
  }
  for (const Skipped each : all_skipped) fill_later(pieces, each, cache);
  if (misses_.size() >= kEnoughMisses || hits_.size() + gaps_.size() >= kEnoughHits) finish(cache, out);
}

size_t IdWriter::write_hits(const Pieces& pieces, Skipped* skipped) {
  const size_t count = pieces.count;
  hits_.room(WordCache::Slot::kPlainIds * count);
  uint32_t* const hits = hits_.data();
  uint32_t* next = hits_.end();
  size_t skipped_count = 0;
  for (size_t i = 0; i < count; ++i) {
    memory::prefetch(pieces.buckets[i + Pieces::kLookAhead]);
    const WordCache::Key& key = pieces.keys[i];
    const WordCache::Slot& slot = pieces.buckets[i]->likely(key);
    if (const uint32_t ids = slot.count(); slot.key == key && ids <= WordCache::Slot::kPlainIds) [[likely]] {
      // Always store all four, and advance by the true count.
      std::memcpy(next, slot.value, sizeof slot.value);
      next += ids;
    } else {
      skipped[skipped_count++] = {static_cast<uint32_t>(i), static_cast<uint32_t>(next - hits)};
    }
  }
  hits_.set_end(next);
  return skipped_count;
}

void IdWriter::fill_later(const Pieces& pieces, Skipped skipped, const WordCache& cache) {
  const WordCache::Key key = pieces.keys[skipped.piece];
  if (key.flags() == Pieces::kTextEnd) return gaps_.push_back({skipped.position, kTextEnd, 0, 0});
  const bool is_added = key.flags() & Pieces::kAddedToken;
  const Bytes piece = is_added ? Bytes() : pieces[skipped.piece];
  const WordCache::Slot& slot = pieces.buckets[skipped.piece]->candidate(key);
  if (const size_t begin = other_ids_.size(); slot.key == key && cache.append_ids(slot, piece, other_ids_)) {
    return gaps_.push_back({skipped.position, kKnown, begin, other_ids_.size()});
  }
  uint16_t& latest = latest_miss_[key.hash() >> 56];
  const bool is_repeat = latest < misses_.size() && misses_[latest].key == key &&
                         (!key.is_long() || std::ranges::equal(misses_[latest].piece, piece));
  if (!is_repeat) {
    if (is_added) {
      run_.queue.add(static_cast<uint32_t>(key.low));
    } else {
      pipeline_.enqueue(piece_for_pipeline(piece, key.flags()), run_);
    }
    latest = static_cast<uint16_t>(misses_.size());
    misses_.push_back({key, piece, run_.queue.size(), 0, 0});
  }
  gaps_.push_back({skipped.position, latest, 0, 0});
}

TOKENMILL_HOT_LOOP void IdWriter::finish(WordCache& cache, Buffer<uint32_t>& out) {
  if (!misses_.empty()) run_.queue.encode(*run_.segmenter);
  size_t queue_begin = 0;
  for (Miss& miss : misses_) {
    miss.begin = other_ids_.size();
    run_.queue.append_ids(std::exchange(queue_begin, miss.queue_end), miss.queue_end, *run_.segmenter, other_ids_);
    miss.end = other_ids_.size();
    if (miss.piece.size() <= WordCache::kLongestPiece && !run_.piece.origins_slipped) {
      cache.insert_ids(miss.key, miss.piece, other_ids_.view().subspan(miss.begin));
    }
  }

  size_t total = hits_.size();
  for (Gap& gap : gaps_) {
    if (gap.miss < misses_.size()) gap.begin = misses_[gap.miss].begin, gap.end = misses_[gap.miss].end;
    total += gap.end - gap.begin;
  }
  hits_.room(kSpare);
  other_ids_.room(kSpare);
  uint32_t* end = out.room(total + kSpare);
  size_t copied = 0;
  for (const Gap& gap : gaps_) {
    end = copy_ids(hits_.data() + copied, gap.position - copied, end);
    end = copy_ids(other_ids_.data() + gap.begin, gap.end - gap.begin, end);
    copied = gap.position;
    if (gap.miss == kTextEnd) text_ends_.push_back(static_cast<size_t>(end - out.data()));
  }
  out.set_end(copy_ids(hits_.data() + copied, hits_.size() - copied, end));
  drop_held();
}

}  // namespace tokenmill
