#include "base/lexicon.h"

namespace tokenmill {

std::vector<Lexicon::Slot> Lexicon::build(const StringList& keys, std::span<const uint32_t> ids) {
  const size_t count = std::min(keys.size(), ids.size());
  std::vector<Slot> slots(2 * count + 1, {kNoId, 0, 0, 0});
  for (size_t i = 0; i < count; ++i) {
    const Bytes key = keys[i];
    if (ids[i] == kNoId) continue;
    if (key.size() > UINT16_MAX) throw std::length_error("a token is longer than 65,535 bytes");
    const uint64_t hash = hash_bytes(key);
    Slot& slot = slots[probe(slots, key.data() - keys.start(i), key, hash)];
    slot = {ids[i], static_cast<uint32_t>(keys.start(i)), static_cast<uint16_t>(key.size()), tag_of(hash)};
  }
  return slots;
}

Lexicon::Lexicon(const Tables& tables) {
  const Bytes bytes = tables.array<uint8_t>("bytes");
  bool has_empty_slot = false;  // a probe for a missing key stops only at an empty slot
  slots_ = tables.array<Slot>("slots", [&](const Slot& slot) {
    has_empty_slot |= slot.id == kNoId;
    return is_id_or_none(slot.id) & (size_t{slot.start} + slot.length <= bytes.size());
  });
  tables.require(has_empty_slot, "slots");
  bytes_ = bytes.data();
}

}  // namespace tokenmill
