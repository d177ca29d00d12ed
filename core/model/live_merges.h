// Finds out which merges of a byte-level vocabulary can ever apply.
//
// Wherever a token is made, the merges inside it go as they do in its own text alone. So only one of the merges that
// spell a token makes it. Vocabularies that come from tiktoken list them all, which is more than twice as many.
#pragma once

#include "model/merge_table.h"

namespace tokenmill {

struct LiveMerges {
  std::vector<Merge> merges;
  std::vector<uint8_t> is_made;  // by id: whether the token's own text merges to it
};

// `byte_ids` has the token of each byte, and `spellings` the bytes of each token, by id.
LiveMerges find_live_merges(const MergeTable& table, std::span<const Merge> merges,
                            std::span<const uint32_t, 256> byte_ids, const StringList& spellings);

}  // namespace tokenmill
