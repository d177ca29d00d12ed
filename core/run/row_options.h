// A call's options and the post-processor's templates: all that turns encoded sequences into rows.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "run/trim.h"

namespace tokenmill {

// One item of a post-processor's template. "[CLS] $A [SEP]" has three.
struct TemplateSlot {
  static constexpr int kSpecial = -1;

  int sequence;  // 0, 1 or kSpecial
  uint32_t id;
  uint32_t type_id;
  uint32_t overflow_type_id;  // for overflow windows, to which tokenizers does not give the template's type id
  std::string text;
};

enum class Truncation : uint8_t { kNone, kLongestFirst, kOnlyFirst, kOnlySecond };
enum class Padding : uint8_t { kNone, kLongest, kMaxLength };

struct RowOptions {
  std::vector<TemplateSlot> single, pair;
  bool omits_repeats = false;  // a special token is left out behind a sequence that ends with it
  std::vector<Trim> trims;
  AddedTokenMode added_token_mode = AddedTokenMode::kAll;
  bool is_split_into_words = false;
  bool single_threaded = false;  // as in BatchRequest

  size_t max_length = 0;
  Truncation truncation = Truncation::kNone;
  bool truncates_left = false;
  size_t stride = 0;
  bool keeps_overflow = false;

  Padding padding = Padding::kNone;
  size_t pad_multiple = 0;
  bool pads_left = false;
  TemplateSlot pad = {TemplateSlot::kSpecial, 0, 0, 0, ""};

  const std::vector<TemplateSlot>& slots(bool is_pair) const { return is_pair ? pair : single; }

  // The tokens that truncation leaves to the sequences. The reference truncates nothing where the special tokens alone
  // pass the limit.
  std::optional<size_t> budget(bool is_pair) const {
    const auto specials =
        static_cast<size_t>(std::ranges::count(slots(is_pair), TemplateSlot::kSpecial, &TemplateSlot::sequence));
    if (truncation == Truncation::kNone || max_length < specials) return std::nullopt;
    return max_length - specials;
  }
};

}  // namespace tokenmill
