// A hash table that counts byte strings.
#pragma once

#include "base/buffer.h"
#include "base/hash.h"

namespace tokenmill::train {

class Tally {
 public:
  struct Entry {
    uint64_t digest;  // with the size, it tells strings of up to eight bytes apart
    uint64_t count;   // 0 in an empty slot
    uint64_t start;
    uint32_t size, flags;
  };

  static uint64_t digest_of(Bytes text) {
    return text.size() <= 8 ? load_short(text.data(), text.size()) : hash_bytes(text);
  }

  size_t size() const { return size_; }
  size_t text_size() const { return bytes_.size(); }
  Bytes text_of(const Entry& entry) const { return bytes_.view().subspan(entry.start, entry.size); }

  void prefetch(uint64_t digest) const { memory::prefetch(&slots_[home_of(digest)]); }

  // Equal strings with different flags are counted apart.
  void add(Bytes text, uint64_t digest, uint32_t flags, uint64_t count) {
    for (size_t at = home_of(digest);; at = (at + 1) & (slots_.size() - 1)) {
      Entry& entry = slots_[at];
      if (entry.digest == digest && entry.size == text.size() && entry.flags == flags &&
          (text.size() <= 8 || std::ranges::equal(text_of(entry), text))) {
        entry.count += count;
        return;
      }
      if (entry.count != 0) continue;
      entry = {digest, count, bytes_.size(), static_cast<uint32_t>(text.size()), flags};
      bytes_.append(text);
      if (++size_ > slots_.size() / 3 * 2) grow();
      return;
    }
  }

  // In an order that depends on that of the calls to `add`.
  template <class Visit>
  void for_each(Visit visit) const {
    for (const Entry& entry : slots_) {
      if (entry.count != 0) visit(entry);
    }
  }

  void clear() {
    std::ranges::fill(slots_, Entry{});
    bytes_.clear();
    size_ = 0;
  }

 private:
  // Each size of table has its own order, or copying a large table into a growing one would pile entries up.
  size_t home_of(uint64_t digest) const { return mix(digest + slots_.size()) >> 24 & (slots_.size() - 1); }

  void grow() {
    const Buffer<Entry> old = std::exchange(slots_, Buffer<Entry>::zeroed(2 * slots_.size()));
    for (const Entry& entry : old) {
      if (entry.count == 0) continue;
      size_t at = home_of(entry.digest);
      while (slots_[at].count != 0) at = (at + 1) & (slots_.size() - 1);
      slots_[at] = entry;
    }
  }

  Buffer<Entry> slots_ = Buffer<Entry>::zeroed(1024);
  Buffer<uint8_t> bytes_;
  size_t size_ = 0;
};

}  // namespace tokenmill::train
