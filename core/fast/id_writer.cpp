#include "fast/id_writer.h"

#include "base/hot_loop.h"

namespace tokenmill {
namespace {

// Copies in whole blocks, so it may read and write up to one block past `count`.
template <size_t kBlock>
inline uint32_t* copy_ids(const uint32_t* from, size_t count, uint32_t* to) {
  size_t at = 0;
  do {
    std::memcpy(to + at, from + at, kBlock * sizeof *to);
    at += kBlock;
  } while (at < count);
  return to + count;
}

}  // namespace

void IdWriter::write(const Pieces& pieces, WordCache& cache, Buffer<uint32_t>& out, Buffer<size_t>& text_ends) {
  const WordTable table = compiled_.vocabulary_words ? compiled_.vocabulary_words : word_table(cache);
  table_miss_count_ = table.look_up(pieces, compiled_.kernel, table_ids_, table_misses_);
  cache_misses_.clear();
  fill_from_cache(pieces, cache, table);
  if (!cache_misses_.empty()) fill_from_model(cache);
  find_text_ends(pieces, out.size(), text_ends);
  splice(pieces, out);
}

// A piece that the word table has is one id. A table miss may be any number.
void IdWriter::find_text_ends(const Pieces& pieces, size_t first_id, Buffer<size_t>& text_ends) const {
  size_t table_miss = 0;
  for (const size_t count : pieces.text_ends) {
    for (; table_miss < table_miss_count_ && table_misses_[table_miss] < count; ++table_miss)
      first_id += table_miss_ids_[table_miss].size() - 1;
    text_ends.push_back(first_id + count);
  }
}

// This thread's own word table, filled from hits in the cache. It grows with the cache, and is emptied when it grows.
WordTable IdWriter::word_table(const WordCache& cache) {
  constexpr size_t kMostSlots = 1 << 17;
  Buffer<WordTable::Slot>& slots = learned_words_[static_cast<int>(context_.added_token_mode)];
  const size_t size = compiled_.may_learn_words ? std::min(cache.capacity() / 2, kMostSlots) : 2;
  if (slots.size() < size) slots = Buffer<WordTable::Slot>::zeroed(size);
  return WordTable(slots.view());
}

TOKENMILL_HOT_LOOP void IdWriter::fill_from_cache(const Pieces& pieces, const WordCache& cache, WordTable table) {
  const auto is_cached = [&](size_t piece) {
    return pieces.flags[piece] < Pieces::kAddedToken && pieces[piece].size() <= kLongestCached;
  };
  for (size_t table_miss = 0; table_miss < table_miss_count_; ++table_miss) {
    const size_t piece = table_misses_[table_miss];
    keys_[table_miss] = is_cached(piece) ? WordCache::key_of(pieces[piece], pieces.flags[piece]) : WordCache::Key{};
    cache.prefetch_slot(keys_[table_miss]);
  }
  for (size_t table_miss = 0; table_miss < table_miss_count_; ++table_miss)
    table_miss_ids_[table_miss] = {cache.find_record(keys_[table_miss]), size_t{0}};

  const bool learns = compiled_.may_learn_words && !compiled_.vocabulary_words;
  const AddedTokens::Match* added_token = pieces.added_tokens.data();
  for (size_t table_miss = 0; table_miss < table_miss_count_; ++table_miss) {
    const WordCache::Key& key = keys_[table_miss];
    const size_t piece = table_misses_[table_miss];
    const WordCache::Value ids = table_miss_ids_[table_miss] =
        WordCache::value_in(table_miss_ids_[table_miss].data(), key);
    if (ids.data()) [[likely]] {
      if (learns && ids.size() == 1 && key.size <= WordTable::kLongestPiece) {
        const WordTable::Slot slot = WordTable::key_of(key.text, key.size, key.flags);
        learned_words_[static_cast<int>(context_.added_token_mode)][table.home_of(slot)] =
            WordTable::with_id(slot, ids[0]);
      }
    } else if (pieces.flags[piece] == Pieces::kAddedToken) {
      table_ids_[piece] = added_token++->id;
      table_miss_ids_[table_miss] = {&table_ids_[piece], 1};
    } else {
      add_cache_miss(table_miss, pieces[piece], pieces.flags[piece]);
    }
  }
}

void IdWriter::add_cache_miss(size_t table_miss, Bytes piece, uint32_t flags) {
  if (cache_misses_.empty()) {
    waiting_.clear();
    words_.clear();
    context_.queue.clear();
  }
  const WordCache::Key& key = keys_[table_miss];
  uint16_t& latest = latest_miss_[key.hash % std::size(latest_miss_)];
  if (key.size == 0 || latest >= cache_misses_.size() || cache_misses_[latest].key != key) {
    const bool is_one_word = compiled_.is_one_word(piece, flags);
    is_one_word ? words_.push_back(piece) : compiled_.pipeline.enqueue(piece_for_pipeline(piece, flags), context_);
    latest = static_cast<uint16_t>(cache_misses_.size());
    cache_misses_.push_back({key, is_one_word, context_.queue.size(), 0, 0});
  }
  waiting_.push_back({static_cast<uint16_t>(table_miss), latest});
}

void IdWriter::fill_from_model(WordCache& cache) {
  // The model takes the pieces that are one word, and then the words of the others.
  Segmenter& segmenter = *context_.segmenter;
  const size_t own_words = words_.size();
  context_.queue.append_words(words_);
  segmenter.encode(words_.view());

  new_ids_.clear();
  new_ids_.room(segmenter.token_count() + context_.queue.size() + WordCache::kSpare);  // so that it does not move below
  new_entries_.clear();
  size_t word = 0, queue_begin = 0;
  for (CacheMiss& miss : cache_misses_) {
    miss.begin = new_ids_.size();
    if (miss.is_one_word) {
      uint32_t* id = new_ids_.end();
      for (const Subword& token : segmenter.tokens_of(word++)) *id++ = token.id;
      new_ids_.set_end(id);
    } else {
      context_.queue.append_ids(std::exchange(queue_begin, miss.queue_end), miss.queue_end, segmenter, own_words,
                                new_ids_);
    }
    miss.end = new_ids_.size();
    const WordCache::Value ids = new_ids_.view().subspan(miss.begin);
    if (miss.key.size != 0 && ids.size() <= WordCache::kLongestValue) new_entries_.push_back({miss.key, ids});
  }
  if (!context_.piece.alignment_shifted) cache.add(new_entries_.view());
  for (const auto [table_miss, miss] : waiting_) {
    table_miss_ids_[table_miss] = {new_ids_.data() + cache_misses_[miss].begin,
                                   new_ids_.data() + cache_misses_[miss].end};
  }
}

TOKENMILL_HOT_LOOP void IdWriter::splice(const Pieces& pieces, Buffer<uint32_t>& out) {
  constexpr size_t kRunBlock = 16;
  size_t most = pieces.count + kRunBlock;
  for (size_t table_miss = 0; table_miss < table_miss_count_; ++table_miss) most += table_miss_ids_[table_miss].size();
  uint32_t* end = out.room(most);
  size_t copied = 0;
  for (size_t table_miss = 0, count = table_miss_count_; table_miss < count; ++table_miss) {
    const size_t piece = table_misses_[table_miss];
    end = copy_ids<kRunBlock>(table_ids_ + copied, piece - copied, end);
    end = copy_ids<WordCache::kSpare>(table_miss_ids_[table_miss].data(), table_miss_ids_[table_miss].size(), end);
    copied = piece + 1;
  }
  out.set_end(copy_ids<kRunBlock>(table_ids_ + copied, pieces.count - copied, end));
}

}  // namespace tokenmill
