#include "exact/precompiled.h"

#include "exact/graphemes.h"

namespace tokenmill {
namespace {

// A character's properties. No key matches a text in which no character is a key or continues one.
constexpr uint8_t kGraphemeClass = 0x1F;
constexpr uint8_t kInKey = 0x20;

// The reference looks a shorter grapheme up whole, and a longer one a character at a time.
constexpr size_t kWholeGraphemeLimit = 6;

}  // namespace

GraphemeMap::GraphemeMap(const Tables& tables)
    : charsmap_(tables.array<uint8_t>("charsmap")), properties_(tables.group("properties")) {}

AlignedText GraphemeMap::apply(const AlignedText& in, RewriteBuffer& buffer, PieceState& piece) const {
  if (!properties_.any(in.text, kInKey)) return in;
  const Bytes text = in.text;
  const auto class_at = [&](size_t at) {
    return static_cast<GraphemeClass>(properties_[utf8::decode(&text[at]).code] & kGraphemeClass);
  };
  buffer.begin(in);
  buffer.edits.clear();
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end) {
    Grapheme grapheme(class_at(begin));
    do {
      end += utf8::length_from(text[end]);
    } while (end < text.size() && grapheme.extend(class_at(end)));

    if (end - begin < kWholeGraphemeLimit && replace(text.subspan(begin, end - begin), buffer, piece)) continue;
    for (size_t at = begin; at < end;) {
      const auto [code, length] = utf8::decode(&text[at]);
      const bool is_replaced = properties_[code] & kInKey && replace(text.subspan(at, length), buffer, piece);
      if (!is_replaced) buffer.edits.push_back({code, 0});
      at += length;
    }
  }
  buffer.apply_edits();
  return buffer.finish();
}

bool GraphemeMap::replace(Bytes part, RewriteBuffer& buffer, PieceState& piece) const {
  const std::optional<Charsmap::Match> match = charsmap_.find(part, Charsmap::Prefer::kShortest);
  if (!match) return false;
  int32_t unused = static_cast<int32_t>(utf8::count_chars(part));
  for (size_t at = 0; at < match->replacement.size(); at += utf8::length_from(match->replacement[at])) {
    buffer.edits.push_back({utf8::decode(&match->replacement[at]).code, unused == 0});
    unused -= unused != 0;
  }
  // tokenizers records a deletion on the previous output character. With none, the deletion is lost, and all later
  // alignments shift.
  if (buffer.edits.empty()) {
    piece.alignment_shifted = true;
  } else {
    buffer.edits.back().growth -= unused;
  }
  return true;
}

LongestMatchMap::LongestMatchMap(const Tables& tables)
    : charsmap_(tables.array<uint8_t>("charsmap")),
      properties_(tables.group("properties")),
      protected_(tables, "protected", kIdLimit),
      keeps_text_start_(tables.flag("keeps_text_start")) {}

AlignedText LongestMatchMap::apply(const AlignedText& in, RewriteBuffer& buffer, PieceState& piece) const {
  if (!properties_.any(in.text, kInKey)) return in;
  buffer.begin(in);
  for (size_t at = 0; at < in.text.size();) {
    const Bytes rest = in.text.subspan(at);
    size_t length = protected_.longest_prefix(protected_.root(), rest).length;
    if (const auto match = length == 0 ? charsmap_.find(rest, Charsmap::Prefer::kLongest) : std::nullopt) {
      length = match->length;
      buffer.insert(match->replacement, {buffer.alignment(at).start, buffer.alignment(at + length - 1).end});
    } else {
      if (length == 0) length = utf8::length_from(rest[0]);
      buffer.copy(at, at + length);
    }
    at += length;
  }
  const AlignedText out = buffer.finish();
  if (keeps_text_start_ && in.alignments && !out.text.empty() && in.alignments[0].start == piece.text_start) {
    piece.text_start = out.alignments[0].start;
  }
  return out;
}

}  // namespace tokenmill
