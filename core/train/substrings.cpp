#include "train/substrings.h"

namespace tokenmill::train {
namespace {

constexpr uint32_t kCharsInKey = 3, kBitsOfChar = 21;

// A total order, so the choice among equals is the same on every run.
bool covers_more(const Substrings::Range& a, const Substrings::Range& b) {
  const uint64_t first = a.count * a.length, second = b.count * b.length;
  return first != second ? first > second : std::pair(a.length, a.begin) < std::pair(b.length, b.begin);
}

void keep_best(Buffer<Substrings::Range>& ranges, size_t limit) {
  if (ranges.size() <= limit) return;
  std::nth_element(ranges.begin(), ranges.begin() + limit, ranges.end(), covers_more);
  ranges.resize(limit);
}

}  // namespace

Substrings::Substrings(const Words& words, const std::vector<bool>& is_letter, const Progress& progress) {
  std::vector<uint32_t> next_index(is_letter.size());
  text_.room(words.text_size() + words.size());
  run_at_.room(words.text_size() + words.size());
  for (size_t index = 0, begin = 0; index < words.size(); ++index) {
    const auto end_run = [&] {
      if (text_.size() == begin) return;
      run_at_.append(text_.size() + 1 - begin, static_cast<uint32_t>(runs_.size()));
      runs_.push_back({static_cast<uint32_t>(begin), static_cast<uint32_t>(text_.size()), words.count(index)});
      text_.push_back(0);
      begin = text_.size();
    };
    const Bytes word = words[index];
    for (size_t at = 0; at < word.size(); at += utf8::length_from(word[at])) {
      if (const char32_t code = utf8::decode(&word[at]).code; code < is_letter.size() && is_letter[code]) {
        text_.push_back(code + 1);
        ++next_index[code];
      } else {
        end_run();
      }
    }
    end_run();
  }

  groups_ = {0};
  for (uint32_t& index : next_index) {
    if (index != 0) groups_.push_back(groups_.back() + std::exchange(index, groups_.back()));
  }
  suffixes_.resize(groups_.back());
  for (uint32_t at = 0; at < text_.size(); ++at) {
    if (text_[at] != 0) suffixes_[next_index[text_[at] - 1]++] = at;
  }
  const auto sort_group = [&](size_t group, size_t) {
    const std::span<uint32_t> positions(&suffixes_[groups_[group]], groups_[group + 1] - groups_[group]);
    std::vector<Keyed> keyed(positions.size());
    for (size_t i = 0; i < keyed.size(); ++i) keyed[i].position = positions[i];
    sort(keyed, 1);
    std::ranges::transform(keyed, positions.begin(), &Keyed::position);
  };
  run_tasks(groups_.size() - 1, pool::thread_count(), sort_group, [&] { progress(0); });
}

// The suffixes agree in their first `depth` characters.
void Substrings::sort(std::span<Keyed> suffixes, uint32_t depth) const {
  for (auto& [key, position] : suffixes) {
    key = 0;
    for (uint32_t i = 0, letter = 1; i < kCharsInKey; ++i) {
      if (letter != 0) letter = text_[position + depth + i];
      key = key << kBitsOfChar | letter;
    }
  }
  std::ranges::sort(suffixes, {}, &Keyed::key);
  if (depth + kCharsInKey >= kMaxLength) return;
  for (size_t begin = 0, end = 0; begin < suffixes.size(); begin = end) {
    const uint64_t key = suffixes[begin].key;
    while (end < suffixes.size() && suffixes[end].key == key) ++end;
    const bool goes_on = key % (1 << kBitsOfChar) != 0;
    if (goes_on && end - begin > 1) sort(suffixes.subspan(begin, end - begin), depth + kCharsInKey);
  }
}

Substrings::Range Substrings::find(Bytes string) const {
  if (string.empty() || utf8::count_chars(string) > kMaxLength) return {};
  std::span<const uint32_t> found = suffixes();
  uint32_t length = 0;
  for (size_t at = 0; at < string.size(); at += utf8::length_from(string[at]), ++length) {
    const auto letter_of = [&](uint32_t position) { return text_[position + length]; };
    found = std::ranges::equal_range(found, uint32_t{utf8::decode(&string[at]).code} + 1, {}, letter_of);
  }
  uint64_t count = 0;
  for (const uint32_t position : found) count += runs_[run_at_[position]].count;
  const uint32_t begin = static_cast<uint32_t>(found.data() - suffixes_.data());
  return {begin, begin + static_cast<uint32_t>(found.size()), length, count};
}

std::string Substrings::text_at(uint32_t position, uint32_t length) const {
  uint8_t bytes[4 * kMaxLength], *end = bytes;
  for (const uint32_t letter : text_.view().subspan(position, length)) end = utf8::encode(letter - 1, end);
  return std::string(view_of({bytes, end}));
}

uint32_t Substrings::shared_length(uint32_t first, uint32_t second, uint32_t limit) const {
  uint32_t length = 0;
  while (length < limit && text_[first + length] != 0 && text_[first + length] == text_[second + length]) ++length;
  return length;
}

// Walks the suffixes with a stack of the strings that the current one starts with.
void Substrings::collect(uint32_t begin, uint32_t end, uint32_t max_length, Buffer<Range>& out) const {
  constexpr uint32_t kLookAhead = 8;
  std::vector<Range> open = {{begin, 0, 1, 0}};
  for (uint32_t i = begin; i < end; ++i) {
    if (i + kLookAhead < end) {
      memory::prefetch(&text_[suffixes_[i + kLookAhead]]);
      memory::prefetch(&run_at_[suffixes_[i + kLookAhead]]);
      memory::prefetch(&runs_[run_at_[suffixes_[i + kLookAhead / 2]]]);
    }
    const Run& run = runs_[run_at_[suffixes_[i]]];
    const uint32_t length = std::min(max_length, run.end - suffixes_[i]);
    if (length > open.back().length) open.push_back({i, 0, length, 0});
    open.back().count += run.count;

    const uint32_t shared = i + 1 < end ? shared_length(suffixes_[i], suffixes_[i + 1], max_length) : 1;
    while (open.back().length > shared) {
      Range closed = open.back();
      open.pop_back();
      closed.end = i + 1;
      if (closed.count >= 2) out.push_back(closed);
      if (open.back().length < shared) open.push_back({closed.begin, 0, shared, 0});
      open.back().count += closed.count;
    }
  }
}

std::vector<Substrings::Range> Substrings::repeated(size_t limit, uint32_t max_length, const Progress& progress) const {
  Buffer<Range> found;
  for (size_t group = 0; group + 1 < groups_.size(); ++group) {
    collect(groups_[group], groups_[group + 1], std::clamp(max_length, 1u, kMaxLength), found);
    if (found.size() > 2 * limit) keep_best(found, limit);
    progress(0);
  }
  keep_best(found, limit);
  std::sort(found.begin(), found.end(), covers_more);
  return {found.begin(), found.end()};
}

}  // namespace tokenmill::train
