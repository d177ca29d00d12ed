// The small rewriting stages, and the choice among all of them.
#include "exact/backtracker.h"
#include "exact/char_kinds.h"
#include "exact/precompiled.h"
#include "exact/unicode_form.h"

namespace tokenmill {
namespace {

// Replaces characters one by one, whatever their neighbours are.
class CharMap final : public Rewrite {
 public:
  explicit CharMap(const Tables& tables)
      : images_(StringList::of_text(tables.group("images"))),
        image_of_(tables.group("image_of"), [this](size_t image) { return image < images_.size(); }) {}

  AlignedText apply(const AlignedText& in, RewriteBuffer& buffer, PieceState&) const override {
    buffer.begin(in);
    const uint8_t* const text = in.text.data();
    size_t copied = 0;
    for (const uint8_t* at = text; at < text + in.text.size();) {
      const size_t begin = at - text;
      const uint32_t image = image_of_.next(at);
      if (image == kUnchanged) continue;
      buffer.copy(copied, begin);
      buffer.insert(images_[image], buffer.alignment(begin));
      copied = at - text;
    }
    if (copied == 0) return in;
    buffer.copy(copied, in.text.size());
    return buffer.finish();
  }

 private:
  static constexpr uint32_t kUnchanged = 0;
  StringList images_;
  CodeTable<uint32_t> image_of_;
};

// Writes each byte as its character of the byte-level alphabet: a space becomes Ġ.
class ByteLevelMap final : public Rewrite {
 public:
  explicit ByteLevelMap(const Tables& tables) : alphabet_(StringList::of_text(tables.group("alphabet"))) {
    tables.require(alphabet_.size() == 256, "alphabet");
  }

  AlignedText apply(const AlignedText& in, RewriteBuffer& buffer, PieceState&) const override {
    buffer.begin(in);
    for (size_t at = 0; at < in.text.size(); ++at) buffer.insert(alphabet_[in.text[at]], buffer.alignment(at));
    return buffer.finish();
  }

 private:
  StringList alphabet_;
};

template <class Pattern>  // an Automaton or a Backtracker
class Replace final : public Rewrite {
 public:
  explicit Replace(const Tables& tables)
      : pattern_(tables),
        kinds_(tables.group("kinds")),
        content_(tables.text("content")),
        spans_match_(tables.flag("spans_match")) {}

  AlignedText apply(const AlignedText& in, RewriteBuffer& buffer, PieceState&) const override {
    buffer.begin(in);
    size_t copied = 0, match_begin = 0;
    bool matched = false;
    pattern_.run(in.text, buffer.automaton_states, [&](size_t at, uint32_t actions) {
      matched = true;
      if (copied < at) match_begin = at;
      buffer.copy(copied, at);
      if (actions & (Automaton::kBreak | Automaton::kEmptyMatch)) {
        buffer.insert(content_, in.alignments ? alignment_of_match(in, match_begin, at) : Span{});
        match_begin = at;
      }
      copied = actions & Automaton::kDrop && at < in.text.size() ? at + utf8::length_from(in.text[at]) : at;
    });
    if (!matched) return in;
    buffer.copy(copied, in.text.size());
    return buffer.finish();
  }

 private:
  // tokenizers aligns the content to the last character of the match. With `spans_match_` it covers the whole match but
  // for leading white space, so a word after many spaces still spans only one of them.
  Span alignment_of_match(const AlignedText& in, size_t begin, size_t end) const {
    if (end == 0) return {};
    const size_t first = spans_match_ ? std::min(kinds_.skip_spaces(in.text.first(end), begin), end - 1) : end - 1;
    return {in.alignments[first].start, in.alignments[end - 1].end};
  }

  Pattern pattern_;
  CharKinds kinds_;
  Bytes content_;
  bool spans_match_;
};

class Prefix final : public Rewrite {
 public:
  explicit Prefix(const Tables& tables)
      : prefix_(tables.text("prefix")),
        unless_present_(tables.flag("unless_present")),
        only_if_present_(tables.flag("only_if_present")),
        only_at_offset_zero_(tables.flag("only_at_offset_zero")) {}

  AlignedText apply(const AlignedText& in, RewriteBuffer& buffer, PieceState& piece) const override {
    const bool due = only_at_offset_zero_
                         ? piece.starts_text && in.alignments && in.alignments[0].start == piece.text_start
                         : in.starts;
    if (!due || (view_of(in.text).starts_with(view_of(prefix_)) ? unless_present_ : only_if_present_)) return in;
    buffer.begin(in);
    // With an empty prefix, tokenizers treats the first character as the inserted one, and gives it the span (0, 0).
    const size_t moved = prefix_.empty() ? utf8::length_from(in.text[0]) : 0;
    buffer.insert(prefix_, buffer.alignment(0));
    buffer.insert(in.text.first(moved), {});
    buffer.copy(moved, in.text.size());
    return buffer.finish();
  }

 private:
  Bytes prefix_;
  bool unless_present_, only_if_present_, only_at_offset_zero_;
};

class Strip final : public Rewrite {
 public:
  explicit Strip(const Tables& tables)
      : kinds_(tables.group("kinds")), left_(tables.flag("left")), right_(tables.flag("right")) {}

  AlignedText apply(const AlignedText& in, RewriteBuffer&, PieceState&) const override {
    const size_t begin = left_ && in.starts ? kinds_.skip_spaces(in.text, 0) : 0;
    const size_t end = right_ && in.ends ? kinds_.skip_spaces_back(in.text, in.text.size(), begin) : in.text.size();
    return in.slice(begin, end);
  }

 private:
  CharKinds kinds_;
  bool left_, right_;
};

}  // namespace

std::unique_ptr<Rewrite> make_rewrite(const Tables& tables) {
  const std::string_view kind = view_of(tables.text("kind"));
  if (kind == "CharMap") return std::make_unique<CharMap>(tables);
  if (kind == "ByteLevelMap") return std::make_unique<ByteLevelMap>(tables);
  if (kind == "Replace") return std::make_unique<Replace<Automaton>>(tables);
  if (kind == "BacktrackingReplace") return std::make_unique<Replace<Backtracker>>(tables);
  if (kind == "Prefix") return std::make_unique<Prefix>(tables);
  if (kind == "Strip") return std::make_unique<Strip>(tables);
  if (kind == "UnicodeForm") return std::make_unique<UnicodeForm>(tables);
  if (kind == "GraphemeMap") return std::make_unique<GraphemeMap>(tables);
  tables.require(kind == "LongestMatchMap", "kind");
  return std::make_unique<LongestMatchMap>(tables);
}

}  // namespace tokenmill
