#include "run/batch.h"

#include <numeric>

#include "run/collector.h"
#include "run/pool.h"

namespace tokenmill {
namespace {

using Keep = BatchRequest::Keep;

// A text or a part of one, in code units.
struct Stretch {
  size_t text;
  uint32_t from, to, first_char;
  uint32_t tokens = 0;
  bool needs_whole_text = false;
};

class BatchRun {
 public:
  BatchRun(const Encoder& encoder, std::span<const Text> texts, const BatchRequest& request)
      : encoder_(encoder), texts_(texts), request_(request), first_seed_(encoder.take_seeds(texts.size())) {}

  Batch run() {
    std::vector<bool> keep_whole(texts_.size(), !may_divide());
    while (true) {
      divide(keep_whole);
      Batch batch = encode_stretches();
      bool is_sound = true;
      for (const Stretch& stretch : stretches_) {
        if (stretch.needs_whole_text) keep_whole[stretch.text] = true, is_sound = false;
      }
      if (is_sound) return batch;
    }
  }

 private:
  size_t thread_count() const { return request_.is_alone ? 1 : pool::thread_count(); }

  bool may_divide() const {
    // Trimming asks which token is a text's first, which a later part cannot tell.
    const bool trims_first = std::ranges::any_of(request_.trims, &Trim::keeps_prefix_space);
    return request_.detail != Detail::kWords && !request_.enough && !trims_first;
  }

  void divide(const std::vector<bool>& keep_whole) {
    const size_t part_size = encoder_.part_size();
    Buffer<uint8_t> scratch;
    stretches_.clear();
    stretches_.reserve(texts_.size());
    units_ = 0;
    for (size_t index = 0; index < texts_.size(); ++index) {
      const Text& text = texts_[index];
      if (text.size > UINT32_MAX) throw std::length_error("a single text is longer than 4,294,967,295 characters");
      size_t from = 0, first_char = 0;
      do {
        const bool is_long = !keep_whole[index] && text.size - from > part_size + part_size / 2;
        const size_t to = is_long ? encoder_.find_division(text, from + part_size, scratch) : text.size;
        stretches_.push_back(
            {index, static_cast<uint32_t>(from), static_cast<uint32_t>(to), static_cast<uint32_t>(first_char)});
        if (to < text.size && request_.detail != Detail::kIds) first_char += text.count_chars(from, to);
        from = to;
      } while (from < text.size);
      units_ += request_.enough ? std::min(text.size, first_guess()) : text.size;
    }
  }

  // The index of each task's first stretch, and their end.
  std::vector<size_t> group_into_tasks() const {
    // Below this, waking a thread costs more than it saves.
    constexpr size_t kSmallestTask = 16 << 10;
    constexpr size_t kCostOfText = 16;
    const size_t threads = thread_count();
    const size_t even_share = threads == 1 ? units_ : units_ / (8 * threads);
    const size_t task_size = std::min(std::max(even_share, kSmallestTask), encoder_.part_size());
    std::vector<size_t> starts = {0};
    for (size_t i = 0, size = 0; i < stretches_.size(); ++i) {
      size += stretches_[i].to - stretches_[i].from + kCostOfText;
      if (size < task_size && i + 1 < stretches_.size()) continue;
      starts.push_back(i + 1);
      size = 0;
    }
    return starts;
  }

  Batch encode_stretches() {
    const std::vector<size_t> starts = group_into_tasks();
    const size_t task_count = starts.size() - 1, threads = std::min(thread_count(), task_count);
    Batch batch;
    Collector collector(batch, request_, task_count);
    std::atomic<size_t> next_task = 0;
    std::mutex failure_mutex;
    std::exception_ptr failure;
    size_t failed_task = SIZE_MAX;

    pool::run(threads, [&](bool is_caller) {
      size_t task = 0;
      try {
        const Encoder::Lease worker = encoder_.lease();
        // A caller with threads of its own is going through a corpus, so the cache takes its full size at once.
        const bool is_corpus = request_.is_alone && units_ >= (512 << 10);
        const size_t text_to_come = is_corpus ? SIZE_MAX : units_ / std::max<size_t>(threads, 1);
        worker->pieces.prepare(request_.detail, request_.recognize, text_to_come);
        while ((task = next_task++) < task_count) {
          worker->tokens.clear();
          encode_task({&stretches_[starts[task]], starts[task + 1] - starts[task]}, *worker);
          if (request_.keep != Keep::kCounts) collector.deliver(task, worker->tokens);
          if (is_caller && request_.poll) request_.poll();
        }
      } catch (...) {
        next_task = task_count;
        // The earliest text's error wins, as it would on one thread.
        const std::lock_guard lock(failure_mutex);
        if (task < failed_task) failed_task = task, failure = std::current_exception();
      }
    });
    if (failure) std::rethrow_exception(failure);

    batch.starts = Buffer<int64_t>::zeroed(texts_.size() + 1);
    for (const Stretch& stretch : stretches_) batch.starts[stretch.text + 1] += stretch.tokens;
    std::partial_sum(batch.starts.begin(), batch.starts.end(), batch.starts.begin());
    return batch;
  }

