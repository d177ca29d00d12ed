#include "train/word_counter.h"

namespace tokenmill::train {
namespace {

static_assert(StringCounts::kPadding <= Kernel::kPadding &&
              (Pieces::kStartsSection | Pieces::kEndsSection | Pieces::kStartsText) < 8);

// What a word takes at the peak of counting or training.
size_t cost_of(size_t words, size_t bytes) { return 96 * words + 56 * bytes; }

}  // namespace

// Counts pieces for one thread. It is a Segmenter so that the pipeline hands it the words that a model would get.
class WordCounter::ThreadCounter : Segmenter {
 public:
  explicit ThreadCounter(WordCounter& owner)
      : owner_(owner), compiled_(owner.encoder_.compiled()), context_(compiled_.pipeline) {}

  void count(const Part& part) {
    const Bytes text = part.text->to_utf8(part.from, part.to, compiled_.kernel, utf8_);
    const uint32_t at_start = part.from == 0 ? Pieces::kStartsSection | Pieces::kStartsText : 0;
    const uint32_t at_end = part.to == part.text->size ? Pieces::kEndsSection : 0;
    compiled_.pipeline.raw_tokens().split(
        text, AddedTokenMode::kAll,
        [&](size_t begin, size_t end) {
          count_section(text.data(), begin, end, begin > 0 ? Pieces::kStartsSection : at_start,
                        end < text.size() ? Pieces::kEndsSection : at_end);
        },
        [](const AddedTokens::Match&) {});
  }

  void hand_over() {
    pieces_.for_each([&](const StringCounts::Entry& piece) {
      context_.queue.clear();
      compiled_.pipeline.enqueue(piece_for_pipeline(pieces_.text_of(piece), piece.key.flags()), context_);
      piece_count_ = piece.count;
      context_.queue.encode(*this);
      if (waiting_.size() >= kBatch) deliver();
    });
    deliver();
    pieces_.clear();
  }

 private:
  static constexpr size_t kBatch = 512, kLookAhead = 8;

  struct Waiting {
    size_t start;
    StringCounts::Key key;
    uint64_t count;
  };

  void count_section(const uint8_t* text, size_t begin, size_t end, uint32_t first_flags, uint32_t last_flags) {
    uint32_t bounds[kBatch + 4 * Cutter::kSlack];
    bounds[0] = static_cast<uint32_t>(begin);
    StringCounts::Key keys[std::size(bounds)];
    const auto piece = [&](size_t i) { return Bytes(text + bounds[i], text + bounds[i + 1]); };
    size_t at = compiled_.cutter ? begin + utf8::length_from(text[begin]) : end;
    for (bool is_last = false; !is_last;) {
      uint32_t* cuts = bounds + 1;
      if (at < end) at = compiled_.cutter->cut(text, begin, end, at, std::min(end, at + kBatch), cuts);
      if ((is_last = at >= end)) *cuts++ = static_cast<uint32_t>(end);
      const size_t count = static_cast<size_t>(cuts - bounds) - 1;
      if (count == 0) continue;
      for (size_t i = 0; i < count; ++i) pieces_.prefetch(keys[i] = StringCounts::Key::of(piece(i)));
      keys[0].add_flags(std::exchange(first_flags, 0) & compiled_.edges_that_matter);
      if (is_last) keys[count - 1].add_flags(last_flags & compiled_.edges_that_matter);
      for (size_t i = 0; i < count; ++i) pieces_.add(piece(i), keys[i], 1);
      bounds[0] = bounds[count];
    }
  }

  void segment(std::span<const Bytes> words) override {
    for (const Bytes word : words) {
      uint8_t* const copy = waiting_text_.room(word.size() + StringCounts::kPadding);
      std::fill_n(std::ranges::copy(word, copy).out, StringCounts::kPadding, 0);
      waiting_.push_back({waiting_text_.size(), StringCounts::Key::of({copy, word.size()}), piece_count_});
      waiting_text_.set_end(copy + word.size());
    }
  }

