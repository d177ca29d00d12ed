#include "fast/place_writer.h"

namespace tokenmill {

void PlaceWriter::write(const Pieces& pieces, WordCache* cache, Tokens& out) {
  misses_.clear();
  if (cache) {
    find_records(pieces, *cache);
    make_missing_records(pieces);
  } else {
    std::fill_n(records_, pieces.count, Record());
  }
  const AddedTokens::Match* next_added = pieces.added_tokens.data();
  for (size_t i = 0; (i = write_records(i, pieces.count, out)) < pieces.count; ++i) {
    if (const uint32_t flags = pieces.keys[i].flags(); flags & Pieces::kAddedToken) {
      write_added(pieces, i, *next_added++, out);
    } else {
      write_exactly(piece_for_pipeline(pieces[i], flags), out);
    }
  }
  // Only now, because the records that were found lie in the cache.
  for (const Miss& miss : misses_) {
    const WordCache::Key& key = pieces.keys[miss.piece];
    const bool is_repeat = pieces.buckets[miss.piece]->slots[0].key == key;
    if (is_repeat || records_[miss.piece].empty() || run_.piece.origins_slipped) continue;
    cache->insert_record(key, pieces[miss.piece], records_[miss.piece]);
  }
}

void PlaceWriter::find_records(const Pieces& pieces, const WordCache& cache) {
  run_.queue.clear();
  for (size_t i = 0; i < pieces.count; ++i) {
    memory::prefetch(pieces.buckets[i + Pieces::kLookAhead]);
    const WordCache::Key& key = pieces.keys[i];
    const WordCache::Slot& slot = pieces.buckets[i]->candidate(key);
    const Record record = records_[i] = slot.key == key ? cache.record(slot, pieces[i]) : Record();
    memory::prefetch(record.data());
    if (!record.empty() || key.flags() & Pieces::kAddedToken || pieces[i].size() > WordCache::kLongestPiece) continue;
    pipeline_.enqueue(piece_for_pipeline(pieces[i], key.flags()), run_);
    misses_.push_back({i, run_.queue.size(), 0, 0});
  }
}

void PlaceWriter::make_missing_records(const Pieces& pieces) {
  if (misses_.empty()) return;
  run_.queue.encode(*run_.segmenter);
  new_records_.clear();
  size_t queue_begin = 0;
  for (Miss& miss : misses_) {
    missed_tokens_.clear();
    pipeline_.append_queued(std::exchange(queue_begin, miss.queue_end), miss.queue_end, run_, missed_tokens_);
    miss.record_begin = new_records_.size();
    bool fits = true;
    for (size_t i = 0; i < missed_tokens_.ids.size(); ++i) {
      const auto [span, leading, trailing] = missed_tokens_.places[i];
      fits &= (leading | trailing) <= 0xFFFF;
      new_records_.append({{missed_tokens_.ids[i], span.start | span.end << 16, leading | trailing << 16}});
    }
    new_records_.push_back(static_cast<uint32_t>(utf8::count_chars(pieces[miss.piece])));
    miss.record_end = fits ? new_records_.size() : miss.record_begin;
  }
  for (const Miss& miss : misses_) {
    records_[miss.piece] = {new_records_.data() + miss.record_begin, new_records_.data() + miss.record_end};
  }
}

// Stops at the first piece that has no record, and returns its index.
size_t PlaceWriter::write_records(size_t first, size_t count, Tokens& out) {
  size_t end = first, words = 0;
  for (; end < count && !records_[end].empty(); ++end) words += records_[end].size();
  uint32_t* id = out.ids.room(words / kWordsPerToken);
  Place* place = out.places.room(words / kWordsPerToken);
  uint32_t base = next_char_;
  for (const Record record : std::span(records_ + first, records_ + end)) {
    for (const uint32_t* token = record.data(); token != &record.back(); token += kWordsPerToken) {
      const uint32_t span = token[1], spaces = token[2];
      *id++ = token[0];
      *place++ = {{base + (span & 0xFFFF), base + (span >> 16)}, spaces & 0xFFFF, spaces >> 16};
    }
    base += record.back();
  }
  out.ids.set_end(id);
  out.places.set_end(place);
  next_char_ = base;
  return end;
}

void PlaceWriter::write_added(const Pieces& pieces, size_t index, const AddedTokens::Match& match, Tokens& out) {
  // Tokens that strip white space can overlap, so one may begin before its piece does.
  const Bytes text(pieces.text + match.begin, pieces.text + match.end);
  const Bytes overlap(text.data(), pieces.text + pieces.bounds[index]);
  const uint32_t start = next_char_ - static_cast<uint32_t>(utf8::count_chars(overlap));
  next_char_ = start + static_cast<uint32_t>(utf8::count_chars(text));
  pipeline_.append_added(match.id, text, {start, next_char_}, run_, out);
}

void PlaceWriter::write_exactly(const Pipeline::Piece& piece, Tokens& out) {
  const size_t first = out.places.size();
  pipeline_.encode(piece, run_, out);
  for (Place& place : std::span(out.places.data() + first, out.places.end())) {
    place.span = {place.span.start + next_char_, place.span.end + next_char_};
  }
  next_char_ += static_cast<uint32_t>(utf8::count_chars(piece.text));
}

}  // namespace tokenmill
