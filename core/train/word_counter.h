// Counts the words of a stream of texts.
//
// Threads count raw pieces from the cutter. After each round of text, the exact path turns every distinct piece into
// words. A round is a fixed amount of text, and rare words are dropped only between rounds, so the result does not
// depend on the number of threads.
#pragma once

#include <mutex>

#include "run/encoder.h"
#include "train/string_counts.h"
#include "train/words.h"

namespace tokenmill::train {

class WordCounter {
 public:
  // The encoder's cuts must all lie between words. `budget` is for the words here and later in a trainer, in bytes.
  WordCounter(const Encoder& encoder, size_t budget);
  ~WordCounter();

  void add(std::span<const Text> texts, const Progress& progress);
  // Hands over the words, and forgets them.
  Words finish(const Progress& progress);
  // How many words of the text, repeats included, were given up for the budget.
  uint64_t dropped() const { return dropped_; }

 private:
  class ThreadCounter;
  struct Part {
    const Text* text;
    size_t from, to;
  };

  void count(std::span<const Part> parts, const Progress& progress);
  void end_round(const Progress& progress);
  void drop_rarest();

  const Encoder& encoder_;
  size_t budget_, round_size_, counted_ = 0;
  std::vector<std::unique_ptr<ThreadCounter>> counters_;  // one for each thread
  std::mutex words_mutex_;
  StringCounts words_;
  uint64_t dropped_ = 0;
};

}  // namespace tokenmill::train
