#include "run/encoder.h"

namespace tokenmill {

Encoder::Encoder(const Tables& tables)
    : compiled_(tables),
      part_size_(static_cast<size_t>(tables.number("part_size"))),
      group_limit_(tables.flag("may_group") ? 1 << 16 : 0) {
  tables.require(part_size_ - 1 < size_t{1} << 32, "part_size");
}

Encoder::~Encoder() {
  for (const auto& slot : idle_) delete slot.load();
}

Encoder::Lease Encoder::lease() const {
  for (auto& slot : idle_) {
    if (slot.load(std::memory_order_relaxed) == nullptr) continue;
    if (Worker* worker = slot.exchange(nullptr)) return Lease(worker, {this});
  }
  return Lease(new Worker(compiled_), {this});
}

void Encoder::take_back(Worker* worker) const {
  // A text that could not be divided has blown up every scratch buffer, which should not outlive the call.
  constexpr size_t kLargestKept = size_t{4} << 20;
  for (auto& slot : idle_) {
    if (worker->utf8.capacity() > kLargestKept) break;
    Worker* vacant = nullptr;
    if (slot.compare_exchange_strong(vacant, worker)) return;
  }
  delete worker;
}

size_t Encoder::find_part_boundary(const Text& text, size_t near, Buffer<uint8_t>& scratch) const {
  if (!compiled_.cutter) return text.size;
  constexpr size_t kProbe = 64;
  const size_t margin = compiled_.pipeline.raw_tokens().longest() + kProbe;
  Buffer<uint32_t> cuts;
  for (size_t at = text.char_boundary(std::max<size_t>(near, 1)); at < text.size;) {
    const size_t from = at > margin ? text.char_boundary(at - margin) : 0, stop = text.char_boundary(at + margin);
    const size_t to = text.char_boundary(stop + margin);
    const size_t first = text.to_utf8(from, at, compiled_.kernel, scratch).size();
    const size_t last = text.to_utf8(from, stop, compiled_.kernel, scratch).size();
    const Bytes window = text.to_utf8(from, to, compiled_.kernel, scratch);

    cuts.clear();
    uint32_t* end = cuts.room(window.size() + Cutter::kSlack);
    if (first > 0) compiled_.cutter->cut(window.data(), 0, window.size(), first, last, end);
    cuts.set_end(end);
    for (const uint32_t cut : cuts) {
      if (is_clear_of_added_tokens(window, cut, from == 0, to == text.size)) {
        return from + text.units_in(window.first(cut));
      }
    }
    at = stop;
  }
  return text.size;
}

// A cut is only proved safe inside a section, and the text has not been searched for added tokens yet. So refuse a cut
// if any added token could touch its window, even across white space that the token might strip.
bool Encoder::is_clear_of_added_tokens(Bytes window, size_t cut, bool at_text_start, bool at_text_end) const {
  const AddedTokens& tokens = compiled_.pipeline.raw_tokens();
  if (tokens.empty()) return true;
  const CharKinds& kinds = compiled_.pipeline.kinds();
  const size_t begin = kinds.skip_spaces_back(window, cut, 0);
  const size_t end = kinds.skip_spaces(window, cut + utf8::length_from(window[cut])) + 1;
  const bool sees_enough =
      (at_text_start || begin > tokens.longest()) && (at_text_end || end + tokens.longest() < window.size());
  return sees_enough && !tokens.any_touches(window, begin, std::min(end, window.size()));
}

}  // namespace tokenmill
