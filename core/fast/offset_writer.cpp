#include "fast/offset_writer.h"

#include "base/hot_loop.h"

namespace tokenmill {

void OffsetWriter::write(const Pieces& pieces, WordCache* cache, Tokens& out) {
  records_.resize(pieces.count);
  if (cache) {
    find_records(pieces, *cache);
    if (!misses_.empty()) make_missing_records(pieces, *cache);
  } else {
    std::ranges::fill(records_, Record());
  }
  const AddedTokens::Match* next_added = pieces.added_tokens.data();
  for (size_t i = 0; (i = write_records(i, pieces.count, out)) < pieces.count; ++i) {
    if (pieces.flags[i] == Pieces::kAddedToken) {
      write_added(pieces, i, *next_added++, out);
    } else {
      write_exactly(piece_for_pipeline(pieces[i], pieces.flags[i]), out);
    }
  }
}

TOKENMILL_HOT_LOOP void OffsetWriter::find_records(const Pieces& pieces, const WordCache& cache) {
  keys_.resize(pieces.count);
  for (size_t i = 0; i < pieces.count; ++i) {
    const bool is_cached = pieces.flags[i] != Pieces::kAddedToken && pieces[i].size() <= WordCache::kLongestPiece;
    keys_[i] = is_cached ? WordCache::key_of(pieces[i], pieces.flags[i]) : WordCache::Key{};
    cache.prefetch_slot(keys_[i]);
  }
  for (size_t i = 0; i < pieces.count; ++i) records_[i] = {cache.find_record(keys_[i]), size_t{0}};

  misses_.clear();
  repeats_.clear();
  context_.queue.clear();
  for (size_t i = 0; i < pieces.count; ++i) {
    const WordCache::Key& key = keys_[i];
    records_[i] = WordCache::value_in(records_[i].data(), key);
    if (!records_[i].empty() || key.size == 0) [[likely]]
      continue;
    uint16_t& latest = latest_miss_[key.hash % std::size(latest_miss_)];
    if (latest < i && records_[latest].empty() && keys_[latest] == key) {
      repeats_.push_back({static_cast<uint16_t>(i), latest});
      continue;
    }
    latest = static_cast<uint16_t>(i);
    pipeline_.enqueue(piece_for_pipeline(pieces[i], key.flags), context_);
    misses_.push_back({i, context_.queue.size(), 0, 0});
  }
}

void OffsetWriter::make_missing_records(const Pieces& pieces, WordCache& cache) {
  context_.queue.encode(*context_.segmenter);
  new_records_.clear();
  const uint32_t next_word = context_.next_word;
  size_t queue_begin = 0;
  for (Miss& miss : misses_) {
    missed_tokens_.clear();
    context_.next_word = 0;
    pipeline_.append_queued(std::exchange(queue_begin, miss.queue_end), miss.queue_end, context_, missed_tokens_);
    miss.record_begin = new_records_.size();
    bool fits = context_.next_word <= 0xFF && missed_tokens_.ids.size() <= 0xFFFF;
    for (size_t i = 0; i < missed_tokens_.ids.size(); ++i) {
      const auto [span, leading, trailing] = missed_tokens_.offsets[i];
      fits &= (leading | trailing) <= 0xFFFF;
      const uint32_t id_and_word = missed_tokens_.ids[i] | missed_tokens_.words[i] << 24;
      new_records_.append({{id_and_word, span.start | span.end << 16, leading | trailing << 16}});
    }
    new_records_.push_back(static_cast<uint32_t>(utf8::count_chars(pieces[miss.piece])) | context_.next_word << 16);
    miss.record_end = fits ? new_records_.size() : miss.record_begin;
  }
  context_.next_word = next_word;

  new_entries_.clear();
  for (const Miss& miss : misses_) {
    records_[miss.piece] = {new_records_.data() + miss.record_begin, new_records_.data() + miss.record_end};
    if (!records_[miss.piece].empty()) new_entries_.push_back({keys_[miss.piece], records_[miss.piece]});
  }
  for (const auto [piece, original] : repeats_) records_[piece] = records_[original];
  if (!context_.piece.alignment_shifted) cache.add(new_entries_.view());
}

// Stops at the first piece that has no record, and returns its index.
size_t OffsetWriter::write_records(size_t first, size_t count, Tokens& out) {
  size_t end = first, size = 0;
  for (; end < count && !records_[end].empty(); ++end) size += records_[end].size();
  const std::span<const Record> records = records_.view().subspan(first, end - first);
  uint32_t* id = out.ids.room(size / kFieldsPerToken);
  TokenOffsets* offsets = out.offsets.room(size / kFieldsPerToken);
  uint32_t base = next_char_;
  for (const Record record : records) {
    for (const uint32_t* token = record.data(); token != &record.back(); token += kFieldsPerToken) {
      const uint32_t span = token[1], spaces = token[2];
      *id++ = token[0] % kIdLimit;
      *offsets++ = {{base + (span & 0xFFFF), base + (span >> 16)}, spaces & 0xFFFF, spaces >> 16};
    }
    base += record.back() & 0xFFFF;
  }
  out.ids.set_end(id);
  out.offsets.set_end(offsets);
  next_char_ = base;
  if (context_.detail < Detail::kWords) return end;

  uint32_t* word = out.words.room(size / kFieldsPerToken);
  for (const Record record : records) {
    for (size_t at = 0; at + 1 < record.size(); at += kFieldsPerToken)
      *word++ = context_.next_word + (record[at] >> 24);
    context_.next_word += record.back() >> 16;
  }
  out.words.set_end(word);
  return end;
}

void OffsetWriter::write_added(const Pieces& pieces, size_t index, const AddedTokens::Match& match, Tokens& out) {
  // Tokens that strip white space can overlap, so one may begin before its piece does.
  const Bytes text(pieces.text + match.begin, pieces.text + match.end);
  const Bytes overlap(text.data(), pieces.text + pieces.bounds[index]);
  const uint32_t start = next_char_ - static_cast<uint32_t>(utf8::count_chars(overlap));
  next_char_ = start + static_cast<uint32_t>(utf8::count_chars(text));
  pipeline_.append_added(match.id, text, {start, next_char_}, context_, out);
}

void OffsetWriter::write_exactly(const Pipeline::Piece& piece, Tokens& out) {
  const size_t first = out.offsets.size();
  pipeline_.encode(piece, context_, out);
  for (TokenOffsets& offsets : std::span(out.offsets.data() + first, out.offsets.end())) {
    offsets.span = {offsets.span.start + next_char_, offsets.span.end + next_char_};
  }
  next_char_ += static_cast<uint32_t>(utf8::count_chars(piece.text));
}

}  // namespace tokenmill
