#include "exact/unicode_form.h"

namespace tokenmill {
namespace {

// Hangul syllables are numbered by their leading consonant, vowel and optional trailing consonant.
char32_t hangul_composite(char32_t first, char32_t second) {
  constexpr uint32_t kSyllables = 0xAC00, kLeads = 0x1100, kVowels = 0x1161, kTrails = 0x11A8;
  constexpr uint32_t kLeadCount = 19, kVowelCount = 21, kEndingCount = 28;
  if (first - kLeads < kLeadCount && second - kVowels < kVowelCount) {
    return kSyllables + ((first - kLeads) * kVowelCount + (second - kVowels)) * kEndingCount;
  }
  const uint32_t syllable = first - kSyllables;
  const bool is_open = syllable < kLeadCount * kVowelCount * kEndingCount && syllable % kEndingCount == 0;
  return is_open && second - kTrails < kEndingCount - 1 ? first + 1 + (second - kTrails) : 0;
}

}  // namespace

UnicodeForm::UnicodeForm(const Tables& tables)
    : decompositions_(StringList::of_text(tables.group("decompositions"))),
      properties_(tables.group("properties"),
                  [this](uint32_t bits) { return bits >> kDecompositionShift < decompositions_.size(); }),
      compositions_(tables.array<uint64_t>(
          "compositions", [](uint64_t entry) { return entry % (1 << kCodeBits) < utf8::kCodePoints; })),
      spans_marks_(tables.flag("spans_marks")) {}

AlignedText UnicodeForm::apply(const AlignedText& in, RewriteBuffer& buffer, PieceState&) const {
  if (is_certainly_normal(in.text)) return in;
  buffer.begin(in);
  decompose(in.text, buffer.edits);
  reorder_marks(buffer.edits);
  if (!compositions_.empty()) compose(buffer.edits);
  spans_marks_&& in.alignments ? write_with_sources(buffer) : buffer.apply_edits();
  return buffer.finish();
}

// Aligns each character to all those that it was made of. Marks that were reordered share one span, so that spans still
// run from left to right.
void UnicodeForm::write_with_sources(RewriteBuffer& buffer) {
  Buffer<Edit>& edits = buffer.edits;
  for (size_t i = edits.size() - 1; i > 0; --i) {
    edits[i - 1].first_source = std::min(edits[i - 1].first_source, edits[i].first_source);
  }
  uint32_t last_source = 0;
  for (const Edit& edit : edits) {
    last_source = std::max(last_source, edit.last_source);
    uint8_t encoded[4];
    buffer.insert({encoded, utf8::encode(edit.code, encoded)},
                  {buffer.alignment(edit.first_source).start, buffer.alignment(last_source).end});
  }
}

bool UnicodeForm::is_certainly_normal(Bytes text) const {
  uint32_t class_before = 0;
  for (const uint8_t *at = text.data(), *end = at + text.size(); at < end;) {
    const uint32_t bits = properties_.next(at), mark_class = bits & kCombiningClass;
    if (bits & kMayChange || (mark_class != 0 && mark_class < class_before)) return false;
    class_before = mark_class;
  }
  return true;
}

void UnicodeForm::decompose(Bytes text, Buffer<Edit>& edits) const {
  edits.clear();
  for (size_t at = 0; at < text.size(); at += utf8::length_from(text[at])) {
    const char32_t code = utf8::decode(&text[at]).code;
    const uint32_t source = static_cast<uint32_t>(at);
    const Bytes parts = decompositions_[properties_[code] >> kDecompositionShift];
    if (parts.empty()) edits.push_back({code, 0, source, source});
    for (size_t part = 0; part < parts.size(); part += utf8::length_from(parts[part])) {
      edits.push_back({utf8::decode(&parts[part]).code, part != 0, source, source});
    }
  }
}

void UnicodeForm::reorder_marks(Buffer<Edit>& edits) const {
  const auto class_of = [this](const Edit& edit) { return combining_class(edit.code); };
  for (Edit* run = edits.begin(); run < edits.end();) {
    Edit* const end = std::ranges::find(run, edits.end(), 0u, class_of);
    if (end - run > 1) std::ranges::stable_sort(run, end, {}, class_of);
    run = std::max(end, run + 1);
  }
}

void UnicodeForm::compose(Buffer<Edit>& edits) const {
  Edit* out = edits.begin();
  Edit* starter = nullptr;
  for (const Edit edit : edits) {
    const uint32_t mark_class = combining_class(edit.code);
    const bool reaches_starter = starter && (out == starter + 1 || combining_class(out[-1].code) < mark_class);
    if (const char32_t code = reaches_starter ? composite(starter->code, edit.code) : 0; code != 0) {
      *starter = {code, starter->growth + edit.growth - 1, starter->first_source,
                  std::max(starter->last_source, edit.last_source)};
      continue;
    }
    if (mark_class == 0) starter = out;
    *out++ = edit;
  }
  edits.set_end(out);
}

char32_t UnicodeForm::composite(char32_t first, char32_t second) const {
  if (!(properties_[second] & kMayChange)) return 0;
  const uint64_t pair = uint64_t{first} << kCodeBits | second;
  const auto found = std::ranges::lower_bound(compositions_, pair << kCodeBits);
  if (found != compositions_.end() && *found >> kCodeBits == pair) return *found % (1 << kCodeBits);
  return hangul_composite(first, second);
}

}  // namespace tokenmill