  void deliver() {
    const std::lock_guard lock(owner_.words_mutex_);
    for (size_t i = 0; i < waiting_.size(); ++i) {
      if (i + kLookAhead < waiting_.size()) owner_.words_.prefetch(waiting_[i + kLookAhead].key);
      const Waiting& word = waiting_[i];
      owner_.words_.add(waiting_text_.view().subspan(word.start, word.key.size()), word.key, word.count);
    }
    waiting_.clear();
    waiting_text_.clear();
  }

  WordCounter& owner_;
  const Compiled& compiled_;
  Pipeline::Context context_;
  Buffer<uint8_t> utf8_;
  StringCounts pieces_;
  uint64_t piece_count_ = 0;
  Buffer<Waiting> waiting_;
  Buffer<uint8_t> waiting_text_;
};

WordCounter::WordCounter(const Encoder& encoder, size_t budget)
    : encoder_(encoder), budget_(budget), round_size_(std::min(budget / 32, size_t{64} << 20)) {}

WordCounter::~WordCounter() = default;

void WordCounter::add(std::span<const Text> texts, const Progress& progress) {
  const size_t part_size = encoder_.part_size();
  Buffer<uint8_t> scratch;
  std::vector<Part> parts;
  for (const Text& text : texts) {
    for (size_t from = 0, to; from < text.size; from = to) {
      to = text.size - from > 2 * part_size ? encoder_.find_part_boundary(text, from + part_size, scratch) : text.size;
      parts.push_back({&text, from, to});
      if ((counted_ += to - from) < round_size_) continue;
      count(parts, progress);
      parts.clear();
      end_round(progress);
    }
  }
  count(parts, progress);
}

void WordCounter::count(std::span<const Part> parts, const Progress& progress) {
  std::vector<size_t> starts = {0};
  for (size_t i = 0, size = 0; i < parts.size(); ++i) {
    size += parts[i].to - parts[i].from;
    if (size < encoder_.part_size() && i + 1 < parts.size()) continue;
    starts.push_back(i + 1);
    size = 0;
  }
  const size_t tasks = starts.size() - 1, threads = std::min(pool::thread_count(), tasks);
  while (counters_.size() < threads) counters_.push_back(std::make_unique<ThreadCounter>(*this));
  const auto count_task = [&](size_t task, size_t thread) {
    for (size_t i = starts[task]; i < starts[task + 1]; ++i) counters_[thread]->count(parts[i]);
  };
  run_tasks(tasks, threads, count_task, [&] { progress(0); });
}

void WordCounter::end_round(const Progress& progress) {
  run_tasks(
      counters_.size(), counters_.size(), [&](size_t thread, size_t) { counters_[thread]->hand_over(); },
      [&] { progress(0); });
  counted_ = 0;
  if (cost_of(words_.size(), words_.text_size()) > budget_) drop_rarest();
}

void WordCounter::drop_rarest() {
  std::vector<const StringCounts::Entry*> order;
  order.reserve(words_.size());
  words_.for_each([&](const StringCounts::Entry& word) { order.push_back(&word); });
  // Among equals the hash decides, which favours no part of the alphabet.
  std::ranges::sort(order, [this](const StringCounts::Entry* a, const StringCounts::Entry* b) {
    if (a->count != b->count) return a->count > b->count;
    if (a->key.hash() != b->key.hash()) return a->key.hash() < b->key.hash();
    return view_of(words_.text_of(*a)) < view_of(words_.text_of(*b));
  });
  StringCounts kept;
  for (const StringCounts::Entry* word : order) {
    if (cost_of(kept.size() + 1, kept.text_size() + word->key.size()) <= budget_ / 4 * 3) {
      kept.add(words_.text_of(*word), word->key, word->count);
    } else {
      dropped_ += word->count;
    }
  }
  words_ = std::move(kept);
}

Words WordCounter::finish(const Progress& progress) {
  end_round(progress);
  counters_.clear();
  Words words;
  words_.for_each([&](const StringCounts::Entry& word) { words.add(words_.text_of(word), word.count); });
  words_ = StringCounts();
  return words;
}

}  // namespace tokenmill::train
