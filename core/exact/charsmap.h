// SentencePiece's "precompiled charsmap": a byte count, a Darts-clone trie of that size, and NUL-ended replacements.
//
// It comes straight from a model's files, so every step checks its bounds.
#pragma once

#include <optional>
#include <vector>

#include "base/utf8.h"

namespace tokenmill {

class Charsmap {
 public:
  struct Match {
    size_t length;
    Bytes replacement;
  };
  enum class Prefer { kShortest, kLongest };

  // How the keys use characters, which is all that the compiler needs to know of them.
  struct Summary {
    std::vector<std::pair<char32_t, Bytes>> single_keys;
    std::vector<char32_t> continuing;  // characters that stand in a key after its first
  };

  explicit Charsmap(Bytes blob);

  // A key that starts the text.
  std::optional<Match> find(Bytes text, Prefer prefer) const;

  Summary summarize() const;

 private:
  struct Cursor {
    uint32_t children;
    bool ends_key;
  };

  uint32_t unit(size_t index) const { return load<uint32_t>(&trie_[4 * index]); }
  Cursor root() const;
  std::optional<Cursor> step(Cursor from, uint8_t byte) const;
  Bytes replacement(Cursor at) const;
  template <class Visit>
  void for_each_char(Cursor from, uint8_t (&encoded)[4], size_t depth, Visit& visit) const;

  Bytes trie_, replacements_;
};

}  // namespace tokenmill
