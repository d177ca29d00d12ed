// The compiled form of a tokenizer: named arrays that Python builds and the core only reads.
//
// They may come from a file on disk, so each component checks its own before it trusts an index.
#pragma once

#include <algorithm>
#include <map>
#include <stdexcept>
#include <string>

#include "base/utf8.h"

namespace tokenmill {

constexpr uint32_t kNoId = 0xFFFFFFFF;
constexpr uint32_t kIdLimit = 1 << 24;

using TableMap = std::map<std::string, Bytes>;

// The tables whose names start with one prefix.
class Tables {
 public:
  explicit Tables(const TableMap& map, std::string prefix = "") : map_(map), prefix_(std::move(prefix)) {}

  Tables group(const std::string& name) const { return Tables(map_, prefix_ + name + "."); }
  bool has(const std::string& name) const { return map_.contains(prefix_ + name); }

  template <class T>
  std::span<const T> array(const std::string& name) const {
    require(has(name), name);
    const Bytes bytes = map_.at(prefix_ + name);
    if (bytes.empty()) return {};
    require(bytes.size() % sizeof(T) == 0 && reinterpret_cast<uintptr_t>(bytes.data()) % alignof(T) == 0, name);
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }

  // An array whose every element passes a check.
  template <class T, class Check>
  std::span<const T> array(const std::string& name, Check is_sound) const {
    const std::span<const T> values = array<T>(name);
    bool sound = true;
    for (const T& value : values) sound &= is_sound(value);
    require(sound, name);
    return values;
  }

  template <class T>
  T value(const std::string& name) const {
    const Bytes bytes = array<uint8_t>(name);
    require(bytes.size() == sizeof(T), name);
    return load<T>(bytes.data());
  }

  int64_t number(const std::string& name) const { return value<int64_t>(name); }
  bool flag(const std::string& name) const { return number(name) != 0; }

  // A token id, or kNoId for -1.
  uint32_t id(const std::string& name) const {
    require(number(name) >= -1 && number(name) < kIdLimit, name);
    return static_cast<uint32_t>(number(name));
  }

  Bytes text(const std::string& name) const {
    require(utf8::is_valid(array<uint8_t>(name)), name);
    return array<uint8_t>(name);
  }

  void require(bool condition, const std::string& name) const {
    if (!condition) throw std::invalid_argument("the compiled table " + prefix_ + name + " is missing or damaged");
  }

 private:
  const TableMap& map_;
  std::string prefix_;
};

inline bool is_id_or_none(uint32_t id) { return id < kIdLimit || id == kNoId; }

// A value for every code point, in shared blocks of 128. The first block is ASCII.
template <class T>
class CodeTable {
 public:
  CodeTable() = default;

  template <class Check>
  CodeTable(const Tables& tables, Check is_sound) {
    const auto values = tables.array<T>("values", is_sound);
    const auto blocks = tables.array<uint16_t>("blocks", [&](size_t block) { return block < values.size() / kBlock; });
    tables.require(blocks.size() == utf8::kCodePoints / kBlock && blocks[0] == 0, "blocks");
    values_ = values.data();
    blocks_ = blocks.data();
  }
  explicit CodeTable(const Tables& tables) : CodeTable(tables, [](T) { return true; }) {}

  T operator[](char32_t code) const { return values_[blocks_[code / kBlock] * kBlock + code % kBlock]; }
  T ascii(uint8_t byte) const { return values_[byte]; }

  // Looks up the character at `at`, and moves past it.
  T next(const uint8_t*& at) const {
    if (*at < 0x80) return ascii(*at++);
    const utf8::Char character = utf8::decode(at);
    at += character.length;
    return (*this)[character.code];
  }

  // Whether any character of the text has one of these bits in its value.
  bool any(Bytes text, T bits) const {
    for (const uint8_t *at = text.data(), *end = at + text.size(); at < end;) {
      if (next(at) & bits) return true;
    }
    return false;
  }

 private:
  static constexpr size_t kBlock = 128;
  const uint16_t* blocks_ = nullptr;
  const T* values_ = nullptr;
};

// A numbered list of byte strings.
class StringList {
 public:
  StringList() = default;
  explicit StringList(const Tables& tables)
      : bytes_(tables.array<uint8_t>("bytes")), starts_(tables.array<uint32_t>("starts")) {
    tables.require(!starts_.empty() && std::ranges::is_sorted(starts_) && starts_.back() <= bytes_.size(), "starts");
  }

  // A list whose every string is valid UTF-8.
  static StringList of_text(const Tables& tables) {
    const StringList list(tables);
    const auto splits_char = [&](uint32_t at) {
      return at < list.bytes_.size() && utf8::is_continuation(list.bytes_[at]);
    };
    tables.require(utf8::is_valid(list.bytes_) && std::ranges::none_of(list.starts_, splits_char), "bytes");
    return list;
  }

  size_t size() const { return starts_.size() - 1; }
  size_t start(size_t index) const { return starts_[index]; }
  Bytes operator[](size_t index) const { return bytes_.subspan(starts_[index], starts_[index + 1] - starts_[index]); }

 private:
  Bytes bytes_;
  std::span<const uint32_t> starts_;
};

}  // namespace tokenmill
