#include "fast/piece_encoder.h"

#include "base/hot_loop.h"

namespace tokenmill {

Compiled::Compiled(const Tables& tables)
    : kernel(tables.flag("use_simd") ? best_kernel() : scalar_kernel()),
      pipeline(tables, kernel),
      may_cache(tables.flag("may_cache")),
      has_normalized_tokens(!tables.array<uint8_t>("normalized_tokens.rules").empty()),
      origins_may_slip(tables.flag("origins_may_slip")),
      edges_that_matter(tables.flag("section_start_matters") * Pieces::kStartsSection |
                        tables.flag("section_end_matters") * Pieces::kEndsSection |
                        tables.flag("text_start_matters") * Pieces::kStartsText) {
  if (tables.has("cuts.edge")) cutter.emplace(tables.group("cuts"), kernel);
  if (tables.has("short_cuts.edge")) {
    short_cutter.emplace(tables.group("short_cuts"), kernel);
    longest_short_text = static_cast<size_t>(tables.number("longest_short_text"));
  }
}

PieceEncoder::PieceEncoder(const Compiled& compiled)
    : compiled_(compiled),
      run_(compiled.pipeline),
      id_writer_(compiled.pipeline, run_),
      place_writer_(compiled.pipeline, run_) {}

void PieceEncoder::prepare(Detail detail, Recognize recognize, bool counts_spaces, size_t text_to_come) {
  run_.detail = detail;
  run_.recognize = recognize;
  run_.counts_spaces = counts_spaces;
  cache_ = nullptr;
  if (!compiled_.may_cache || detail == Detail::kWords) return;
  const int kept = detail == Detail::kIds ? 0 : 1 + counts_spaces;
  cache_ = &caches_[kept][compiled_.has_normalized_tokens ? static_cast<int>(recognize) : 0];
  cache_->make_room(text_to_come);
}

bool PieceEncoder::encode(const Part& part, Tokens& out) {
  part_ = part;
  out_ = &out;
  const size_t ids_before = out.ids.size(), places_before = out.places.size();
  // A cut may lie inside a word, so words are only counted on uncut text.
  const Cutter* const cutter = run_.detail == Detail::kWords ? nullptr : compiled_.cutter_for(part.text.size());
  encode_sections(cutter);
  if (!cutter || !run_.piece.origins_slipped) return true;
  out.ids.resize(ids_before);
  out.places.resize(places_before);
  if (!part.starts_text || !part.ends_text) return false;
  encode_sections(nullptr);
  return true;
}

bool PieceEncoder::encode_group(const uint8_t* texts, std::span<const uint32_t> sizes, Tokens& out) {
  part_ = {Bytes(texts, texts)};
  out_ = &out;
  start();
  for (const uint32_t size : sizes) {
    part_.text = {part_.text.data() + part_.text.size(), size};
    add_part(compiled_.cutter_for(size));
    add_text_end();
  }
  finish();
  return !run_.piece.origins_slipped;
}

void PieceEncoder::encode_sections(const Cutter* cutter) {
  start();
  add_part(cutter);
  finish();
}

void PieceEncoder::start() {
  run_.piece.origins_slipped = false;
  run_.next_word = 0;
  id_writer_.reset();
  place_writer_.reset(part_.first_char);
  pieces_.text = part_.text.data();
  pieces_.count = pieces_.bounds[0] = 0;
  pieces_.added_tokens.clear();
  marks_.clear();
}

void PieceEncoder::finish() {
  flush();
  if (writes_ids_only()) id_writer_.finish(*cache_, out_->ids);
}

void PieceEncoder::add_part(const Cutter* cutter) {
  const size_t offset = static_cast<size_t>(part_.text.data() - pieces_.text);
  const uint32_t starts_part = part_.starts_text ? Pieces::kStartsSection | Pieces::kStartsText : 0;
  const uint32_t ends_part = part_.ends_text ? Pieces::kEndsSection : 0;
  compiled_.pipeline.raw_tokens().split(
      part_.text, run_.recognize,
      [&](size_t begin, size_t end) {
        add_section(offset + begin, offset + end, begin == 0 ? starts_part : Pieces::kStartsSection,
                    end == part_.text.size() ? ends_part : Pieces::kEndsSection, cutter);
      },
      [&](const AddedTokens::Match& match) { add_token({match.id, offset + match.begin, offset + match.end}); });
}

// Sets flags on the piece that is not yet closed.
void PieceEncoder::mark(uint32_t flags) {
  if (flags != 0) marks_.push_back({static_cast<uint32_t>(pieces_.count), flags});
}

void PieceEncoder::add_section(size_t begin, size_t end, uint32_t first_flags, uint32_t last_flags,
                               const Cutter* cutter) {
  const uint8_t* const text = pieces_.text;
  mark(first_flags & compiled_.edges_that_matter);
  for (size_t at = begin + utf8::length_from(text[begin]); cutter && at < end;) {
    uint32_t* cuts = pieces_.bounds + pieces_.count + 1;
    at = cutter->cut(text, begin, end, at, std::min(end, at + Pieces::kStride), cuts);
    pieces_.count = static_cast<size_t>(cuts - pieces_.bounds) - 1;
    if (pieces_.count >= Pieces::kBatch) flush();
  }
  mark(last_flags & compiled_.edges_that_matter);
  pieces_.bounds[++pieces_.count] = static_cast<uint32_t>(end);
}

void PieceEncoder::add_token(const AddedTokens::Match& match) {
  mark(Pieces::kAddedToken);
  pieces_.added_tokens.push_back(match);
  pieces_.bounds[++pieces_.count] = static_cast<uint32_t>(match.end);
  if (pieces_.count >= Pieces::kBatch) flush();
}

void PieceEncoder::add_text_end() {
  mark(Pieces::kTextEnd);
  pieces_.bounds[pieces_.count + 1] = pieces_.bounds[pieces_.count];
  if (++pieces_.count >= Pieces::kBatch) flush();
}

void PieceEncoder::flush() {
  make_keys();
  if (writes_ids_only()) {
    id_writer_.write(pieces_, *cache_, out_->ids);
  } else {
    place_writer_.write(pieces_, cache_, *out_);
  }
  pieces_.bounds[0] = pieces_.bounds[std::exchange(pieces_.count, 0)];
  pieces_.added_tokens.clear();
  marks_.clear();
}

TOKENMILL_HOT_LOOP void PieceEncoder::make_keys() {
  if (!cache_) {
    std::fill_n(pieces_.keys, pieces_.count, WordCache::Key{});
    for (const auto [index, flags] : marks_) pieces_.keys[index].add_flags(flags);
    return;
  }
  cache_->make_room();
  const auto set_key = [this, table = cache_->table()](size_t index, WordCache::Key key, uint32_t flags = 0) {
    key.add_flags(flags);
    pieces_.keys[index] = key;
    pieces_.buckets[index] = &table.bucket(key);
  };

  const uint8_t* const text = pieces_.text;
  for (size_t i = 0, count = pieces_.count, end = pieces_.bounds[0]; i < count; ++i) {
    const size_t begin = std::exchange(end, pieces_.bounds[i + 1]), size = end - begin;
    if (size <= WordCache::kShortPiece) [[likely]] {
      set_key(i, WordCache::short_key(text + begin, size));
    } else if (size <= WordCache::kLongestPiece) {
      set_key(i, WordCache::long_key({text + begin, size}));
    } else {
      // Never cached. Added tokens can overlap, so this may also be one that ends before the last did.
      set_key(i, {0, size});
    }
  }
  const AddedTokens::Match* added = pieces_.added_tokens.data();
  for (const auto [index, flags] : marks_) {
    set_key(index, flags == Pieces::kAddedToken ? WordCache::number_key(added++->id) : pieces_.keys[index], flags);
  }
  for (size_t i = 0; i < std::min(pieces_.count, Pieces::kLookAhead); ++i) memory::prefetch(pieces_.buckets[i]);
}

}  // namespace tokenmill
