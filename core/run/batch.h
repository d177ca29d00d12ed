// Encodes many texts, or one long one, on all threads and into one set of flat arrays.
#pragma once

#include <functional>

#include "run/encoder.h"
#include "run/trim.h"

namespace tokenmill {

struct BatchRequest {
  enum class Keep : uint8_t { kTokens, kIdsAndSpans, kCounts };

  Detail detail = Detail::kIds;
  AddedTokenMode added_token_mode = AddedTokenMode::kAll;
  Keep keep = Keep::kTokens;
  // The post-processor's special tokens around each text, and its trimming of offsets. Not for Keep::kTokens.
  std::span<const uint32_t> before = {}, after = {};
  std::span<const Trim> trims = {};
  bool counts_spaces = false;  // needed for any trim, here or by the caller
  // For truncation: encoding a text may stop once it has more tokens than this, counted from its start or its end.
  std::optional<size_t> enough_tokens = {};
  bool from_end = false;
  bool single_threaded = false;  // the caller has threads of its own, so the pool stays out
  // Called now and then on the calling thread. It stops the batch by throwing.
  std::function<void()> poll = {};
};

struct Batch {
  Tokens tokens;
  Buffer<Span> spans;
  Buffer<int64_t> starts;  // of each text's tokens, and their end
};

Batch encode_batch(const Encoder& encoder, std::span<const Text> texts, const BatchRequest& request);

}  // namespace tokenmill
