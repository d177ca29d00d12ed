// The two character classes that added tokens, stripping and offset trimming ask about.
#pragma once

#include "base/tables.h"

namespace tokenmill {

class CharKinds {
 public:
  explicit CharKinds(const Tables& tables) : kinds_(tables) {}

  bool is_space(char32_t code) const { return kinds_[code] & kSpace; }
  bool is_word(char32_t code) const { return kinds_[code] & kWord; }

  // The end of the white space that starts at `at`.
  size_t skip_spaces(Bytes text, size_t at) const {
    while (at < text.size() && is_space(utf8::decode(&text[at]).code)) at += utf8::length_from(text[at]);
    return at;
  }

  // The start of the white space that ends at `at`, but not before `floor`.
  size_t skip_spaces_back(Bytes text, size_t at, size_t floor) const {
    while (at > floor) {
      const utf8::Char before = utf8::decode_before(text.data() + at);
      if (!is_space(before.code)) break;
      at -= before.length;
    }
    return std::max(at, floor);
  }

 private:
  static constexpr uint8_t kSpace = 1, kWord = 2;
  CodeTable<uint8_t> kinds_;
};

}  // namespace tokenmill
