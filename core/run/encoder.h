// A compiled tokenizer, with the workers that it lends to threads.
#pragma once

#include <atomic>

#include "fast/piece_encoder.h"
#include "run/text.h"

namespace tokenmill {

// One thread's caches and scratch memory.
struct Worker {
  explicit Worker(const Compiled& compiled) : pieces(compiled) {}

  PieceEncoder pieces;
  Buffer<uint8_t> utf8;
  Tokens tokens;
  Buffer<uint32_t> group_sizes;
};

class Encoder {
 public:
  struct Return {
    const Encoder* owner;
    void operator()(Worker* worker) const { owner->take_back(worker); }
  };
  using Lease = std::unique_ptr<Worker, Return>;

  explicit Encoder(const Tables& tables);
  ~Encoder();

  const Compiled& compiled() const { return compiled_; }
  Lease lease() const;

  // Long texts are encoded in parts of about this many code units, which keeps them in the CPU's cache.
  size_t part_size() const { return part_size_; }
  // Texts of fewer code units than this are encoded in groups.
  size_t group_limit() const { return group_limit_; }
  // The first cut from `near` on at which a new part may start, or the size of the text.
  size_t find_part_boundary(const Text& text, size_t near, Buffer<uint8_t>& scratch) const;

  // The first of `count` fresh seeds, one for each text, so that sampling does not depend on the threads.
  uint64_t take_seeds(size_t count) const { return next_seed_.fetch_add(count, std::memory_order_relaxed); }
  void reseed(uint64_t seed) { next_seed_ = mix(seed); }

 private:
  void take_back(Worker* worker) const;
  bool is_clear_of_added_tokens(Bytes window, size_t cut, bool at_text_start, bool at_text_end) const;

  Compiled compiled_;
  size_t part_size_, group_limit_;
  mutable std::atomic<uint64_t> next_seed_ = 0;
  // No lock, so that a fork in the middle of a call leaves nothing locked.
  mutable std::atomic<Worker*> idle_[256] = {};
};

}  // namespace tokenmill
