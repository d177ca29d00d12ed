// Text with its alignment to the original, like NormalizedString in tokenizers, and the stages that rewrite it.
#pragma once

#include <memory>

#include "base/buffer.h"
#include "base/tables.h"

namespace tokenmill {

// A range of characters in the original text.
struct Span {
  uint32_t start, end;
};

struct AlignedText {
  Bytes text;
  const Span* alignments;  // for each byte, the span that it came from; null when nobody asked for offsets
  // Whether the text starts, and ends, a section or a word. At an edge that is only a cut, a stage adds no prefix and
  // strips nothing.
  bool starts, ends;

  AlignedText slice(size_t begin, size_t end) const {
    return {text.subspan(begin, end - begin), alignments ? alignments + begin : nullptr, starts, ends};
  }
};

// A character of a stage's output. `growth` is 0 if it replaces one character of the input, 1 if it is inserted, and -n
// if it replaces n + 1. tokenizers' `transform` takes the same pairs.
struct Edit {
  char32_t code;
  int32_t growth;
  uint32_t first_source = 0, last_source = 0;  // where the characters that it is made of start in the input
};

// Where one stage of one thread writes its output.
class RewriteBuffer {
 public:
  void begin(const AlignedText& source) {
    source_ = source;
    bytes_.clear();
    alignments_.clear();
  }

  void copy(size_t begin, size_t end) {
    bytes_.append(source_.text.subspan(begin, end - begin));
    if (source_.alignments) alignments_.append({source_.alignments + begin, end - begin});
  }

  // The span of the original text that the source's byte `at` came from.
  Span alignment(size_t at) const { return source_.alignments ? source_.alignments[at] : Span{}; }

  void insert(Bytes text, Span alignment) {
    bytes_.append(text);
    if (source_.alignments) alignments_.append(text.size(), alignment);
  }

  // Writes out `edits`. As in tokenizers, alignments are handed out in order, so marks that were reordered also swap
  // their spans.
  void apply_edits() {
    size_t at = 0;
    for (const Edit& edit : edits) {
      const bool is_added = edit.growth > 0 || at == source_.text.size();
      uint8_t encoded[4];
      insert({encoded, utf8::encode(edit.code, encoded)}, !is_added ? alignment(at)
                                                          : at > 0  ? alignment(at - 1)
                                                                    : Span{});
      for (int32_t used = edit.growth; used <= 0 && at < source_.text.size(); ++used) {
        at += utf8::length_from(source_.text[at]);
      }
    }
  }

  AlignedText finish() const {
    return {bytes_.view(), source_.alignments ? alignments_.data() : nullptr, source_.starts, source_.ends};
  }

  Buffer<Edit> edits;
  Buffer<uint16_t> automaton_states;

 private:
  AlignedText source_{};
  Buffer<uint8_t> bytes_;
  Buffer<Span> alignments_;
};

// What the stages know of, and report about, the piece of text that they work on.
struct PieceState {
  bool starts_text = false;
  uint32_t text_start = 0;  // the offset at which a word counts as the first of the text
  // Set when Precompiled deletes the first character of its input. tokenizers then aligns all the rest of the section
  // to characters that are too early. A piece encoded alone would not show that shift, so the text is encoded uncut.
  bool alignment_shifted = false;
};

class Rewrite {
 public:
  virtual ~Rewrite() = default;
  // Returns the input itself where nothing changes. The input is never empty.
  virtual AlignedText apply(const AlignedText& in, RewriteBuffer& buffer, PieceState& piece) const = 0;
};

std::unique_ptr<Rewrite> make_rewrite(const Tables& tables);

}  // namespace tokenmill
