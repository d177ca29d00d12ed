// What the ByteLevel and RoBERTa post-processors do to offsets: leave a token's spaces out of its span.
#pragma once

#include <vector>

#include "exact/pipeline.h"

namespace tokenmill {

struct Trim {
  bool keeps_prefix_space;  // a first token's single space is taken for one that the tokenizer added
};

inline Span trimmed(const Place& place, bool is_first, std::span<const Trim> trims) {
  Span span = place.span;
  for (const Trim trim : trims) {
    const bool is_prefix = trim.keeps_prefix_space && (is_first || span.start == 0) && place.leading_spaces == 1;
    span.start = std::min(span.start + (is_prefix ? 0 : place.leading_spaces), span.end);
    if (span.end >= place.trailing_spaces) span.end = std::max(span.end - place.trailing_spaces, span.start);
  }
  return span;
}

}  // namespace tokenmill
