#include "run/batch.h"

#include <numeric>

#include "run/collector.h"
#include "run/part_encoder.h"
#include "run/pool.h"

namespace tokenmill {
namespace {

using Keep = BatchRequest::Keep;

class BatchRun {
 public:
  BatchRun(const Encoder& encoder, std::span<const Text> texts, const BatchRequest& request)
      : encoder_(encoder), texts_(texts), request_(request), first_seed_(encoder.take_seeds(texts.size())) {}

  Batch run() {
    std::vector<bool> keep_whole(texts_.size(), !may_divide());
    while (true) {
      divide(keep_whole);
      Batch batch = encode_parts();
      bool is_sound = true;
      for (const Part& part : parts_) {
        if (part.needs_whole_text) keep_whole[part.text] = true, is_sound = false;
      }
      if (is_sound) return batch;
    }
  }

 private:
  size_t thread_count() const { return request_.single_threaded ? 1 : pool::thread_count(); }

  bool may_divide() const {
    // `trim_offsets` treats a text's first token specially, and a later part cannot tell whether it holds that token.
    const bool trims_first = std::ranges::any_of(request_.trims, &Trim::keeps_prefix_space);
    return request_.detail < Detail::kWords && !request_.enough_tokens && !trims_first;
  }

  void divide(const std::vector<bool>& keep_whole) {
    const size_t part_size = encoder_.part_size();
    Buffer<uint8_t> scratch;
    parts_.clear();
    parts_.reserve(texts_.size());
    units_ = 0;
    for (size_t index = 0; index < texts_.size(); ++index) {
      const Text& text = texts_[index];
      if (text.size > UINT32_MAX) throw std::length_error("a single text is longer than 4,294,967,295 characters");
      size_t from = 0, first_char = 0;
      do {
        const bool is_long = !keep_whole[index] && text.size - from > part_size + part_size / 2;
        const size_t to = is_long ? encoder_.find_part_boundary(text, from + part_size, scratch) : text.size;
        parts_.push_back(
            {index, static_cast<uint32_t>(from), static_cast<uint32_t>(to), static_cast<uint32_t>(first_char)});
        if (to < text.size && request_.detail != Detail::kIds) first_char += text.count_chars(from, to);
        from = to;
      } while (from < text.size);
      units_ += request_.enough_tokens ? std::min(text.size, first_guess(*request_.enough_tokens)) : text.size;
    }
  }

  // The index of each task's first part, and then the number of parts.
  std::vector<size_t> group_into_tasks() const {
    // Below this, waking a thread costs more than it saves.
    constexpr size_t kSmallestTask = 16 << 10;
    constexpr size_t kCostOfText = 16;
    const size_t threads = thread_count();
    const size_t even_share = threads == 1 ? units_ : units_ / (8 * threads);
    const size_t task_size = std::min(std::max(even_share, kSmallestTask), encoder_.part_size());
    std::vector<size_t> starts = {0};
    for (size_t i = 0, size = 0; i < parts_.size(); ++i) {
      size += parts_[i].to - parts_[i].from + kCostOfText;
      if (size < task_size && i + 1 < parts_.size()) continue;
      starts.push_back(i + 1);
      size = 0;
    }
    return starts;
  }

  Batch encode_parts() {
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
        // A large single-threaded batch comes from a corpus job, and more will follow. Give the cache its full size
        // now.
        const bool is_corpus = request_.single_threaded && units_ >= (512 << 10);
        const size_t text_to_come = is_corpus ? SIZE_MAX : units_ / std::max<size_t>(threads, 1);
        worker->pieces.prepare(request_.detail, request_.added_token_mode, request_.counts_spaces, text_to_come);
        PartEncoder part_encoder(encoder_, texts_, request_, first_seed_, *worker);
        while ((task = next_task++) < task_count) {
          worker->tokens.clear();
          part_encoder.encode(std::span(parts_).subspan(starts[task], starts[task + 1] - starts[task]));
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
    for (const Part& part : parts_) batch.starts[part.text + 1] += part.tokens;
    std::partial_sum(batch.starts.begin(), batch.starts.end(), batch.starts.begin());
    return batch;
  }

  const Encoder& encoder_;
  std::span<const Text> texts_;
  const BatchRequest& request_;
  uint64_t first_seed_;
  std::vector<Part> parts_;
  size_t units_ = 0;
};

}  // namespace

Batch encode_batch(const Encoder& encoder, std::span<const Text> texts, const BatchRequest& request) {
  return BatchRun(encoder, texts, request).run();
}

}  // namespace tokenmill
