// One thread's share of a batch: turns stretches of its texts into the worker's tokens.
#pragma once

#include "run/batch.h"

namespace tokenmill {

// A text or a part of one, in code units.
struct Stretch {
  size_t text;
  uint32_t from, to, first_char;
  uint32_t tokens = 0;
  bool needs_whole_text = false;
};

// How many code units are tried first, where a text may stop once it has enough tokens.
inline size_t first_guess(size_t enough) { return 6 * std::min<size_t>(enough, UINT32_MAX) + 32; }

class StretchEncoder {
 public:
  StretchEncoder(const Encoder& encoder, std::span<const Text> texts, const BatchRequest& request, uint64_t first_seed,
                 Worker& worker)
      : encoder_(encoder), texts_(texts), request_(request), first_seed_(first_seed), worker_(worker) {}

  // Appends the tokens of each stretch, and fills in its last two fields.
  void encode(std::span<Stretch> stretches);

 private:
  bool suits_group(const Stretch& stretch) const;
  bool encode_group(std::span<Stretch> group);
  void encode_alone(Stretch& stretch);
  bool may_stop_early(const Text& text) const;
  bool encode_enough(const Text& text);
  bool encode_range(const Text& text, size_t from, size_t to, size_t first_char);
  void append_special(std::span<const uint32_t> ids);

  const Encoder& encoder_;
  std::span<const Text> texts_;
  const BatchRequest& request_;
  uint64_t first_seed_;
  Worker& worker_;
};

}  // namespace tokenmill
