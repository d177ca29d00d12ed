// The exact path: everything that happens to a piece of text, in plain code. All the semantics live here.
#pragma once

#include <variant>
#include <vector>

#include "exact/added_tokens.h"
#include "exact/backtracker.h"
#include "exact/word_queue.h"
#include "model/model.h"
#include "model/vocabulary.h"

namespace tokenmill {

// How much a call wants to know about each token. Each includes those before it; the last adds the token's text.
enum class Detail : uint8_t { kIds, kOffsets, kWords, kTokens };

struct TokenOffsets {
  Span span;
  uint32_t leading_spaces, trailing_spaces;  // of the token's text, for `trim_offsets`
};

// Columns with an entry for each token. Those that the Detail does not ask for stay empty.
struct Tokens {
  Buffer<uint32_t> ids;
  Buffer<TokenOffsets> offsets;
  Buffer<uint32_t> words;
  std::vector<std::string> texts;

  void clear() { truncate(0); }
  void truncate(size_t size) {
    ids.resize(size);
    offsets.resize(std::min(size, offsets.size()));
    words.resize(std::min(size, words.size()));
    texts.resize(std::min(size, texts.size()));
  }
};

class Pipeline {
 public:
  // One thread's scratch memory, and the options of the call that it is working on.
  struct Context {
    explicit Context(const Pipeline& pipeline);
    Detail detail = Detail::kIds;
    AddedTokenMode added_token_mode = AddedTokenMode::kAll;
    bool counts_spaces = false;  // for `trim_offsets`; off otherwise, as it has to read each token's text
    uint32_t next_word = 0;
    PieceState piece;
    std::unique_ptr<Segmenter> segmenter;
    WordQueue queue;
    std::vector<RewriteBuffer> buffers;
    Buffer<Span> alignments;
  };
  // Text between two cuts. The added tokens with `normalized=False` ("raw" tokens) are already split off.
  struct Piece {
    Bytes text;
    bool starts_section, ends_section, starts_text;
  };
  struct Word {
    std::string text;
    Span span;
  };

  Pipeline(const Tables& tables, const Kernel& kernel);

  const AddedTokens& raw_tokens() const { return raw_tokens_; }
  const AddedTokens& normalized_tokens() const { return normalized_tokens_; }
  const CharKinds& kinds() const { return kinds_; }

  // Appends the piece's tokens. Spans count from its first character.
  void encode(const Piece& piece, Context& context, Tokens& out) const;
  // Does all but the model's work, and leaves the words in `context.queue`.
  void enqueue(const Piece& piece, Context& context) const;
  // Once the queue is encoded: appends the ids, offsets and word ids of its entries in [begin, end).
  void append_queued(size_t begin, size_t end, Context& context, Tokens& out) const;
  void append_added(uint32_t id, Bytes text, Span span, Context& context, Tokens& out) const;

  std::vector<Word> pre_tokenize(Bytes normalized) const;

 private:
  using Stage = std::variant<std::unique_ptr<Rewrite>, Automaton, Backtracker>;

  // A section that starts with `open` is one token up to the first `close`, as in Marian's ">>fr<< Hello".
  struct OpeningTag {
    std::string_view open, close;
    uint32_t unknown;

    size_t length_in(std::string_view text) const {
      const size_t at = text.starts_with(open) ? text.find(close) : text.npos;
      return at == text.npos ? 0 : at + close.size();
    }
  };

  AlignedText begin(Bytes text, bool with_alignments, Context& context) const;
  template <class OnWord, class OnAdded>
  void find_words(const Piece& piece, Context& context, OnWord on_word, OnAdded on_added) const;
  template <class Finish>
  void split(size_t stage, const AlignedText& in, Context& context, Finish& finish) const;
  void append_word(const AlignedText& word, std::span<const Subword> tokens, Context& context, Tokens& out) const;
  void append_offsets(Bytes token_text, Span span, Context& context, Tokens& out) const;

  CharKinds kinds_;
  AddedTokens raw_tokens_, normalized_tokens_;
  std::vector<std::unique_ptr<Rewrite>> normalizers_;
  std::vector<Stage> pre_tokenizers_;
  std::unique_ptr<Model> model_;
  Vocabulary vocabulary_;
  std::optional<OpeningTag> opening_tag_;  // with one there are no cuts, so each piece is a section
  bool start_needs_alignments_;            // Metaspace's "first" asks whether a word starts at offset 0
  bool corrects_offsets_;
};

// The rewrites in a numbered group of tables.
std::vector<std::unique_ptr<Rewrite>> make_rewrites(const Tables& tables);

}  // namespace tokenmill
