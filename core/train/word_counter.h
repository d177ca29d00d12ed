// Counts the words of a stream of texts.
//
// Threads count raw pieces from the cutter. After each round of text, the exact pipeline turns every distinct piece
// into words. Rounds end where the text says, and words are dropped only between them, so threads change nothing.
#pragma once

#include <mutex>

#include "run/encoder.h"
#include "train/tally.h"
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
  class Lane;
  struct Stretch {
    const Text* text;
    size_t from, to;
  };

  void count(std::span<const Stretch> stretches, const Progress& progress);
  void end_round(const Progress& progress);
  void drop_rarest();

  const Encoder& encoder_;
  size_t budget_, round_size_, counted_ = 0;
  std::vector<std::unique_ptr<Lane>> lanes_;  // one for each thread
  std::mutex words_mutex_;
  Tally words_;
  uint64_t dropped_ = 0;
};

}  // namespace tokenmill::train
