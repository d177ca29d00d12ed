// Decoding by table: the compiler has worked out each token's bytes, so a text is their concatenation.
#pragma once

#include <optional>

#include "base/buffer.h"
#include "base/tables.h"

namespace tokenmill {

class Decoder {
 public:
  explicit Decoder(const Tables& tables);

  // Replaces `out` with the bytes of the ids, and `ids` with those that were not skipped.
  void decode(Buffer<uint32_t>& ids, bool skip_special, Buffer<uint8_t>& out) const;

  // What the token adds in the middle of a text.
  std::optional<Bytes> token_bytes(size_t id) const;

 private:
  static constexpr uint8_t kAbsent = 1, kSpecial = 2, kFallbackByte = 4;
  // Short tokens are copied in one move of this size, so the table ends with as many spare bytes.
  static constexpr size_t kMove = 16;

  void append(std::span<const uint32_t> ids, Buffer<uint8_t>& out) const;
  void append_checking_bytes(std::span<const uint32_t> ids, Buffer<uint8_t>& out) const;

  std::span<const uint8_t> flags_;
  StringList middle_;
  std::optional<StringList> first_, last_;  // where a token reads differently at that end of a text
  bool has_fallback_bytes_;
};

}  // namespace tokenmill
