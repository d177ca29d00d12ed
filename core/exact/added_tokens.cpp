#include "exact/added_tokens.h"

namespace tokenmill {

AddedTokens::AddedTokens(const Tables& tables, const CharKinds& kinds, const Kernel& kernel)
    : kinds_(kinds),
      kernel_(kernel),
      rules_(tables.array<Rule>("rules", [](Rule rule) { return rule.id < kIdLimit; })),
      trie_(tables, "trie", rules_.size()),
      filter_(tables.value<PairFilter>("filter")),
      longest_(static_cast<uint32_t>(tables.number("longest"))) {
  for (int value = 0; value < 256; ++value) {
    const uint8_t byte = static_cast<uint8_t>(value);
    starts_token_[byte] = !utf8::is_continuation(byte) && trie_.descend({&byte, 1}).label() == byte;
  }
}

size_t AddedTokens::next_candidate(Bytes text, size_t at) const {
  constexpr size_t kBlock = 32;
  at = kernel_.skip_rejected(filter_, text.data(), at, text.size());
  // The filter lets a few wrong bytes through, and leaves the last block and, without SIMD, everything to this loop.
  const size_t stop = std::min(text.size(), at + kBlock);
  while (at < stop && !starts_token_[text[at]]) ++at;
  return at;
}

bool AddedTokens::next(Search& search, size_t taken, Match& match) const {
  const Bytes text = search.text;
  while ((search.at = next_candidate(text, search.at)) < text.size()) {
    const size_t begin = search.at;
    const Trie::Match hit =
        starts_token_[text[begin]] ? trie_.longest_prefix(trie_.root(), text.subspan(begin)) : Trie::Match{kNoId, 0};
    // The search resumes right after the token's own text. So a match that the checks below refuse is not retried with
    // a shorter token, and white space that this token strips can still match another token.
    search.at += std::max<size_t>(hit.length, 1);
    if (hit.length == 0) continue;
    const auto [id, flags] = rules_[hit.value];
    if (flags & kSpecial && search.added_token_mode == AddedTokenMode::kNonSpecial) continue;
    if (flags & kSingleWord && !stands_alone(text, begin, search.at)) continue;

    match = {id, begin, search.at};
    if (flags & kLeftStrip) match.begin = kinds_.skip_spaces_back(text, begin, taken);
    if (flags & kRightStrip) {
      match.end = search.spaces_end = kinds_.skip_spaces(text, std::max(search.at, search.spaces_end));
    }
    if (match.begin < match.end) return true;
  }
  return false;
}

bool AddedTokens::stands_alone(Bytes text, size_t begin, size_t end) const {
  return !(begin > 0 && kinds_.is_word(utf8::decode_before(text.data() + begin).code)) &&
         !(end < text.size() && kinds_.is_word(utf8::decode(&text[end]).code));
}

bool AddedTokens::any_touches(Bytes text, size_t begin, size_t end) const {
  for (size_t at = begin - std::min(begin, longest_); (at = next_candidate(text, at)) < end; ++at) {
    if (!starts_token_[text[at]]) continue;
    const size_t length = trie_.longest_prefix(trie_.root(), text.subspan(at)).length;
    if (length != 0 && at + length >= begin) return true;
  }
  return false;
}

}  // namespace tokenmill
