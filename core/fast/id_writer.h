// Turns a batch of pieces into ids.
//
// Each step takes the pieces that the one before it left: the word table, the word cache, and at last the model. Then
// the ids of the later steps are spliced in between the runs of those that the table gave.
#pragma once

#include "fast/compiled.h"

namespace tokenmill {

class IdWriter {
 public:
  IdWriter(const Compiled& compiled, Pipeline::Context& context) : compiled_(compiled), context_(context) {}

  // Also appends the size of `out` at each of the pieces' text ends to `text_ends`.
  void write(const Pieces& pieces, WordCache& cache, Buffer<uint32_t>& out, Buffer<size_t>& text_ends);

 private:
  // Longer pieces seldom come again.
  static constexpr size_t kLongestCached = 64;

  // A piece that the model has to encode.
  struct CacheMiss {
    WordCache::Key key;
    bool is_one_word;
    size_t queue_end;   // of its words in the queue, unless it is one word
    size_t begin, end;  // of its ids in `new_ids_`
  };
  // A table miss that waits for the ids of a cache miss. Repeats of one piece wait for the same one.
  struct Waiting {
    uint16_t table_miss, miss;
  };

  WordTable word_table(const WordCache& cache);
  void fill_from_cache(const Pieces& pieces, const WordCache& cache, WordTable table);
  void add_cache_miss(size_t table_miss, Bytes piece, uint32_t flags);
  void fill_from_model(WordCache& cache);
  void splice(const Pieces& pieces, Buffer<uint32_t>& out);
  void find_text_ends(const Pieces& pieces, size_t first_id, Buffer<size_t>& text_ends) const;

  const Compiled& compiled_;
  Pipeline::Context& context_;
  // Used in place of `Compiled::vocabulary_words` where that is absent. One for each AddedTokenMode.
  Buffer<WordTable::Slot> learned_words_[3];

  uint32_t table_ids_[Pieces::kCapacity + 16];
  // The pieces that the word table lacks: their indices, their cache keys, and their ids once those are known.
  size_t table_miss_count_ = 0;
  uint16_t table_misses_[Pieces::kCapacity];
  WordCache::Key keys_[Pieces::kCapacity];
  WordCache::Value table_miss_ids_[Pieces::kCapacity];

  Buffer<CacheMiss> cache_misses_;
  Buffer<Waiting> waiting_;
  uint16_t latest_miss_[1024] = {};  // by hash: a new word tends to come again before the cache has it
  Buffer<Bytes> words_;
  Buffer<uint32_t> new_ids_;
  Buffer<WordCache::Entry> new_entries_;
};

}  // namespace tokenmill
