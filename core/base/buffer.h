// A growable array of plain values that, unlike std::vector, lets hot loops write past its size.
#pragma once

#include <algorithm>
#include <cstring>
#include <span>
#include <type_traits>
#include <utility>

#include "base/memory.h"

namespace tokenmill {

template <class T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Buffer() = default;
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer other) noexcept {
    swap(other);
    return *this;
  }
  ~Buffer() { memory::release(data_, capacity_ * sizeof(T)); }

  static Buffer zeroed(size_t size) {
    Buffer buffer;
    buffer.data_ = static_cast<T*>(memory::allocate_zeroed(size * sizeof(T)));
    buffer.size_ = buffer.capacity_ = size;
    return buffer;
  }

  T* data() const { return data_; }
  T* begin() const { return data_; }
  T* end() const { return data_ + size_; }
  T& operator[](size_t index) const { return data_[index]; }
  T& back() const { return data_[size_ - 1]; }
  size_t size() const { return size_; }
  size_t capacity() const { return capacity_; }
  bool empty() const { return size_ == 0; }
  std::span<const T> view() const { return {data_, size_}; }

  // Returns end(), with space behind it for `count` values. `set_end` takes in what was written there.
  T* room(size_t count) {
    if (count > capacity_ - size_) [[unlikely]]
      grow(size_ + count);
    return end();
  }
  void set_end(const T* new_end) { size_ = static_cast<size_t>(new_end - data_); }

  // New values are unspecified.
  void resize(size_t size) {
    if (size > capacity_) [[unlikely]]
      grow(size);
    size_ = size;
  }
  // Call this before writing the values [begin, end) for the first time, where that is a large share of the work.
  void prefault(size_t begin, size_t end) const {
    memory::prefault(data_, capacity_ * sizeof(T), begin * sizeof(T), end * sizeof(T));
  }
  void clear() { size_ = 0; }

  void push_back(T value) {
    *room(1) = value;
    ++size_;
  }
  void append(std::span<const T> values) {
    std::copy(values.begin(), values.end(), room(values.size()));
    size_ += values.size();
  }
  void append(size_t count, T value) {
    std::fill_n(room(count), count, value);
    size_ += count;
  }

 private:
  void swap(Buffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  void grow(size_t needed) {
    const size_t capacity = std::max({needed, 2 * capacity_, size_t{16}});
    data_ = static_cast<T*>(memory::grow(data_, capacity_ * sizeof(T), size_ * sizeof(T), capacity * sizeof(T)));
    capacity_ = capacity;
  }

  T* data_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace tokenmill
