// One thread's share of a batch: encodes parts of its texts into the worker's tokens.
#pragma once

#include "run/batch.h"

namespace tokenmill {

// The code units [from, to) of text number `text`. A short text is a single part.
struct Part {
  size_t text;
  uint32_t from, to, first_char;
  uint32_t tokens = 0;
  bool needs_whole_text = false;
};

// How many code units are tried first, where a text may stop once it has enough tokens.
inline size_t first_guess(size_t enough_tokens) { return 6 * std::min<size_t>(enough_tokens, UINT32_MAX) + 32; }

class PartEncoder {
 public:
  PartEncoder(const Encoder& encoder, std::span<const Text> texts, const BatchRequest& request, uint64_t first_seed,
              Worker& worker)
      : encoder_(encoder), texts_(texts), request_(request), first_seed_(first_seed), worker_(worker) {}

  // Appends the tokens of each part, and sets the part's `tokens` and `needs_whole_text`.
  void encode(std::span<Part> parts);

 private:
  bool suits_group(const Part& part) const;
  bool encode_group(std::span<Part> group);
  void encode_alone(Part& part);
  bool may_stop_early(const Text& text) const;
  bool encode_truncated(const Text& text);
  bool encode_range(const Text& text, size_t from, size_t to, size_t first_char);
  void append_special(std::span<const uint32_t> ids);

  const Encoder& encoder_;
  std::span<const Text> texts_;
  const BatchRequest& request_;
  uint64_t first_seed_;
  Worker& worker_;
};

}  // namespace tokenmill
