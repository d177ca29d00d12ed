// The small rewriting stages, and the choice among all of them.
#include "exact/automaton.h"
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

  Passage apply(const Passage& in, Draft& draft, PieceState&) const override {
    draft.begin(in);
    const uint8_t* const text = in.text.data();
    size_t copied = 0;
    for (const uint8_t* at = text; at < text + in.text.size();) {
      const size_t begin = at - text;
      const uint32_t image = image_of_.next(at);
      if (image == kUnchanged) continue;
      draft.copy(copied, begin);
      draft.insert(images_[image], draft.origin(begin));
      copied = at - text;
    }
    if (copied == 0) return in;
    draft.copy(copied, in.text.size());
    return draft.finish();
  }

 private:
  static constexpr uint32_t kUnchanged = 0;
  StringList images_;
  CodeTable<uint32_t> image_of_;
};

class ByteSpelling final : public Rewrite {
 public:
  explicit ByteSpelling(const Tables& tables) : alphabet_(StringList::of_text(tables.group("alphabet"))) {
    tables.require(alphabet_.size() == 256, "alphabet");
  }

  Passage apply(const Passage& in, Draft& draft, PieceState&) const override {
    draft.begin(in);
    for (size_t at = 0; at < in.text.size(); ++at) draft.insert(alphabet_[in.text[at]], draft.origin(at));
    return draft.finish();
  }

 private:
  StringList alphabet_;
};

class Replace final : public Rewrite {
 public:
  explicit Replace(const Tables& tables)
      : pattern_(tables),
        kinds_(tables.group("kinds")),
        content_(tables.text("content")),
        spans_match_(tables.flag("spans_match")) {}

  Passage apply(const Passage& in, Draft& draft, PieceState&) const override {
    draft.begin(in);
    size_t copied = 0, match_begin = 0;
    bool matched = false;
    pattern_.run(in.text, draft.automaton_states, [&](size_t at, uint32_t actions) {
      matched = true;
      if (copied < at) match_begin = at;
      draft.copy(copied, at);
      if (actions & (Automaton::kBreak | Automaton::kEmptyMatch)) {
        draft.insert(content_, in.origins ? origin_of_match(in, match_begin, at) : Span{});
        match_begin = at;
      }
      copied = actions & Automaton::kDrop && at < in.text.size() ? at + utf8::length_from(in.text[at]) : at;
    });
    if (!matched) return in;
    draft.copy(copied, in.text.size());
    return draft.finish();
  }

 private:
  // The reference gives the origin of the last character. Leading white space is left out here too, so that a word
  // after many spaces has one of them.
  Span origin_of_match(const Passage& in, size_t begin, size_t end) const {
    if (end == 0) return {};
    const size_t first = spans_match_ ? std::min(kinds_.skip_spaces(in.text.first(end), begin), end - 1) : end - 1;
    return {in.origins[first].start, in.origins[end - 1].end};
  }

  Automaton pattern_;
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

  Passage apply(const Passage& in, Draft& draft, PieceState& piece) const override {
    const bool due =
        only_at_offset_zero_ ? piece.starts_text && in.origins && in.origins[0].start == piece.text_start : in.starts;
    if (!due || (view_of(in.text).starts_with(view_of(prefix_)) ? unless_present_ : only_if_present_)) return in;
    draft.begin(in);
    // With an empty prefix, the reference takes the first character for the inserted one, which has no origin.
    const size_t moved = prefix_.empty() ? utf8::length_from(in.text[0]) : 0;
    draft.insert(prefix_, draft.origin(0));
    draft.insert(in.text.first(moved), {});
    draft.copy(moved, in.text.size());
    return draft.finish();
  }

 private:
  Bytes prefix_;
  bool unless_present_, only_if_present_, only_at_offset_zero_;
};

class Strip final : public Rewrite {
 public:
  explicit Strip(const Tables& tables)
      : kinds_(tables.group("kinds")), left_(tables.flag("left")), right_(tables.flag("right")) {}

  Passage apply(const Passage& in, Draft&, PieceState&) const override {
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
  if (kind == "ByteSpelling") return std::make_unique<ByteSpelling>(tables);
  if (kind == "Replace") return std::make_unique<Replace>(tables);
  if (kind == "Prefix") return std::make_unique<Prefix>(tables);
  if (kind == "Strip") return std::make_unique<Strip>(tables);
  if (kind == "UnicodeForm") return std::make_unique<UnicodeForm>(tables);
  if (kind == "GraphemeMap") return std::make_unique<GraphemeMap>(tables);
  tables.require(kind == "LongestMatchMap", "kind");
  return std::make_unique<LongestMatchMap>(tables);
}

}  // namespace tokenmill
