// One pass of the search for added tokens: leftmost first, then longest.
#pragma once

#include "base/trie.h"
#include "exact/char_kinds.h"
#include "simd/kernel.h"

namespace tokenmill {

// Which added tokens a call matches in its text. `split_special_tokens=True` is kNonSpecial.
enum class AddedTokenMode : uint8_t { kAll, kNonSpecial, kNone };

class AddedTokens {
 public:
  // The bytes that a token takes, with the white space that it strips.
  struct Match {
    uint32_t id;
    size_t begin, end;
  };

  AddedTokens(const Tables& tables, const CharKinds& kinds, const Kernel& kernel);

  bool empty() const { return rules_.empty(); }
  size_t longest() const { return longest_; }

  // Whether a token occurs in [begin, end) or ends at `begin`, whatever its flags and the tokens before it.
  bool any_touches(Bytes text, size_t begin, size_t end) const;

  bool any_in(Bytes text) const { return !empty() && any_touches(text, 0, text.size()); }

  // Calls `between(begin, end)` for the text between tokens, where there is any, and `found(match)` for each token.
  template <class Between, class Found>
  void split(Bytes text, AddedTokenMode added_token_mode, Between between, Found found) const {
    Search search = {text, added_token_mode};
    size_t taken = 0;
    for (Match match; !empty() && added_token_mode != AddedTokenMode::kNone && next(search, taken, match);
         taken = match.end) {
      if (taken < match.begin) between(taken, match.begin);
      found(match);
    }
    if (taken < text.size()) between(taken, text.size());
  }

 private:
  static constexpr uint32_t kSingleWord = 1, kLeftStrip = 2, kRightStrip = 4, kSpecial = 8;

  struct Rule {
    uint32_t id, flags;
  };
  struct Search {
    Bytes text;
    AddedTokenMode added_token_mode;
    size_t at = 0;
    size_t spaces_end = 0;  // of the last run stripped on the right, so that a long run is read once
  };

  bool next(Search& search, size_t taken, Match& match) const;
  size_t next_candidate(Bytes text, size_t at) const;
  bool stands_alone(Bytes text, size_t begin, size_t end) const;

  const CharKinds& kinds_;
  const Kernel& kernel_;
  std::span<const Rule> rules_;
  Trie trie_;  // to indices in `rules_`
  PairFilter filter_;
  bool starts_token_[256];
  size_t longest_;
};

}  // namespace tokenmill