  void encode_task(std::span<Stretch> stretches, Worker& worker) const {
    const auto is_short = [&](const Stretch& stretch) {
      const size_t size = texts_[stretch.text].size;
      return size < encoder_.group_limit() && stretch.to - stretch.from == size && !may_stop_early(size);
    };
    while (!stretches.empty()) {
      const auto short_end =
          worker.pieces.writes_ids_only() ? std::ranges::find_if_not(stretches, is_short) : stretches.begin();
      const std::span<Stretch> next(stretches.begin(), std::max(short_end, stretches.begin() + 1));
      if (next.size() == 1 || !encode_group(next, worker)) {
        for (Stretch& stretch : next) encode(stretch, worker);
      }
      stretches = stretches.subspan(next.size());
    }
  }

  bool encode_group(std::span<Stretch> group, Worker& worker) const {
    constexpr size_t kLookAhead = 4;
    worker.utf8.resize(Kernel::kPadding);
    worker.group_sizes.clear();
    for (const Stretch& stretch : group) {
      memory::prefetch(texts_[std::min(stretch.text + kLookAhead, texts_.size() - 1)].data);
      const Bytes bytes = texts_[stretch.text].append_utf8(0, stretch.to, encoder_.compiled().kernel, worker.utf8);
      worker.group_sizes.push_back(static_cast<uint32_t>(bytes.size()));
    }
    worker.group_tokens.clear();
    if (!worker.pieces.encode_group(&worker.utf8[Kernel::kPadding], worker.group_sizes.view(), worker.group_tokens))
      return false;

    for (size_t i = 0, end = 0; i < group.size(); ++i) {
      const size_t begin = std::exchange(end, worker.pieces.text_ends()[i]);
      append_special(request_.before, worker.tokens);
      worker.tokens.ids.append(worker.group_tokens.ids.view().subspan(begin, end - begin));
      append_special(request_.after, worker.tokens);
      group[i].tokens = static_cast<uint32_t>(request_.before.size() + end - begin + request_.after.size());
    }
    return true;
  }

  void encode(Stretch& stretch, Worker& worker) const {
    const Text& text = texts_[stretch.text];
    Tokens& out = worker.tokens;
    const size_t size_before = out.ids.size();
    if (stretch.from == 0) append_special(request_.before, out);
    const size_t first_place = out.places.size();
    worker.pieces.seed(first_seed_ + stretch.text);
    if (!encode_enough(text, worker)) {
      stretch.needs_whole_text = !encode_range(text, stretch.from, stretch.to, stretch.first_char, worker);
    }
    for (size_t i = first_place; !request_.trims.empty() && i < out.places.size(); ++i) {
      out.places[i].span = trimmed(out.places[i], i == first_place, request_.trims);
    }
    if (stretch.to == text.size) append_special(request_.after, out);
    stretch.tokens = static_cast<uint32_t>(out.ids.size() - size_before);
  }

  void append_special(std::span<const uint32_t> ids, Tokens& out) const {
    out.ids.append(ids);
    if (request_.detail != Detail::kIds) out.places.append(ids.size(), {});
  }

  bool encode_range(const Text& text, size_t from, size_t to, size_t first_char, Worker& worker) const {
    const Bytes bytes = text.to_utf8(from, to, encoder_.compiled().kernel, worker.utf8);
    return worker.pieces.encode({bytes, from == 0, to == text.size, static_cast<uint32_t>(first_char)}, worker.tokens);
  }

  size_t first_guess() const { return 6 * std::min<size_t>(*request_.enough, UINT32_MAX) + 32; }
  bool may_stop_early(size_t text_size) const { return request_.enough && first_guess() < text_size / 2; }

  // Tries ever longer stretches at one end of the text, as long as that is much cheaper than the whole.
  bool encode_enough(const Text& text, Worker& worker) const {
    if (!may_stop_early(text.size) || request_.detail == Detail::kWords) return false;
    // The origins at a text's end depend on whether they slipped at its start.
    if (request_.from_end && request_.detail != Detail::kIds && encoder_.compiled().origins_may_slip) return false;
    Tokens& out = worker.tokens;
    const size_t ids_before = out.ids.size(), places_before = out.places.size();
    for (size_t guess = first_guess(); guess < text.size / 2; guess *= 4) {
      const size_t cut = encoder_.find_division(text, request_.from_end ? text.size - guess : guess, worker.utf8);
      if (cut == text.size && !request_.from_end) return false;
      const size_t from = request_.from_end ? cut : 0, to = request_.from_end ? text.size : cut;
      if (!encode_range(text, from, to, request_.detail == Detail::kIds ? 0 : text.count_chars(0, from), worker)) break;
      if (out.ids.size() - ids_before > *request_.enough) return true;
      out.ids.resize(ids_before);
      out.places.resize(places_before);
    }
    return false;
  }

  const Encoder& encoder_;
  std::span<const Text> texts_;
  const BatchRequest& request_;
  uint64_t first_seed_;
  std::vector<Stretch> stretches_;
  size_t units_ = 0;
};

}  // namespace

Batch encode_batch(const Encoder& encoder, std::span<const Text> texts, const BatchRequest& request) {
  return BatchRun(encoder, texts, request).run();
}

}  // namespace tokenmill
