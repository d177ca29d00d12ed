// The tuned path: cut text into pieces, look each one up, and run the exact path on a miss.
#pragma once

#include "exact/pipeline.h"
#include "fast/cutter.h"
#include "fast/word_cache.h"

namespace tokenmill {

// The parts of a compiled tokenizer that all threads share.
struct Compiled {
  explicit Compiled(const Tables& tables);

  const Kernel& kernel;
  Pipeline pipeline;
  std::optional<Cutter> cutter;  // absent where nothing could be proved
  bool may_cache;
  bool has_normalized_tokens;
  bool origins_may_slip;
  uint32_t edges_that_matter;  // which of a piece's flags can change its tokens
};

// A text, or a stretch of one between two cuts. Its bytes are padded as the kernel asks.
struct Part {
  Bytes text;
  bool starts_text = true, ends_text = true;
  uint32_t first_char = 0;
};

class PieceEncoder {
 public:
  // A piece's flags.
  static constexpr uint32_t kStartsSection = 1, kEndsSection = 2, kStartsText = 4, kAddedToken = 8;

  explicit PieceEncoder(const Compiled& compiled) : compiled_(compiled) {}

  // Chooses what the following calls of `encode` do. `text_to_come` sizes the cache for them.
  void prepare(Detail detail, Recognize recognize, size_t text_to_come = 0);
  void seed(uint64_t value) { run_.model.random.seed(value); }

  // Appends the part's tokens. Fails only for a part of a text that, as it turns out, must be encoded whole.
  [[nodiscard]] bool encode(const Part& part, Tokens& out);

 private:
  // Pieces go through in batches, so that one's bucket arrives from memory while the others are prepared.
  static constexpr size_t kBatch = 256;
  static constexpr size_t kStride = 512;  // bytes that are cut between two looks at the batch
  static constexpr size_t kCapacity = kBatch + kStride + 4 * Cutter::kSlack;

  struct Mark {
    uint32_t piece, flags;
  };

  void encode_sections(bool may_cut);
  void add_section(size_t begin, size_t end, bool may_cut);
  void add_token(const AddedTokens::Match& match);
  void mark(uint32_t flags);
  void flush();

  void prepare_keys();
  void emit_ids();
  void emit_ids_slowly(size_t index);
  void emit_places(size_t index);
  void encode_exactly(size_t index);
  void remember_places(size_t index, size_t token_count, uint32_t chars);

  Bytes piece(size_t index) const { return {part_.text.data() + bounds_[index], bounds_[index + 1] - bounds_[index]}; }
  bool is_cacheable(size_t index) const { return cache_ && piece(index).size() <= WordCache::kLongestPiece; }
  uint32_t char_at(size_t byte, size_t piece_index) const;

  const Compiled& compiled_;
  Pipeline::Run run_;
  WordCache caches_[2][3];  // by whether places are kept, and by the added tokens that are recognized
  WordCache* cache_ = nullptr;

  Part part_;
  Tokens* out_ = nullptr;
  uint32_t next_char_ = 0;  // where the next piece to be emitted starts

  size_t count_ = 0;
  uint32_t bounds_[kCapacity + 1];  // piece i lies between entries i and i + 1
  WordCache::Key keys_[kCapacity];
  WordCache::Bucket* buckets_[kCapacity];
  Buffer<Mark> marks_;
  Buffer<AddedTokens::Match> tokens_;
  size_t next_token_ = 0;
  Buffer<uint32_t> record_;
};

}  // namespace tokenmill
