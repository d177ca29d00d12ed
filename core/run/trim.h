// What the ByteLevel and RoBERTa post-processors do to offsets: leave a token's spaces out of its span.
#pragma once

#include <vector>

#include "exact/pipeline.h"

namespace tokenmill {

struct Trim {
  bool keeps_prefix_space;  // `add_prefix_space`: one space before the first token is not trimmed
};

inline Span trimmed(const TokenOffsets& offsets, bool is_first, std::span<const Trim> trims) {
  Span span = offsets.span;
  for (const Trim trim : trims) {
    const bool is_prefix = trim.keeps_prefix_space && (is_first || span.start == 0) && offsets.leading_spaces == 1;
    span.start = std::min(span.start + (is_prefix ? 0 : offsets.leading_spaces), span.end);
    if (span.end >= offsets.trailing_spaces) span.end = std::max(span.end - offsets.trailing_spaces, span.start);
  }
  return span;
}

}  // namespace tokenmill
