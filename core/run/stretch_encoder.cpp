#include "run/stretch_encoder.h"

namespace tokenmill {

void StretchEncoder::encode(std::span<Stretch> stretches) {
  while (!stretches.empty()) {
    const auto unsuited =
        std::ranges::find_if_not(stretches, [this](const Stretch& each) { return suits_group(each); });
    const std::span<Stretch> next(stretches.begin(), std::max(unsuited, stretches.begin() + 1));
    if (next.size() == 1 || !encode_group(next)) {
      for (Stretch& stretch : next) encode_alone(stretch);
    }
    stretches = stretches.subspan(next.size());
  }
}

bool StretchEncoder::suits_group(const Stretch& stretch) const {
  const Text& text = texts_[stretch.text];
  return worker_.pieces.writes_ids_only() && text.size < encoder_.group_limit() &&
         stretch.to - stretch.from == text.size && !may_stop_early(text);
}

bool StretchEncoder::encode_group(std::span<Stretch> group) {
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

void StretchEncoder::encode_alone(Stretch& stretch) {
  const Text& text = texts_[stretch.text];
  Tokens& out = worker_.tokens;
  const size_t size_before = out.ids.size();
  if (stretch.from == 0) append_special(request_.before);
  const size_t first_place = out.places.size();
  worker_.pieces.seed(first_seed_ + stretch.text);
  if (!encode_enough(text))
    stretch.needs_whole_text = !encode_range(text, stretch.from, stretch.to, stretch.first_char);
  for (size_t i = first_place; !request_.trims.empty() && i < out.places.size(); ++i) {
    out.places[i].span = trimmed(out.places[i], i == first_place, request_.trims);
  }
  if (stretch.to == text.size) append_special(request_.after);
  stretch.tokens = static_cast<uint32_t>(out.ids.size() - size_before);
}

bool StretchEncoder::may_stop_early(const Text& text) const {
  return request_.enough && request_.detail < Detail::kWords && first_guess(*request_.enough) < text.size / 2;
}

// Tries ever longer stretches at one end of the text, as long as that is much cheaper than the whole.
bool StretchEncoder::encode_enough(const Text& text) {
  if (!may_stop_early(text)) return false;
  // The origins at a text's end depend on whether they slipped at its start.
  if (request_.from_end && request_.detail != Detail::kIds && encoder_.compiled().origins_may_slip) return false;
  Tokens& out = worker_.tokens;
  const size_t ids_before = out.ids.size();
  for (size_t guess = first_guess(*request_.enough); guess < text.size / 2; guess *= 4) {
    const size_t cut = encoder_.find_division(text, request_.from_end ? text.size - guess : guess, worker_.utf8);
    if (cut == text.size && !request_.from_end) return false;
    const size_t from = request_.from_end ? cut : 0, to = request_.from_end ? text.size : cut;
    if (!encode_range(text, from, to, request_.detail == Detail::kIds ? 0 : text.count_chars(0, from))) break;
    if (out.ids.size() - ids_before > *request_.enough) return true;
    out.truncate(ids_before);
  }
  return false;
}

bool StretchEncoder::encode_range(const Text& text, size_t from, size_t to, size_t first_char) {
  const Bytes bytes = text.to_utf8(from, to, encoder_.compiled().kernel, worker_.utf8);
  return worker_.pieces.encode({bytes, from == 0, to == text.size, static_cast<uint32_t>(first_char)}, worker_.tokens);
}

void StretchEncoder::append_special(std::span<const uint32_t> ids) {
  worker_.tokens.ids.append(ids);
  if (request_.detail != Detail::kIds) worker_.tokens.places.append(ids.size(), {});
}

}  // namespace tokenmill
