// Extended grapheme clusters, by the rules of Unicode Standard Annex 29.
#pragma once

#include <cstdint>

namespace tokenmill {

// In the order of GRAPHEME_CLASSES in the compiler.
enum class GraphemeClass : uint8_t {
  kOther,
  kCr,
  kLf,
  kControl,
  kExtend,
  kConjunctExtend,
  kLinker,
  kJoiner,
  kSpacingMark,
  kPrepend,
  kRegional,
  kL,
  kV,
  kT,
  kLv,
  kLvt,
  kPictographic,
  kConsonant,
};

// One cluster, grown a character at a time.
class Grapheme {
  using enum GraphemeClass;

 public:
  explicit Grapheme(GraphemeClass first) { take(first); }

  // Adds the character unless it starts the next cluster.
  bool extend(GraphemeClass next) {
    if (!accepts(next)) return false;
    take(next);
    return true;
  }

  // Whether any context puts two neighbours into one cluster.
  static bool may_join(GraphemeClass first, GraphemeClass second) {
    Grapheme grapheme(first);
    grapheme.emoji_joined_ = first == kJoiner;
    grapheme.linked_ = continues_conjunct(first);
    return grapheme.accepts(second);
  }

 private:
  static bool is_control(GraphemeClass kind) { return kind == kCr || kind == kLf || kind == kControl; }
  static bool is_extend(GraphemeClass kind) { return kind == kExtend || kind == kConjunctExtend || kind == kLinker; }
  static bool continues_conjunct(GraphemeClass kind) {
    return kind == kConjunctExtend || kind == kLinker || kind == kJoiner;
  }

  bool accepts(GraphemeClass next) const {
    if (is_control(last_) || is_control(next)) return last_ == kCr && next == kLf;
    if (is_extend(next) || next == kJoiner || next == kSpacingMark || last_ == kPrepend) return true;
    switch (next) {
      case kL:
      case kLv:
      case kLvt:
        return last_ == kL;
      case kV:
        return last_ == kL || last_ == kV || last_ == kLv;
      case kT:
        return last_ == kV || last_ == kT || last_ == kLv || last_ == kLvt;
      case kConsonant:
        return linked_;
      case kPictographic:
        return emoji_joined_;
      case kRegional:
        return flag_open_;
      default:
        return false;
    }
  }

  void take(GraphemeClass next) {
    emoji_joined_ = in_emoji_ && next == kJoiner;
    in_emoji_ = next == kPictographic || (in_emoji_ && is_extend(next));
    linked_ = in_conjunct_ && (next == kLinker || (linked_ && continues_conjunct(next)));
    in_conjunct_ = next == kConsonant || (in_conjunct_ && continues_conjunct(next));
    flag_open_ = next == kRegional && !flag_open_;
    last_ = next;
  }

  GraphemeClass last_ = kOther;
  bool in_emoji_ = false, emoji_joined_ = false;
  bool in_conjunct_ = false, linked_ = false;
  bool flag_open_ = false;
};

}  // namespace tokenmill
