#include "fast/piece_encoder.h"

namespace tokenmill {

PieceEncoder::PieceEncoder(const Compiled& compiled)
    : compiled_(compiled),
      context_(compiled.pipeline),
      id_writer_(compiled, context_),
      offset_writer_(compiled.pipeline, context_) {}

void PieceEncoder::prepare(Detail detail, AddedTokenMode added_token_mode, bool counts_spaces, size_t text_to_come) {
  context_.detail = detail;
  context_.added_token_mode = added_token_mode;
  context_.counts_spaces = counts_spaces;
  cache_ = nullptr;
  if (!compiled_.may_cache || detail == Detail::kTokens) return;
  const int kept = detail == Detail::kIds ? 0 : 1 + counts_spaces;
  const int mode = compiled_.pipeline.normalized_tokens().empty() ? 0 : static_cast<int>(added_token_mode);
  cache_ = &caches_[kept][mode];
  shared_cache_ = &compiled_.caches[kept][mode];
  cache_->make_room(*shared_cache_, text_to_come);
}

bool PieceEncoder::encode(const Utf8Part& part, Tokens& out) {
  part_ = part;
  out_ = &out;
  const size_t size_before = out.ids.size();
  // Word ids are counted piece by piece, so they need a cutter that never cuts inside a word.
  const Cutter* cutter = compiled_.cutter_for(part.text.size());
  if (context_.detail >= Detail::kWords) cutter = cache_ && compiled_.word_cutter ? &*compiled_.word_cutter : nullptr;
  encode_sections(cutter);
  if (!cutter || !context_.piece.alignment_shifted) return true;
  out.truncate(size_before);
  if (!part.starts_text || !part.ends_text) return false;
  encode_sections(nullptr);
  return true;
}

bool PieceEncoder::encode_group(Bytes texts, std::span<const uint32_t> sizes, std::span<const uint32_t> before,
                                std::span<const uint32_t> after, Tokens& out) {
  part_ = {texts};
  out_ = &out;
  start();
  // Most groups hold no added token. One search of the whole group shows that, and saves a search of each text.
  const bool has_added_tokens = compiled_.pipeline.raw_tokens().any_in(texts);
  for (size_t end = 0; const uint32_t size : sizes) {
    const size_t begin = std::exchange(end, end + size);
    for (const uint32_t id : before) add_token({id, begin, begin});
    if (has_added_tokens) {
      part_.text = texts.subspan(begin, size);
      add_part(compiled_.cutter_for(size));
    } else if (size != 0) {
      add_section(begin, end, Pieces::kStartsSection | Pieces::kStartsText, Pieces::kEndsSection,
                  compiled_.cutter_for(size));
    }
    for (const uint32_t id : after) add_token({id, end, end});
    pieces_.text_ends.push_back(static_cast<uint32_t>(pieces_.count));
  }
  flush();
  return !context_.piece.alignment_shifted;
}

void PieceEncoder::encode_sections(const Cutter* cutter) {
  start();
  add_part(cutter);
  flush();
}

void PieceEncoder::start() {
  context_.piece.alignment_shifted = false;
  context_.next_word = 0;
  text_ends_.clear();
  offset_writer_.reset(part_.first_char);
  pieces_.text = part_.text.data();
  pieces_.clear(0);
}

void PieceEncoder::add_part(const Cutter* cutter) {
  const size_t offset = static_cast<size_t>(part_.text.data() - pieces_.text);
  const uint32_t starts_part = part_.starts_text ? Pieces::kStartsSection | Pieces::kStartsText : 0;
  const uint32_t ends_part = part_.ends_text ? Pieces::kEndsSection : 0;
  compiled_.pipeline.raw_tokens().split(
      part_.text, context_.added_token_mode,
      [&](size_t begin, size_t end) {
        add_section(offset + begin, offset + end, begin == 0 ? starts_part : Pieces::kStartsSection,
                    end == part_.text.size() ? ends_part : Pieces::kEndsSection, cutter);
      },
      [&](const AddedTokens::Match& match) { add_token({match.id, offset + match.begin, offset + match.end}); });
}

void PieceEncoder::add_token(const AddedTokens::Match& match) {
  pieces_.added_tokens.push_back(match);
  close_piece(match.end, Pieces::kAddedToken);
}

void PieceEncoder::add_section(size_t begin, size_t end, uint32_t first_flags, uint32_t last_flags,
                               const Cutter* cutter) {
  const uint8_t* const text = pieces_.text;
  pieces_.flags[pieces_.count] = static_cast<uint8_t>(first_flags & compiled_.edges_that_matter);
  for (size_t at = begin + utf8::length_from(text[begin]); cutter && at < end;) {
    uint32_t* cuts = pieces_.bounds + pieces_.count + 1;
    at = cutter->cut(text, begin, end, at, std::min(end, at + Pieces::kStride), cuts);
    pieces_.count = static_cast<size_t>(cuts - pieces_.bounds) - 1;
    if (pieces_.count >= Pieces::kBatch) flush();
  }
  close_piece(end, last_flags & compiled_.edges_that_matter);
}

inline void PieceEncoder::close_piece(size_t end, uint32_t flags) {
  pieces_.flags[pieces_.count] |= static_cast<uint8_t>(flags);
  pieces_.bounds[++pieces_.count] = static_cast<uint32_t>(end);
  if (pieces_.count >= Pieces::kBatch) flush();
}

void PieceEncoder::flush() {
  if (cache_) cache_->make_room(*shared_cache_);
  if (writes_ids_only()) {
    id_writer_.write(pieces_, *cache_, out_->ids, text_ends_);
  } else {
    offset_writer_.write(pieces_, cache_, *out_);
  }
  pieces_.clear(pieces_.bounds[pieces_.count]);
}

}  // namespace tokenmill
