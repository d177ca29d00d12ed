// Learns BPE merges on top of what a model already does with the words. A bare alphabet is such a model.
#pragma once

#include <string>

#include "model/vocabulary.h"
#include "train/words.h"

namespace tokenmill::train {

struct MergeRules {
  size_t wanted;
  uint32_t first_id;             // of the new tokens, and above every id of the model
  std::vector<uint32_t> frozen;  // tokens that never merge
  std::string prefix, suffix;    // the marks of a word's continuation and of its end
  uint64_t min_count;
  size_t max_chars;  // of a new token, without its marks
};

struct Merge {
  uint32_t left, right;
  std::string token;
};

// The most frequent pair merges first and, of equals, the one with the lowest ids. Each merge makes a new token.
std::vector<Merge> learn_merges(const Words& words, const Model& model, const Vocabulary& vocabulary,
                                const MergeRules& rules, const Progress& progress);

}  // namespace tokenmill::train
