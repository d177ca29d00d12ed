// Text on its way through the pipeline, and the stages that rewrite it.
#pragma once

#include <memory>

#include "base/buffer.h"
#include "base/tables.h"

namespace tokenmill {

// A range of characters in the original text.
struct Span {
  uint32_t start, end;
};

struct Passage {
  Bytes text;
  const Span* origins;  // one for each byte; null when nobody asked for offsets
  // Whether the edges are real ones. Where they are only cuts, a stage adds no prefix and strips nothing.
  bool starts, ends;

  Passage slice(size_t begin, size_t end) const {
    return {text.subspan(begin, end - begin), origins ? origins + begin : nullptr, starts, ends};
  }
};

// A character of a stage's output, and how many more characters the output has than the input because of it.
struct Edit {
  char32_t code;
  int32_t growth;
  uint32_t first_source = 0, last_source = 0;  // where the characters that it is made of start in the input
};

// Where one stage of one thread writes its output.
class Draft {
 public:
  void begin(const Passage& source) {
    source_ = source;
    bytes_.clear();
    origins_.clear();
  }

  void copy(size_t begin, size_t end) {
    bytes_.append(source_.text.subspan(begin, end - begin));
    if (source_.origins) origins_.append({source_.origins + begin, end - begin});
  }

  // The origin of the source's byte `at`.
  Span origin(size_t at) const { return source_.origins ? source_.origins[at] : Span{}; }

  void insert(Bytes text, Span origin) {
    bytes_.append(text);
    if (source_.origins) origins_.append(text.size(), origin);
  }

  // Writes out `edits`. Origins go by position, not by where a character came from: so the reference assigns them.
  void apply_edits() {
    size_t at = 0;
    for (const Edit& edit : edits) {
      const bool is_added = edit.growth > 0 || at == source_.text.size();
      uint8_t encoded[4];
      insert({encoded, utf8::encode(edit.code, encoded)}, !is_added ? origin(at) : at > 0 ? origin(at - 1) : Span{});
      for (int32_t used = edit.growth; used <= 0 && at < source_.text.size(); ++used) {
        at += utf8::length_from(source_.text[at]);
      }
    }
  }

  Passage finish() const {
    return {bytes_.view(), source_.origins ? origins_.data() : nullptr, source_.starts, source_.ends};
  }

  Buffer<Edit> edits;
  Buffer<uint16_t> automaton_states;

 private:
  Passage source_{};
  Buffer<uint8_t> bytes_;
  Buffer<Span> origins_;
};

// What the stages know of, and report about, the piece of text that they work on.
struct PieceState {
  bool starts_text = false;
  uint32_t text_start = 0;  // the offset at which a word counts as the first of the text
  // Origins have slipped to earlier characters for the rest of the section, which therefore must not be cut.
  bool origins_slipped = false;
};

class Rewrite {
 public:
  virtual ~Rewrite() = default;
  // Returns the input itself where nothing changes. The input is never empty.
  virtual Passage apply(const Passage& in, Draft& draft, PieceState& piece) const = 0;
};

std::unique_ptr<Rewrite> make_rewrite(const Tables& tables);

}  // namespace tokenmill
