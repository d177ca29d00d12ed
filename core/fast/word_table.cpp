#include "fast/word_table.h"

#include "base/hot_loop.h"

namespace tokenmill {

TOKENMILL_HOT_LOOP size_t WordTable::look_up_one_by_one(const Pieces& pieces, uint32_t* ids, uint16_t* missing) const {
  const WordTable table = *this;  // copies that no store below can alias
  const uint8_t* const text = pieces.text;
  const size_t count = pieces.count;
  Slot keys[Pieces::kCapacity];
  const Slot* homes[Pieces::kCapacity];
  for (size_t i = 0, end = pieces.bounds[0]; i < count; ++i) {
    const size_t begin = std::exchange(end, pieces.bounds[i + 1]);
    keys[i] = key_of(text + begin, end - begin, pieces.flags[i]);
    memory::prefetch(homes[i] = &table.slots_[table.home_of(keys[i])]);
  }
  size_t missing_count = 0;
  for (size_t i = 0; i < count; ++i) {
    const Slot key = keys[i], slot = *homes[i];
    ids[i] = static_cast<uint32_t>(slot.high >> kIdShift);
    missing[missing_count] = static_cast<uint16_t>(i);
    missing_count += ((slot.low ^ key.low) | (slot.high ^ key.high) << (64 - kIdShift)) != 0;
  }
  return missing_count;
}

}  // namespace tokenmill
