// The exact path: everything that happens to a piece of text, in plain code. All the semantics live here.
#pragma once

#include <variant>
#include <vector>

#include "exact/added_tokens.h"
#include "exact/automaton.h"
#include "exact/word_queue.h"
#include "model/model.h"
#include "model/vocabulary.h"

namespace tokenmill {

// How much a call wants to know about each token. Each includes those before it; the last adds the token's text.
enum class Detail : uint8_t { kIds, kOffsets, kWords, kTokens };

struct Place {
  Span span;
  uint32_t leading_spaces, trailing_spaces;  // of the token's text, for trimming its span
};

// Columns with an entry for each token, as far as the detail asks for them.
struct Tokens {
  Buffer<uint32_t> ids;
  Buffer<Place> places;
  Buffer<uint32_t> words;
  std::vector<std::string> texts;

  void clear() { truncate(0); }
  void truncate(size_t size) {
    ids.resize(size);
    places.resize(std::min(size, places.size()));
    words.resize(std::min(size, words.size()));
    texts.resize(std::min(size, texts.size()));
  }
};

class Pipeline {
 public:
  // One thread's memory, and the call that it is working on.
  struct Run {
    explicit Run(const Pipeline& pipeline);
    Detail detail = Detail::kIds;
    Recognize recognize = Recognize::kAll;
    bool counts_spaces = false;  // which takes the text of each token, and serves only to trim spans
    uint32_t next_word = 0;
    PieceState piece;
    std::unique_ptr<Segmenter> segmenter;
    WordQueue queue;
    std::vector<Draft> drafts;
    Buffer<Span> origins;
  };
  // Text that holds no raw added token.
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
  void encode(const Piece& piece, Run& run, Tokens& out) const;
  // Does all but the model's work, and leaves the words in `run.queue`.
  void enqueue(const Piece& piece, Run& run) const;
  // Once the queue is encoded: the tokens, places and words of its entries in [begin, end).
  void append_queued(size_t begin, size_t end, Run& run, Tokens& out) const;
  void append_added(uint32_t id, Bytes text, Span span, Run& run, Tokens& out) const;

  std::vector<Word> pre_tokenize(Bytes normalized) const;

 private:
  using Step = std::variant<std::unique_ptr<Rewrite>, Automaton>;

  Passage begin(Bytes text, bool with_origins, Run& run) const;
  template <class OnWord, class OnAdded>
  void find_words(const Piece& piece, Run& run, OnWord on_word, OnAdded on_added) const;
  template <class Finish>
  void split(size_t step, const Passage& in, Run& run, Finish& finish) const;
  void append_word(const Passage& word, std::span<const Subword> tokens, Run& run, Tokens& out) const;
  void describe(Bytes token_text, Span span, Run& run, Tokens& out) const;

  CharKinds kinds_;
  AddedTokens raw_tokens_, normalized_tokens_;
  std::vector<std::unique_ptr<Rewrite>> normalizers_;
  std::vector<Step> steps_;
  std::unique_ptr<Model> model_;
  Vocabulary vocabulary_;
  bool start_needs_origins_;  // a prefix depends on whether its word starts at offset 0
  bool corrects_offsets_;
};

// The rewrites in a numbered group of tables.
std::vector<std::unique_ptr<Rewrite>> make_rewrites(const Tables& tables);

}  // namespace tokenmill
