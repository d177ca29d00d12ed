// A hash table that counts byte strings.
#pragma once

#include "base/buffer.h"
#include "base/hash.h"

namespace tokenmill::train {

class StringCounts {
 public:
  // Bytes that must be readable from the start of a string on, however short it is.
  static constexpr size_t kPadding = 16;

  // A short string's bytes, or a long one's hash and size. The last byte holds a short one's size, and the flags.
  struct Key {
    uint64_t low, high;

    static Key of(Bytes text) {
      const size_t size = text.size();
      if (size >= kPadding) [[unlikely]]
        return {hash_bytes(text), size | kLong};
      static constexpr uint64_t kOnesThenZeros[] = {~uint64_t{0}, ~uint64_t{0}, 0, 0};
      const uint8_t* const mask = reinterpret_cast<const uint8_t*>(kOnesThenZeros) + kPadding - size;
      return {load<uint64_t>(text.data()) & load<uint64_t>(mask),
              (load<uint64_t>(text.data() + 8) & load<uint64_t>(mask + 8)) | uint64_t{size} << 56};
    }

    // Equal strings with different flags, of which there are three, are counted apart.
    void add_flags(uint32_t flags) { high |= uint64_t{flags} << 60; }
    uint32_t flags() const { return high >> 60 & 7; }
    bool is_long() const { return high & kLong; }
    size_t size() const { return is_long() ? static_cast<uint32_t>(high) : high >> 56 & 15; }
    uint64_t hash(uint64_t seed = 0) const { return mix(low + high * kOddB + seed); }
  };
  struct Entry {
    Key key;
    uint64_t count;  // 0 in an empty slot
    uint64_t start;  // of a long string
  };

  size_t size() const { return size_; }
  size_t text_size() const { return text_size_; }
  Bytes text_of(const Entry& entry) const {
    return {entry.key.is_long() ? &bytes_[entry.start] : reinterpret_cast<const uint8_t*>(&entry.key),
            entry.key.size()};
  }

  void prefetch(Key key) const { memory::prefetch(&slots_[home_of(key)]); }

  void add(Bytes text, Key key, uint64_t count) {
    for (size_t at = home_of(key);; at = (at + 1) & (slots_.size() - 1)) {
      Entry& entry = slots_[at];
      if (((entry.key.low ^ key.low) | (entry.key.high ^ key.high)) == 0 &&
          (!key.is_long() || std::ranges::equal(text_of(entry), text))) {
        entry.count += count;
        return;
      }
      if (entry.count != 0) continue;
      entry = {key, count, bytes_.size()};
      if (key.is_long()) bytes_.append(text);
      text_size_ += text.size();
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
    size_ = text_size_ = 0;
  }

 private:
  static constexpr uint64_t kLong = uint64_t{1} << 63;

  // The table's size seeds the hash. With one hash for all sizes, copying a large table into a small one in slot order
  // would make long probe chains.
  size_t home_of(Key key) const { return key.hash(slots_.size()) >> 24 & (slots_.size() - 1); }

  void grow() {
    const Buffer<Entry> old = std::exchange(slots_, Buffer<Entry>::zeroed(2 * slots_.size()));
    // Frequent strings go first, so that they lie where a search begins.
    for (const bool frequent : {true, false}) {
      for (const Entry& entry : old) {
        if (entry.count == 0 || (entry.count > 4) != frequent) continue;
        size_t at = home_of(entry.key);
        while (slots_[at].count != 0) at = (at + 1) & (slots_.size() - 1);
        slots_[at] = entry;
      }
    }
  }

  Buffer<Entry> slots_ = Buffer<Entry>::zeroed(1024);
  Buffer<uint8_t> bytes_;  // of the long strings
  size_t size_ = 0, text_size_ = 0;
};

}  // namespace tokenmill::train
