#include "model/model.h"

#include "base/lexicon.h"
#include "base/trie.h"
#include "model/bpe.h"
#include "model/lookup.h"
#include "model/unigram.h"

namespace tokenmill {
namespace {

// A model that takes one word after another, through its `encode_word`.
template <class Self>
class WordByWord : public Model {
 public:
  std::unique_ptr<Segmenter> make_segmenter() const override {
    return std::make_unique<WordSegmenter>(static_cast<const Self&>(*this));
  }

 private:
  struct WordSegmenter final : Segmenter {
    explicit WordSegmenter(const Self& owner) : model(owner) {}

    void segment(std::span<const Bytes> words) override {
      for (const Bytes word : words) {
        model.encode_word(word, tokens_);
        end_word();
      }
    }

    const Self& model;
  };
};

// The longest token at each step; a word with any part that has none is one unknown token.
class WordPiece final : public WordByWord<WordPiece> {
 public:
  explicit WordPiece(const Tables& tables)
      : trie_(tables, "trie", kIdLimit),
        after_prefix_(trie_.descend(tables.text("prefix"))),
        unknown_(tables.id("unknown")),
        max_chars_(static_cast<size_t>(tables.number("max_chars"))) {}

  void encode_word(Bytes word, Buffer<Subword>& out) const {
    const size_t first = out.size();
    const uint32_t size = static_cast<uint32_t>(word.size());
    bool known = size <= max_chars_ || utf8::count_chars(word) <= max_chars_;
    for (uint32_t at = 0; known && at < size;) {
      const Trie::Match match = trie_.longest_prefix(at == 0 ? trie_.root() : after_prefix_, word.subspan(at));
      out.push_back({match.value, at, at + match.length});
      at += match.length;
      known = match.length != 0;
    }
    if (known) return;
    out.resize(first);
    out.push_back({required_unknown(unknown_), 0, size});
  }

 private:
  Trie trie_;
  Trie::Node after_prefix_;
  uint32_t unknown_;
  size_t max_chars_;
};

class WordLevel final : public WordByWord<WordLevel> {
 public:
  explicit WordLevel(const Tables& tables) : words_(tables.group("words")), unknown_(tables.id("unknown")) {}

  void encode_word(Bytes word, Buffer<Subword>& out) const {
    const uint32_t id = words_.find(word);
    out.push_back({id == kNoId ? required_unknown(unknown_) : id, 0, static_cast<uint32_t>(word.size())});
  }

 private:
  Lexicon words_;
  uint32_t unknown_;
};

}  // namespace

std::unique_ptr<Model> make_model(const Tables& tables) {
  const std::string_view kind = view_of(tables.text("kind"));
  if (kind == "BPE") return std::make_unique<Bpe>(tables);
  if (kind == "Unigram") return std::make_unique<Unigram>(tables);
  if (kind == "Lookup") return std::make_unique<Lookup>(tables);
  if (kind == "WordPiece") return std::make_unique<WordPiece>(tables);
  tables.require(kind == "WordLevel", "kind");
  return std::make_unique<WordLevel>(tables);
}

}  // namespace tokenmill
