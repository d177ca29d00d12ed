// The fast path: cut text into pieces, look each one up, and run the exact path on a miss.
#pragma once

#include "fast/id_writer.h"
#include "fast/offset_writer.h"

namespace tokenmill {

// A part of a long text, or a whole text, in UTF-8. Kernel::kPadding bytes must be readable on both sides.
struct Utf8Part {
  Bytes text;
  bool starts_text = true, ends_text = true;
  uint32_t first_char = 0;
};

class PieceEncoder {
 public:
  explicit PieceEncoder(const Compiled& compiled);

  // Chooses what the following calls of `encode` do. `text_to_come` sizes the cache for them.
  void prepare(Detail detail, AddedTokenMode added_token_mode, bool counts_spaces = false, size_t text_to_come = 0);
  void seed(uint64_t value) { context_.segmenter->random.seed(value); }

  // Appends the part's tokens. Returns false if the alignment shifted (see PieceState) and the part is not the whole
  // text. The caller must then encode the whole text at once.
  [[nodiscard]] bool encode(const Utf8Part& part, Tokens& out);

  // Encodes whole texts that lie end to end in one padded buffer, each between the ids `before` and `after`. One short
  // text has too few pieces to fill a batch of lookups, and a group has enough. Needs `writes_ids_only`. Returns false
  // if the texts must be encoded one by one.
  [[nodiscard]] bool encode_group(Bytes texts, std::span<const uint32_t> sizes, std::span<const uint32_t> before,
                                  std::span<const uint32_t> after, Tokens& out);
  // The size of `out` at the end of each text of that group.
  std::span<const size_t> text_ends() const { return text_ends_.view(); }
  bool writes_ids_only() const { return cache_ && context_.detail == Detail::kIds; }

 private:
  void encode_sections(const Cutter* cutter);
  void start();
  void add_part(const Cutter* cutter);
  void add_token(const AddedTokens::Match& match);
  void add_section(size_t begin, size_t end, uint32_t first_flags, uint32_t last_flags, const Cutter* cutter);
  void close_piece(size_t end, uint32_t flags);
  void flush();

  const Compiled& compiled_;
  Pipeline::Context context_;
  IdWriter id_writer_;
  OffsetWriter offset_writer_;
  WordCache caches_[3][3];  // as in Compiled
  WordCache* cache_ = nullptr;
  WordCache::Shared* shared_cache_ = nullptr;

  Utf8Part part_;
  Tokens* out_ = nullptr;
  Pieces pieces_;
  Buffer<size_t> text_ends_;
};

}  // namespace tokenmill
