#include "fast/piece_encoder.h"

namespace tokenmill {

Compiled::Compiled(const Tables& tables)
    : kernel(tables.flag("use_simd") ? best_kernel() : scalar_kernel()),
      pipeline(tables, kernel),
      may_cache(tables.flag("may_cache")),
      has_normalized_tokens(!tables.array<uint8_t>("normalized_tokens.rules").empty()),
      origins_may_slip(tables.flag("origins_may_slip")),
      edges_that_matter(tables.flag("section_start_matters") * PieceEncoder::kStartsSection |
                        tables.flag("section_end_matters") * PieceEncoder::kEndsSection |
                        tables.flag("text_start_matters") * PieceEncoder::kStartsText) {
  if (tables.has("cuts.edge")) cutter.emplace(tables.group("cuts"), kernel);
}

void PieceEncoder::prepare(Detail detail, Recognize recognize, size_t text_to_come) {
  run_.detail = detail;
  run_.recognize = recognize;
  cache_ = nullptr;
  if (!compiled_.may_cache || detail == Detail::kWords) return;
  cache_ = &caches_[detail == Detail::kOffsets][compiled_.has_normalized_tokens ? static_cast<int>(recognize) : 0];
  cache_->make_room(text_to_come);
}

bool PieceEncoder::encode(const Part& part, Tokens& out) {
  part_ = part;
  out_ = &out;
  const size_t ids_before = out.ids.size(), places_before = out.places.size();
  // A cut may lie inside a word, so words are only counted on uncut text.
  const bool may_cut = compiled_.cutter && run_.detail != Detail::kWords;
  encode_sections(may_cut);
  if (!may_cut || !run_.piece.origins_slipped) return true;
  out.ids.resize(ids_before);
  out.places.resize(places_before);
  if (!part.starts_text || !part.ends_text) return false;
  encode_sections(false);
  return true;
}

void PieceEncoder::encode_sections(bool may_cut) {
  run_.piece.origins_slipped = false;
  run_.next_word = 0;
  next_char_ = part_.first_char;
  count_ = next_token_ = bounds_[0] = 0;
  marks_.clear();
  tokens_.clear();
  compiled_.pipeline.raw_tokens().split(
      part_.text, run_.recognize, [&](size_t begin, size_t end) { add_section(begin, end, may_cut); },
      [&](const AddedTokens::Match& match) { add_token(match); });
  flush();
}

// Sets flags on the piece that is not yet closed.
void PieceEncoder::mark(uint32_t flags) {
  flags &= compiled_.edges_that_matter | kAddedToken;
  if (flags != 0) marks_.push_back({static_cast<uint32_t>(count_), flags});
}

void PieceEncoder::add_section(size_t begin, size_t end, bool may_cut) {
  const uint8_t* const text = part_.text.data();
  mark(begin > 0 ? kStartsSection : part_.starts_text ? kStartsSection | kStartsText : 0);
  for (size_t at = begin + utf8::length_from(text[begin]); may_cut && at < end;) {
    uint32_t* cuts = bounds_ + count_ + 1;
    at = compiled_.cutter->cut(text, begin, end, at, std::min(end, at + kStride), cuts);
    count_ = static_cast<size_t>(cuts - bounds_) - 1;
    if (count_ >= kBatch) flush();
  }
  if (end < part_.text.size() || part_.ends_text) mark(kEndsSection);
  bounds_[++count_] = static_cast<uint32_t>(end);
}

void PieceEncoder::add_token(const AddedTokens::Match& match) {
  mark(kAddedToken);
  tokens_.push_back(match);
  bounds_[++count_] = static_cast<uint32_t>(match.end);
  if (count_ >= kBatch) flush();
}

void PieceEncoder::flush() {
  prepare_keys();
  if (run_.detail == Detail::kIds && cache_) {
    emit_ids();
  } else {
    for (size_t i = 0; i < count_; ++i) run_.detail == Detail::kIds ? emit_ids_slowly(i) : emit_places(i);
  }
  bounds_[0] = bounds_[count_];
  count_ = next_token_ = 0;
  marks_.clear();
  tokens_.clear();
}

void PieceEncoder::prepare_keys() {
  if (!cache_) {
    std::fill_n(keys_, count_, WordCache::Key{});
    for (const auto [index, flags] : marks_) keys_[index].add_flags(flags);
    return;
  }
  cache_->make_room();
  const auto locate = [this, table = cache_->table()](size_t index, WordCache::Key key) {
    keys_[index] = key;
    memory::prefetch(buckets_[index] = &table.bucket(key));
  };

  uint16_t long_pieces[kCapacity];
  size_t long_count = 0;
  const uint8_t* const text = part_.text.data();
  for (size_t i = 0, count = count_; i < count; ++i) {
    const uint32_t size = bounds_[i + 1] - bounds_[i];
    locate(i, WordCache::short_key(text + bounds_[i], size));
    long_pieces[long_count] = static_cast<uint16_t>(i);
    long_count += size > WordCache::kShortPiece;
  }
  for (const auto [index, flags] : marks_) {
    keys_[index].add_flags(flags);
    if (flags != kAddedToken) locate(index, keys_[index]);
  }
  for (const size_t index : std::span(long_pieces, long_count)) {
    const uint32_t flags = keys_[index].flags();
    // A piece too long to keep gets a key that is never stored.
    const bool is_hashed = !(flags & kAddedToken) && is_cacheable(index);
    locate(index, WordCache::long_key(piece(index).first(is_hashed ? piece(index).size() : 1), flags));
  }
}

void PieceEncoder::emit_ids() {
  const size_t count = count_;
  uint32_t* out = out_->ids.room(4 * count);
  for (size_t i = 0; i < count; ++i) {
    const WordCache::Slot& slot = buckets_[i]->candidate(keys_[i]);
    if (slot.key == keys_[i] && slot.is_inline()) [[likely]] {
      // Storing all four and advancing by the true count needs no branch.
      const uint32_t ids = slot.count(), last = slot.value[3] % kIdLimit;
      std::memcpy(out, slot.value, sizeof slot.value);
      out[3] = last;
      out += ids;
    } else {
      out_->ids.set_end(out);
      emit_ids_slowly(i);
      out = out_->ids.room(4 * count);
    }
  }
  out_->ids.set_end(out);
}

void PieceEncoder::emit_ids_slowly(size_t index) {
  Buffer<uint32_t>& ids = out_->ids;
  if (keys_[index].flags() & kAddedToken) return ids.push_back(tokens_[next_token_++].id);
  if (!is_cacheable(index)) return encode_exactly(index);
  if (const auto record = cache_->find_record(*buckets_[index], keys_[index], piece(index))) return ids.append(*record);
  const size_t first = ids.size();
  encode_exactly(index);
  if (run_.piece.origins_slipped) return;
  cache_->insert_ids(*buckets_[index], keys_[index], piece(index), ids.view().subspan(first));
}

void PieceEncoder::encode_exactly(size_t index) {
  const uint32_t flags = keys_[index].flags();
  run_.piece.starts_text = flags & kStartsText;
  compiled_.pipeline.encode(piece(index), flags & kStartsSection, flags & kEndsSection, run_, *out_);
}

// The character that starts at a byte near a piece. Tokens that strip white space can overlap, so it may lie behind.
uint32_t PieceEncoder::char_at(size_t byte, size_t piece_index) const {
  const size_t known = bounds_[piece_index], from = std::min(byte, known), to = std::max(byte, known);
  const auto distance = static_cast<uint32_t>(utf8::count_chars(part_.text.subspan(from, to - from)));
  return byte < known ? next_char_ - distance : next_char_ + distance;
}

// A record is the piece's length in characters, then three words for each token: its id, its span and its spaces.
void PieceEncoder::emit_places(size_t index) {
  if (keys_[index].flags() & kAddedToken) {
    const auto [id, begin, end] = tokens_[next_token_++];
    const Span span = {char_at(begin, index), char_at(end, index)};
    compiled_.pipeline.append_added(id, part_.text.subspan(begin, end - begin), span, run_, *out_);
    next_char_ = span.end;
    return;
  }
  const bool cacheable = is_cacheable(index);
  if (const auto found = cacheable ? cache_->find_record(*buckets_[index], keys_[index], piece(index)) : std::nullopt) {
    const std::span<const uint32_t> record = *found;
    for (size_t at = 1; at < record.size(); at += 3) {
      const uint32_t span = record[at + 1], spaces = record[at + 2];
      out_->ids.push_back(record[at]);
      out_->places.push_back(
          {{next_char_ + (span & 0xFFFF), next_char_ + (span >> 16)}, spaces & 0xFFFF, spaces >> 16});
    }
    next_char_ += record[0];
    return;
  }
  const size_t first = out_->places.size();
  const auto chars = static_cast<uint32_t>(utf8::count_chars(piece(index)));
  encode_exactly(index);
  if (cacheable && !run_.piece.origins_slipped) remember_places(index, out_->places.size() - first, chars);
  for (Place* place = out_->places.begin() + first; place < out_->places.end(); ++place) {
    place->span = {place->span.start + next_char_, place->span.end + next_char_};
  }
  next_char_ += chars;
}

void PieceEncoder::remember_places(size_t index, size_t token_count, uint32_t chars) {
  const auto ids = out_->ids.view().last(token_count);
  const auto places = out_->places.view().last(token_count);
  record_.clear();
  record_.push_back(chars);
  for (size_t i = 0; i < token_count; ++i) {
    const auto [span, leading, trailing] = places[i];
    if ((leading | trailing) > 0xFFFF) return;
    record_.append({{ids[i], span.start | span.end << 16, leading | trailing << 16}});
  }
  cache_->insert_record(*buckets_[index], keys_[index], piece(index), record_.view());
}

}  // namespace tokenmill
