// Finds out which merges of a byte-level vocabulary can ever apply.
//
// "abc" may be listed both as "ab" + "c" and as "a" + "bc". Wherever BPE makes a token, the merges inside it go as they
// do on the token's text alone, so only one of the two ever applies. Vocabularies that come from tiktoken list all such
// merges, which is more than twice as many as needed.
#pragma once

#include "model/merge_table.h"

namespace tokenmill {

struct LiveMerges {
  std::vector<Merge> merges;
  std::vector<uint8_t> is_made;  // by id: whether the token's own text merges to it
};

// `byte_ids` has the token of each byte, and `token_texts` the bytes of each token, by id.
LiveMerges find_live_merges(const MergeTable& table, std::span<const Merge> merges,
                            std::span<const uint32_t, 256> byte_ids, const StringList& token_texts);

}  // namespace tokenmill
