// Text as callers hold it, and its conversion to the padded UTF-8 that the encoder reads.
#pragma once

#include <stdexcept>

#include "base/buffer.h"
#include "base/utf8.h"
#include "simd/kernel.h"

namespace tokenmill {

struct LoneSurrogate : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A position in a text counts code units: characters in the forms that Python uses, and bytes in UTF-8.
struct Text {
  enum class Form : uint8_t { kAscii, kLatin1, kUcs2, kUcs4, kUncheckedUtf8 };

  const void* data;
  size_t size;
  Form form;

  // The first position from `at` on where a character starts, or the end.
  size_t char_boundary(size_t at) const;
  size_t count_chars(size_t from, size_t to) const;
  size_t units_in(Bytes converted) const;

  Bytes to_utf8(size_t from, size_t to, const Kernel& kernel, Buffer<uint8_t>& scratch) const;
  // The same for several whole texts, end to end. `sizes` gets the bytes of each.
  static Bytes join(std::span<const Text> texts, const Kernel& kernel, Buffer<uint8_t>& scratch,
                    Buffer<uint32_t>& sizes);
};

}  // namespace tokenmill
