// Learns the tokens of a Unigram model, and their scores.
#pragma once

#include <optional>
#include <string>

#include "train/words.h"

namespace tokenmill::train {

// A token that is in the vocabulary whatever is learned. Those of one character are the alphabet.
struct GivenToken {
  std::string text;
  std::optional<double> score;  // learned where there is none
};

struct UnigramRules {
  size_t wanted;  // besides the given ones
  std::vector<GivenToken> given;
  std::vector<std::string> forbidden;
  uint32_t max_chars;
};

// The given tokens that had no score and the new ones, in no particular order, each with its log probability.
std::vector<std::pair<std::string, double>> learn_unigram(const Words& words, const UnigramRules& rules,
                                                          const Progress& progress);

}  // namespace tokenmill::train
