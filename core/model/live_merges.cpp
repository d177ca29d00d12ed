#include "model/live_merges.h"

#include "model/batch_merger.h"

namespace tokenmill {

LiveMerges find_live_merges(const MergeTable& table, std::span<const Merge> merges,
                            std::span<const uint32_t, 256> byte_ids, const StringList& token_texts) {
  constexpr uint32_t kAny = kNoId - 1;
  std::vector<uint32_t> right_parts(token_texts.size(), kNoId);
  LiveMerges live = {{}, std::vector<uint8_t>(token_texts.size())};
  const auto batch = std::make_unique<BatchMerger>(table);
  std::vector<size_t> waiting;
  const auto merge_waiting = [&] {
    batch->merge();
    for (size_t word = 0; word < waiting.size(); ++word) {
      right_parts[waiting[word]] = batch->last_right_part(word).value_or(kNoId);
      live.is_made[waiting[word]] = right_parts[waiting[word]] != kNoId;
    }
    batch->clear();
    waiting.clear();
  };

  for (size_t id = 0; id < token_texts.size(); ++id) {
    const Bytes token = token_texts[id];
    if (token.size() == 1) live.is_made[id] = true;
    if (token.size() > BatchMerger::kMostSymbols) right_parts[id] = kAny;
    if (token.size() <= 1 || token.size() > BatchMerger::kMostSymbols) continue;
    if (!batch->has_room_for(token.size())) merge_waiting();
    std::ranges::transform(token, batch->next_symbols().ids, [&](uint8_t byte) { return byte_ids[byte]; });
    batch->add_word(token.size(), token.size());
    waiting.push_back(id);
  }
  merge_waiting();

  live.merges.reserve(token_texts.size());
  for (const Merge& merge : merges) {
    if (right_parts[merge.merged] == merge.right || right_parts[merge.merged] == kAny) live.merges.push_back(merge);
  }
  return live;
}

}  // namespace tokenmill
