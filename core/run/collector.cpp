#include "run/collector.h"

namespace tokenmill {

void Collector::deliver(size_t task, Tokens& tokens) {
  std::vector<Placed> ready;
  {
    const std::lock_guard lock(order_);
    early_.emplace(task, std::move(tokens));
    while (auto node = early_.extract(next_task_)) {
      ++next_task_;
      const size_t at = extend(node.mapped().ids.size());
      std::ranges::move(node.mapped().texts, std::back_inserter(batch_.tokens.texts));
      ready.push_back({std::move(node.mapped()), at});
    }
  }
  for (Placed& placed : ready) copy(placed);
  if (!ready.empty()) tokens = std::move(ready.back().tokens);
  tokens.clear();
}

size_t Collector::extend(size_t count) {
  const size_t at = batch_.tokens.ids.size(), size = at + count;
  const auto resize = [&](auto& column) {
    if (size > column.capacity()) {
      // Estimate the final size from the tasks so far. Guess high: growing again copies, and untouched pages are free.
      const size_t guess = size / next_task_ * (task_count_ - next_task_);
      const std::unique_lock lock(storage_);
      column.room(count + guess + (guess > (1 << 20) ? guess : guess / 8));
    }
    column.resize(size);
  };
  resize(batch_.tokens.ids);
  if (request_.detail == Detail::kIds) return at;
  request_.keep == BatchRequest::Keep::kTokens ? resize(batch_.tokens.offsets) : resize(batch_.spans);
  if (request_.detail >= Detail::kWords) resize(batch_.tokens.words);
  return at;
}

void Collector::copy(Placed& placed) {
  const Tokens& from = placed.tokens;
  const std::shared_lock lock(storage_);
  const size_t end = placed.at + from.ids.size();
  batch_.tokens.ids.prefault(placed.at, end);
  std::ranges::copy(from.ids, batch_.tokens.ids.data() + placed.at);
  if (request_.detail == Detail::kIds) return;
  if (request_.keep == BatchRequest::Keep::kTokens) {
    batch_.tokens.offsets.prefault(placed.at, end);
    std::ranges::copy(from.offsets, batch_.tokens.offsets.data() + placed.at);
  } else {
    batch_.spans.prefault(placed.at, end);
    std::ranges::transform(from.offsets, batch_.spans.data() + placed.at, &TokenOffsets::span);
  }
  if (request_.detail >= Detail::kWords) std::ranges::copy(from.words, batch_.tokens.words.data() + placed.at);
}

}  // namespace tokenmill
