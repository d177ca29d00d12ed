#include "fast/place_writer.h"

namespace tokenmill {

void PlaceWriter::write(const Pieces& pieces, WordCache* cache, Tokens& out) {
  for (size_t i = 0; cache && i < pieces.count; ++i) {
    memory::prefetch(pieces.buckets[i + Pieces::kLookAhead]);
    cache->prefetch_record(pieces.buckets[i]->candidate(pieces.keys[i]));
  }
  const AddedTokens::Match* next_added = pieces.added_tokens.data();
  for (size_t i = 0; i < pieces.count; ++i) {
    const WordCache::Key& key = pieces.keys[i];
    if (key.flags() & Pieces::kAddedToken) {
      write_added(pieces, i, *next_added++, out);
      continue;
    }
    const WordCache::Slot* slot = cache ? &pieces.buckets[i]->candidate(key) : nullptr;
    if (const auto record = slot && slot->key == key ? cache->record(*slot, pieces[i]) : std::nullopt) {
      write_record(*record, out);
    } else {
      write_exactly(pieces[i], key, cache, out);
    }
  }
}

void PlaceWriter::write_added(const Pieces& pieces, size_t index, const AddedTokens::Match& match, Tokens& out) {
  // Tokens that strip white space can overlap, so one may begin before its piece does.
  const Bytes text(pieces.text + match.begin, pieces.text + match.end);
  const Bytes overlap(text.data(), pieces.text + pieces.bounds[index]);
  const uint32_t start = next_char_ - static_cast<uint32_t>(utf8::count_chars(overlap));
  next_char_ = start + static_cast<uint32_t>(utf8::count_chars(text));
  pipeline_.append_added(match.id, text, {start, next_char_}, run_, out);
}

void PlaceWriter::write_record(std::span<const uint32_t> record, Tokens& out) {
  const uint32_t base = next_char_;
  uint32_t* id = out.ids.room(record.size());
  Place* place = out.places.room(record.size());
  for (size_t at = 1; at < record.size(); at += 3) {
    const uint32_t span = record[at + 1], spaces = record[at + 2];
    *id++ = record[at];
    *place++ = {{base + (span & 0xFFFF), base + (span >> 16)}, spaces & 0xFFFF, spaces >> 16};
  }
  out.ids.set_end(id);
  out.places.set_end(place);
  next_char_ = base + record[0];
}

void PlaceWriter::write_exactly(Bytes piece, const WordCache::Key& key, WordCache* cache, Tokens& out) {
  const size_t first = out.places.size();
  pipeline_.encode(piece_for_pipeline(piece, key.flags()), run_, out);
  const auto chars = static_cast<uint32_t>(utf8::count_chars(piece));
  bool keeps = cache && piece.size() <= WordCache::kLongestPiece && !run_.piece.origins_slipped;
  record_.clear();
  record_.push_back(chars);
  for (size_t i = first; i < out.places.size(); ++i) {
    auto& [span, leading, trailing] = out.places[i];
    keeps &= (leading | trailing) <= 0xFFFF;
    if (keeps) record_.append({{out.ids[i], span.start | span.end << 16, leading | trailing << 16}});
    span = {span.start + next_char_, span.end + next_char_};
  }
  if (keeps) cache->insert_record(key, piece, record_.view());
  next_char_ += chars;
}

}  // namespace tokenmill
