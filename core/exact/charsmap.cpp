#include "exact/charsmap.h"

#include <algorithm>
#include <set>
#include <stdexcept>

namespace tokenmill {
namespace {

// The fields of a trie unit. A value unit has the top bit set, so that it matches no label.
constexpr uint32_t kValueBit = 1u << 31;
uint32_t label_of(uint32_t unit) { return unit & (kValueBit | 0xFF); }
bool ends_key(uint32_t unit) { return unit & 0x100; }
uint32_t offset_of(uint32_t unit) { return unit & 0x200 ? unit >> 10 << 8 : unit >> 10; }

void require(bool condition) {
  if (!condition) throw std::invalid_argument("the precompiled charsmap is cut short or damaged");
}

}  // namespace

Charsmap::Charsmap(Bytes blob) {
  require(blob.size() >= 4);
  const size_t trie_size = load<uint32_t>(blob.data());
  require(trie_size >= 4 && trie_size <= blob.size() - 4);
  trie_ = blob.subspan(4, trie_size / 4 * 4);
  replacements_ = blob.subspan(4 + trie_.size());
  require(utf8::is_valid(replacements_));
}

Charsmap::Cursor Charsmap::root() const { return {offset_of(unit(0)), false}; }

std::optional<Charsmap::Cursor> Charsmap::step(Cursor from, uint8_t byte) const {
  const uint32_t index = from.children ^ byte;
  if (byte == 0 || index >= trie_.size() / 4 || label_of(unit(index)) != byte) return std::nullopt;
  return Cursor{index ^ offset_of(unit(index)), ends_key(unit(index))};
}

Bytes Charsmap::replacement(Cursor at) const {
  require(at.children < trie_.size() / 4);
  const size_t start = unit(at.children) & ~kValueBit;
  require(start < replacements_.size() && !utf8::is_continuation(replacements_[start]));
  const Bytes rest = replacements_.subspan(start);
  return {rest.begin(), std::ranges::find(rest, 0)};
}

std::optional<Charsmap::Match> Charsmap::find(Bytes text, Prefer prefer) const {
  std::optional<Match> match;
  std::optional<Cursor> cursor = root();
  for (size_t length = 0; length < text.size() && (cursor = step(*cursor, text[length]));) {
    ++length;
    if (!cursor->ends_key || (length < text.size() && utf8::is_continuation(text[length]))) continue;
    match = {length, replacement(*cursor)};
    if (prefer == Prefer::kShortest) break;
  }
  return match;
}

// Calls `visit(code, cursor)` for each whole character that leads on from a cursor.
template <class Visit>
void Charsmap::for_each_char(Cursor from, uint8_t (&encoded)[4], size_t depth, Visit& visit) const {
  for (int byte = depth == 0 ? 1 : 0x80; byte < (depth == 0 ? 0x100 : 0xC0); ++byte) {
    encoded[depth] = static_cast<uint8_t>(byte);
    const std::optional<Cursor> next = step(from, encoded[depth]);
    if (!next) continue;
    if (depth + 1 < utf8::length_from(encoded[0])) {
      for_each_char(*next, encoded, depth + 1, visit);
    } else if (utf8::is_valid({encoded, depth + 1})) {
      visit(utf8::decode(encoded).code, *next);
    }
  }
}

Charsmap::Summary Charsmap::summarize() const {
  // Real maps have a few hundred thousand edges; a damaged one can loop into billions.
  constexpr size_t kEdgeLimit = 1 << 24;
  Summary summary;
  std::set<char32_t> continuing;
  std::set<uint32_t> seen;
  std::vector<Cursor> pending;
  size_t edges = 0;
  bool is_first = true;
  auto visit = [&](char32_t code, Cursor cursor) {
    require(++edges < kEdgeLimit);
    const Bytes image = cursor.ends_key ? replacement(cursor) : Bytes();
    if (is_first && cursor.ends_key) summary.single_keys.emplace_back(code, image);
    if (!is_first) continuing.insert(code);
    if (seen.insert(cursor.children).second) pending.push_back(cursor);
  };
  uint8_t encoded[4] = {};
  for_each_char(root(), encoded, 0, visit);
  for (is_first = false; !pending.empty();) {
    const Cursor cursor = pending.back();
    pending.pop_back();
    for_each_char(cursor, encoded, 0, visit);
  }
  summary.continuing.assign(continuing.begin(), continuing.end());
  return summary;
}

}  // namespace tokenmill
