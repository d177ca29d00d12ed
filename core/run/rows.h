// Truncation, overflow windows, templates and padding. A row only points into the batch until a column is written.
#pragma once

#include <array>

#include "run/batch.h"
#include "run/row_options.h"

namespace tokenmill {

// The texts of one input: [first, second) for its first sequence, and [second, end) for the other.
struct Sample {
  size_t first, second, end;
  bool is_pair;
};

enum class Column : uint8_t { kIds, kTypeIds, kAttentionMask, kSpecialTokensMask, kOffsets, kWordIds, kSequenceIds };

class Rows {
 public:
  static constexpr int64_t kNone = -1;  // the word and the sequence of a special token

  Rows(const Encoder& encoder, const RowOptions& options, std::span<const Text> texts, std::span<const Sample> samples,
       Detail detail, std::function<void()> poll);

  size_t size() const { return rows_.size(); }
  size_t length(size_t row) const { return std::max(rows_[row].length, padded_length_); }
  size_t sample(size_t row) const { return rows_[row].sample; }
  bool is_pair(size_t row) const { return rows_[row].is_pair; }
  bool has(Column column) const;
  bool has_tokens() const { return detail_ == Detail::kTokens; }

  // Writes `length(row)` values, or as many pairs for offsets, and returns their end.
  template <class Value>
  Value* write(Column column, size_t row, Value* out) const;
  std::vector<std::string_view> tokens(size_t row) const;

 private:
  struct Window {
    size_t begin = 0, end = 0;
    size_t first_text = 0;  // of its sequence
    bool is_overflow = false;

    size_t size() const { return end - begin; }
  };
  struct Row {
    size_t sample;
    bool is_pair;
    std::array<Window, 2> windows;
    size_t length;
  };

  bool needs_full_lengths(const Sample& sample) const;
  void add_sample(size_t index, const Sample& sample);
  bool is_omitted(const Row& row, const TemplateSlot& special) const;
  std::array<size_t, 2> kept_lengths(std::array<size_t, 2> lengths, bool is_pair) const;
  void split_into_windows(Window whole, size_t kept, std::vector<Window>& windows) const;
  template <class Value>
  Value* write_given_words(Window window, Value* out) const;

  // Calls `special(slot, count, is_padding)` and `sequence(slot, window)` in the row's order.
  template <class Special, class Sequence>
  void walk(size_t row, Special special, Sequence sequence) const;

  const RowOptions& options_;
  Detail detail_;
  Batch batch_;
  std::vector<Row> rows_;
  std::array<std::vector<Window>, 2> windows_;
  size_t padded_length_ = 0;
};

}  // namespace tokenmill
