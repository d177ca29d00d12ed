#include "run/rows.h"

#include <numeric>

namespace tokenmill {

Rows::Rows(const Encoder& encoder, const RowOptions& options, std::span<const Text> texts,
           std::span<const Sample> samples, Detail detail, std::function<void()> poll)
    : options_(options), detail_(detail) {
  BatchRequest request = {.detail = detail,
                          .added_token_mode = options.added_token_mode,
                          .counts_spaces = !options.trims.empty(),
                          .single_threaded = options.single_threaded,
                          .poll = std::move(poll)};
  const bool has_pairs = std::ranges::any_of(samples, &Sample::is_pair);
  if (!options.keeps_overflow && options.budget(false) && options.budget(has_pairs)) {
    request.enough_tokens = std::max(options.budget(false), options.budget(has_pairs));
    request.from_end = options.truncates_left;
  }
  batch_ = encode_batch(encoder, texts, request);
  if (request.enough_tokens &&
      std::ranges::any_of(samples, [&](const Sample& sample) { return needs_full_lengths(sample); })) {
    request.enough_tokens.reset();
    batch_ = encode_batch(encoder, texts, request);
  }

  rows_.reserve(samples.size());
  size_t longest = 0;
  for (size_t i = 0; i < samples.size(); ++i) {
    const size_t first_row = rows_.size();
    add_sample(i, samples[i]);
    longest = std::max(longest, rows_[first_row].length);
  }
  if (options.padding == Padding::kNone) return;
  padded_length_ = options.padding == Padding::kLongest ? longest : options.max_length;
  if (const size_t multiple = options.pad_multiple)
    padded_length_ = (padded_length_ + multiple - 1) / multiple * multiple;
}

// `longest_first` splits an odd budget in favour of the longer sequence. If both stopped early, which one is longer is
// not known.
bool Rows::needs_full_lengths(const Sample& sample) const {
  if (!sample.is_pair || options_.truncation != Truncation::kLongestFirst) return false;
  const int64_t budget = static_cast<int64_t>(*options_.budget(true));
  const Buffer<int64_t>& starts = batch_.starts;
  return budget % 2 == 1 && starts[sample.second] - starts[sample.first] > budget &&
         starts[sample.end] - starts[sample.second] > budget;
}

void Rows::add_sample(size_t index, const Sample& sample) {
  const auto start = [this](size_t text) { return static_cast<size_t>(batch_.starts[text]); };
  const Window first = {start(sample.first), start(sample.second), sample.first};
  const Window second = {first.end, start(sample.end), sample.second};
  const std::array<size_t, 2> kept = kept_lengths({first.size(), second.size()}, sample.is_pair);
  split_into_windows(first, kept[0], windows_[0]);
  split_into_windows(second, kept[1], windows_[1]);

  const auto add_row = [&](size_t i, size_t j) {
    Row row = {index, sample.is_pair, {windows_[0][i], windows_[1][j]}, 0};
    for (const TemplateSlot& slot : options_.slots(sample.is_pair)) {
      row.length +=
          slot.sequence == TemplateSlot::kSpecial ? !is_omitted(row, slot) : row.windows[slot.sequence].size();
    }
    rows_.push_back(row);
  };
  // The reference's order: the overflow of the sequence that the template has first, then that of the other alone.
  const auto& slots = options_.slots(sample.is_pair);
  const auto leading =
      std::ranges::find_if(slots, [](const TemplateSlot& slot) { return slot.sequence != TemplateSlot::kSpecial; });
  const int outer = leading == slots.end() ? 0 : leading->sequence;
  const auto add_ordered = [&](size_t i, size_t j) { outer == 0 ? add_row(i, j) : add_row(j, i); };
  add_row(0, 0);
  for (size_t i = 1; i < windows_[outer].size(); ++i) {
    for (size_t j = 0; j < windows_[1 - outer].size(); ++j) add_ordered(i, j);
  }
  for (size_t j = 1; j < windows_[1 - outer].size(); ++j) add_ordered(0, j);
}

bool Rows::is_omitted(const Row& row, const TemplateSlot& special) const {
  if (!options_.omits_repeats || &special == options_.slots(row.is_pair).data()) return false;
  const int before = (&special - 1)->sequence;
  return before != TemplateSlot::kSpecial && row.windows[before].size() != 0 &&
         batch_.tokens.ids[row.windows[before].end - 1] == special.id;
}

// Word ids under `is_split_into_words`. Each word is a text of the batch, so `batch_.starts` says which tokens it has.
template <class Value>
Value* Rows::write_given_words(Window window, Value* out) const {
  const int64_t* const first = batch_.starts.data() + window.first_text;
  const int64_t begin = static_cast<int64_t>(window.begin), end = static_cast<int64_t>(window.end);
  if (begin == end) return out;
  // Each word's number goes to its first token, and a running maximum carries it on to the others.
  std::fill_n(out, window.size(), 0);
  const int64_t* word =
      *first == begin ? first : std::upper_bound<const int64_t*>(first, batch_.starts.end(), begin) - 1;
  for (; *word < end; ++word) out[std::max(*word, begin) - begin] = static_cast<Value>(word - first);
  return std::partial_sum(out, out + window.size(), out, [](Value a, Value b) { return std::max(a, b); });
}

std::array<size_t, 2> Rows::kept_lengths(std::array<size_t, 2> lengths, bool is_pair) const {
  const std::optional<size_t> budget = options_.budget(is_pair);
  if (!budget || lengths[0] + lengths[1] <= *budget) return lengths;
  if (*budget == 0) return {0, 0};
  if (options_.truncation == Truncation::kLongestFirst) {
    const int shorter = lengths[0] > lengths[1];
    lengths[shorter] = std::min(lengths[shorter], *budget / 2);
    lengths[1 - shorter] = *budget - lengths[shorter];
    return lengths;
  }
  const int chosen = options_.truncation == Truncation::kOnlySecond;
  if (chosen == 1 && !is_pair) throw std::invalid_argument("truncation='only_second' needs a second sequence");
  if (lengths[1 - chosen] >= *budget) {
    throw std::invalid_argument("the sequence that may be truncated is too short to bring the pair within max_length");
  }
  lengths[chosen] = *budget - lengths[1 - chosen];
  return lengths;
}

void Rows::split_into_windows(Window whole, size_t kept, std::vector<Window>& windows) const {
  windows.clear();
  if (kept >= whole.size()) return windows.push_back(whole);
  if (kept == 0) {
    windows.push_back({});
    if (options_.keeps_overflow) windows.push_back({whole.begin, whole.end, whole.first_text, true});
    return;
  }
  if (options_.stride >= kept) {
    throw std::invalid_argument("stride " + std::to_string(options_.stride) + " must be less than the " +
                                std::to_string(kept) + " tokens that max_length leaves to the sequence");
  }
  for (size_t skipped = 0;; skipped += kept - options_.stride) {
    const size_t size = std::min(kept, whole.size() - skipped);
    const size_t begin = options_.truncates_left ? whole.end - skipped - size : whole.begin + skipped;
    windows.push_back({begin, begin + size, whole.first_text, skipped != 0});
    if (!options_.keeps_overflow || skipped + size == whole.size()) return;
  }
}

bool Rows::has(Column column) const {
  return (column != Column::kOffsets || detail_ != Detail::kIds) &&
         (column != Column::kWordIds || detail_ >= Detail::kWords || options_.is_split_into_words);
}

template <class Special, class Sequence>
void Rows::walk(size_t row, Special special, Sequence sequence) const {
  const size_t padding = length(row) - rows_[row].length;
  if (options_.pads_left) special(options_.pad, padding, true);
  for (const TemplateSlot& slot : options_.slots(rows_[row].is_pair)) {
    slot.sequence == TemplateSlot::kSpecial ? special(slot, !is_omitted(rows_[row], slot), false)
                                            : sequence(slot, rows_[row].windows[slot.sequence]);
  }
  if (!options_.pads_left) special(options_.pad, padding, true);
}

template <class Value>
Value* Rows::write(Column column, size_t row, Value* out) const {
  const auto fill = [&out](size_t count, int64_t value) { out = std::fill_n(out, count, static_cast<Value>(value)); };
  const auto special = [&](const TemplateSlot& slot, size_t count, bool is_padding) {
    switch (column) {
      case Column::kIds:
        return fill(count, slot.id);
      case Column::kTypeIds:
        return fill(count, slot.type_id);
      case Column::kAttentionMask:
        return fill(count, !is_padding);
      case Column::kSpecialTokensMask:
        return fill(count, 1);
      case Column::kOffsets:
        return fill(2 * count, 0);
      default:
        return fill(count, kNone);
    }
  };
  const auto sequence = [&](const TemplateSlot& slot, Window window) {
    const Tokens& tokens = batch_.tokens;
    switch (column) {
      case Column::kIds:
        out = std::copy_n(tokens.ids.data() + window.begin, window.size(), out);
        return;
      case Column::kWordIds:
        out = options_.is_split_into_words ? write_given_words(window, out)
                                           : std::copy_n(tokens.words.data() + window.begin, window.size(), out);
        return;
      case Column::kOffsets:
        for (size_t i = window.begin; i < window.end; ++i) {
          const Span span = trimmed(tokens.offsets[i], i == window.begin, options_.trims);
          *out++ = span.start;
          *out++ = span.end;
        }
        return;
      case Column::kTypeIds:
        return fill(window.size(), window.is_overflow ? slot.overflow_type_id : slot.type_id);
      case Column::kSequenceIds:
        return fill(window.size(), slot.sequence);
      default:
        return fill(window.size(), column == Column::kAttentionMask);
    }
  };
  walk(row, special, sequence);
  return out;
}

template int64_t* Rows::write(Column, size_t, int64_t*) const;
template uint32_t* Rows::write(Column, size_t, uint32_t*) const;

std::vector<std::string_view> Rows::tokens(size_t row) const {
  std::vector<std::string_view> texts;
  const auto all = batch_.tokens.texts.begin();
  walk(
      row, [&](const TemplateSlot& slot, size_t count, bool) { texts.insert(texts.end(), count, slot.text); },
      [&](const TemplateSlot&, Window window) { texts.insert(texts.end(), all + window.begin, all + window.end); });
  return texts;
}

}  // namespace tokenmill
