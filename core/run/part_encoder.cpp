#include "run/part_encoder.h"

namespace tokenmill {

void PartEncoder::encode(std::span<Part> parts) {
  while (!parts.empty()) {
    const auto unsuited = std::ranges::find_if_not(parts, [this](const Part& each) { return suits_group(each); });
    const std::span<Part> next(parts.begin(), std::max(unsuited, parts.begin() + 1));
    if (next.size() == 1 || !encode_group(next)) {
      for (Part& part : next) encode_alone(part);
    }
    parts = parts.subspan(next.size());
  }
}

bool PartEncoder::suits_group(const Part& part) const {
  const Text& text = texts_[part.text];
  return worker_.pieces.writes_ids_only() && text.size < encoder_.group_limit() && part.to - part.from == text.size &&
         !may_stop_early(text);
}

bool PartEncoder::encode_group(std::span<Part> group) {
  Buffer<uint32_t>& sizes = worker_.group_sizes;
  const Bytes bytes =
      Text::join(texts_.subspan(group.front().text, group.size()), encoder_.compiled().kernel, worker_.utf8, sizes);
  Buffer<uint32_t>& ids = worker_.tokens.ids;
  const size_t size_before = ids.size();
  if (!worker_.pieces.encode_group(bytes, sizes.view(), request_.before, request_.after, worker_.tokens)) {
    ids.resize(size_before);
    return false;
  }
  for (size_t i = 0, end = size_before; i < group.size(); ++i) {
    const size_t begin = std::exchange(end, worker_.pieces.text_ends()[i]);
    group[i].tokens = static_cast<uint32_t>(end - begin);
  }
  return true;
}

void PartEncoder::encode_alone(Part& part) {
  const Text& text = texts_[part.text];
  Tokens& out = worker_.tokens;
  const size_t size_before = out.ids.size();
  if (part.from == 0) append_special(request_.before);
  const size_t first_token = out.offsets.size();
  worker_.pieces.seed(first_seed_ + part.text);
  if (!encode_truncated(text)) part.needs_whole_text = !encode_range(text, part.from, part.to, part.first_char);
  for (size_t i = first_token; !request_.trims.empty() && i < out.offsets.size(); ++i) {
    out.offsets[i].span = trimmed(out.offsets[i], i == first_token, request_.trims);
  }
  if (part.to == text.size) append_special(request_.after);
  part.tokens = static_cast<uint32_t>(out.ids.size() - size_before);
}

bool PartEncoder::may_stop_early(const Text& text) const {
  return request_.enough_tokens && request_.detail < Detail::kWords &&
         first_guess(*request_.enough_tokens) < text.size / 2;
}

// For truncation: encodes only the end of the text that is kept, and four times as much whenever that gives too few
// tokens. Returns false, with nothing appended, once that would take half of the text.
bool PartEncoder::encode_truncated(const Text& text) {
  if (!may_stop_early(text)) return false;
  // With Precompiled, deleting the text's first character shifts all later offsets (see PieceState). So the offsets at
  // the end cannot be worked out without encoding the start.
  if (request_.from_end && request_.detail != Detail::kIds && encoder_.compiled().alignment_may_shift) return false;
  Tokens& out = worker_.tokens;
  const size_t ids_before = out.ids.size();
  for (size_t guess = first_guess(*request_.enough_tokens); guess < text.size / 2; guess *= 4) {
    const size_t cut = encoder_.find_part_boundary(text, request_.from_end ? text.size - guess : guess, worker_.utf8);
    if (cut == text.size && !request_.from_end) return false;
    const size_t from = request_.from_end ? cut : 0, to = request_.from_end ? text.size : cut;
    if (!encode_range(text, from, to, request_.detail == Detail::kIds ? 0 : text.count_chars(0, from))) break;
    if (out.ids.size() - ids_before > *request_.enough_tokens) return true;
    out.truncate(ids_before);
  }
  return false;
}

bool PartEncoder::encode_range(const Text& text, size_t from, size_t to, size_t first_char) {
  const Bytes bytes = text.to_utf8(from, to, encoder_.compiled().kernel, worker_.utf8);
  return worker_.pieces.encode({bytes, from == 0, to == text.size, static_cast<uint32_t>(first_char)}, worker_.tokens);
}

void PartEncoder::append_special(std::span<const uint32_t> ids) {
  worker_.tokens.ids.append(ids);
  if (request_.detail != Detail::kIds) worker_.tokens.offsets.append(ids.size(), {});
}

}  // namespace tokenmill
