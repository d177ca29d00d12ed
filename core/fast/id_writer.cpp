#include "fast/id_writer.h"

#include "base/hot_loop.h"

namespace tokenmill {
namespace {

// Copies in whole blocks, so both sides need one to spare.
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
  gap_count_ = table.look_up(pieces, compiled_.kernel, table_ids_, gaps_);
  misses_.clear();
  fill_from_cache(pieces, cache, table);
  if (!misses_.empty()) fill_from_model(cache);
  find_text_ends(pieces, out.size(), text_ends);
  splice(pieces, out);
}

// Each piece is one id, but for the gaps.
void IdWriter::find_text_ends(const Pieces& pieces, size_t first_id, Buffer<size_t>& text_ends) const {
  size_t gap = 0;
  for (const size_t count : pieces.text_ends) {
    for (; gap < gap_count_ && gaps_[gap] < count; ++gap) first_id += gap_ids_[gap].size() - 1;
    text_ends.push_back(first_id + count);
  }
}

// The learned table grows with the cache, and starts afresh when it does.
WordTable IdWriter::word_table(const WordCache& cache) {
  constexpr size_t kMostSlots = 1 << 17;
  Buffer<WordTable::Slot>& slots = learned_words_[static_cast<int>(run_.recognize)];
  const size_t size = compiled_.may_learn_words ? std::min(cache.capacity() / 2, kMostSlots) : 2;
  if (slots.size() < size) slots = Buffer<WordTable::Slot>::zeroed(size);
  return WordTable(slots.view());
}

TOKENMILL_HOT_LOOP void IdWriter::fill_from_cache(const Pieces& pieces, const WordCache& cache, WordTable table) {
  const auto is_cached = [&](size_t piece) {
    return pieces.flags[piece] < Pieces::kAddedToken && pieces[piece].size() <= kLongestCached;
  };
  for (size_t gap = 0; gap < gap_count_; ++gap) {
    const size_t piece = gaps_[gap];
    keys_[gap] = is_cached(piece) ? WordCache::key_of(pieces[piece], pieces.flags[piece]) : WordCache::Key{};
    cache.prefetch_slot(keys_[gap]);
  }
  for (size_t gap = 0; gap < gap_count_; ++gap) gap_ids_[gap] = {cache.find_record(keys_[gap]), size_t{0}};

  const bool learns = compiled_.may_learn_words && !compiled_.vocabulary_words;
  const AddedTokens::Match* added_token = pieces.added_tokens.data();
  for (size_t gap = 0; gap < gap_count_; ++gap) {
    const WordCache::Key& key = keys_[gap];
    const size_t piece = gaps_[gap];
    const WordCache::Value ids = gap_ids_[gap] = WordCache::value_in(gap_ids_[gap].data(), key);
    if (ids.data()) [[likely]] {
      if (learns && ids.size() == 1 && key.size <= WordTable::kLongestPiece) {
        const WordTable::Slot slot = WordTable::key_of(key.text, key.size, key.flags);
        learned_words_[static_cast<int>(run_.recognize)][table.home_of(slot)] = WordTable::with_id(slot, ids[0]);
      }
    } else if (pieces.flags[piece] == Pieces::kAddedToken) {
      table_ids_[piece] = added_token++->id;
      gap_ids_[gap] = {&table_ids_[piece], 1};
    } else {
      add_miss(gap, pieces[piece], pieces.flags[piece]);
    }
  }
}

void IdWriter::add_miss(size_t gap, Bytes piece, uint32_t flags) {
  if (misses_.empty()) {
    waiting_.clear();
    words_.clear();
    run_.queue.clear();
  }
  const WordCache::Key& key = keys_[gap];
  uint16_t& latest = latest_miss_[key.hash % std::size(latest_miss_)];
  if (key.size == 0 || latest >= misses_.size() || misses_[latest].key != key) {
    const bool is_one_word = compiled_.is_one_word(piece, flags);
    is_one_word ? words_.push_back(piece) : compiled_.pipeline.enqueue(piece_for_pipeline(piece, flags), run_);
    latest = static_cast<uint16_t>(misses_.size());
    misses_.push_back({key, is_one_word, run_.queue.size(), 0, 0});
  }
  waiting_.push_back({static_cast<uint16_t>(gap), latest});
}

void IdWriter::fill_from_model(WordCache& cache) {
  // The model takes the pieces that are one word, and then the words of the others.
  Segmenter& segmenter = *run_.segmenter;
  const size_t own_words = words_.size();
  run_.queue.append_words(words_);
  segmenter.encode(words_.view());

  new_ids_.clear();
  new_ids_.room(segmenter.token_count() + run_.queue.size() + WordCache::kSpare);  // so that it does not move below
  new_entries_.clear();
  size_t word = 0, queue_begin = 0;
  for (Miss& miss : misses_) {
    miss.begin = new_ids_.size();
    if (miss.is_one_word) {
      uint32_t* id = new_ids_.end();
      for (const Subword& token : segmenter.tokens_of(word++)) *id++ = token.id;
      new_ids_.set_end(id);
    } else {
      run_.queue.append_ids(std::exchange(queue_begin, miss.queue_end), miss.queue_end, segmenter, own_words, new_ids_);
    }
    miss.end = new_ids_.size();
    const WordCache::Value ids = new_ids_.view().subspan(miss.begin);
    if (miss.key.size != 0 && ids.size() <= WordCache::kLongestValue) new_entries_.push_back({miss.key, ids});
  }
  if (!run_.piece.origins_slipped) cache.add(new_entries_.view());
  for (const auto [gap, miss] : waiting_) {
    gap_ids_[gap] = {new_ids_.data() + misses_[miss].begin, new_ids_.data() + misses_[miss].end};
  }
}

TOKENMILL_HOT_LOOP void IdWriter::splice(const Pieces& pieces, Buffer<uint32_t>& out) {
  constexpr size_t kRunBlock = 16;
  size_t most = pieces.count + kRunBlock;
  for (size_t gap = 0; gap < gap_count_; ++gap) most += gap_ids_[gap].size();
  uint32_t* end = out.room(most);
  size_t copied = 0;
  for (size_t gap = 0, count = gap_count_; gap < count; ++gap) {
    const size_t piece = gaps_[gap];
    end = copy_ids<kRunBlock>(table_ids_ + copied, piece - copied, end);
    end = copy_ids<WordCache::kSpare>(gap_ids_[gap].data(), gap_ids_[gap].size(), end);
    copied = piece + 1;
  }
  out.set_end(copy_ids<kRunBlock>(table_ids_ + copied, pieces.count - copied, end));
}

}  // namespace tokenmill
