#include "run/decoder.h"

namespace tokenmill {

Decoder::Decoder(const Tables& tables)
    : flags_(tables.array<uint8_t>("flags")),
      middle_(tables.group("middle")),
      has_fallback_bytes_(tables.flag("has_fallback_bytes")) {
  const size_t count = flags_.size();
  tables.require(middle_.size() == count + 1 && middle_[count].size() == kMove, "middle");
  if (tables.has("first.starts")) tables.require(first_.emplace(tables.group("first")).size() == count, "first");
  if (tables.has("last.starts")) tables.require(last_.emplace(tables.group("last")).size() == count, "last");
}

std::optional<Bytes> Decoder::token_bytes(size_t id) const {
  if (id >= flags_.size() || flags_[id] & kAbsent) return std::nullopt;
  return middle_[id];
}

void Decoder::decode(Buffer<uint32_t>& ids, bool skip_special, Buffer<uint8_t>& out) const {
  const uint8_t skipped = skip_special ? kAbsent | kSpecial : kAbsent;
  ids.set_end(
      std::remove_if(ids.begin(), ids.end(), [&](uint32_t id) { return id >= flags_.size() || flags_[id] & skipped; }));
  out.clear();
  std::span<const uint32_t> rest = ids.view();
  if (first_ && !rest.empty()) {
    out.append((*first_)[rest.front()]);
    rest = rest.subspan(1);
  }
  const bool sets_last_apart = last_ && !rest.empty();
  rest = rest.first(rest.size() - sets_last_apart);
  has_fallback_bytes_ ? append_checking_bytes(rest, out) : append(rest, out);
  if (sets_last_apart) out.append((*last_)[ids.back()]);
}

void Decoder::append(std::span<const uint32_t> ids, Buffer<uint8_t>& out) const {
  const StringList tokens = middle_;
  uint8_t* end = out.room(kMove * ids.size());
  for (size_t i = 0; i < ids.size(); ++i) {
    const Bytes token = tokens[ids[i]];
    if (token.size() <= kMove) [[likely]] {
      std::memcpy(end, token.data(), kMove);
    } else {
      out.set_end(end);
      end = out.room(token.size() + kMove * (ids.size() - i));
      std::memcpy(end, token.data(), token.size());
    }
    end += token.size();
  }
  out.set_end(end);
}

// As in ByteFallback, a run of byte tokens is checked as a whole: if it is not UTF-8, each byte becomes U+FFFD.
void Decoder::append_checking_bytes(std::span<const uint32_t> ids, Buffer<uint8_t>& out) const {
  const auto is_byte = [this](uint32_t id) { return (flags_[id] & kFallbackByte) != 0; };
  for (auto at = ids.begin(); at != ids.end();) {
    const auto run = std::find_if(at, ids.end(), is_byte);
    append({at, run}, out);
    at = std::find_if_not(run, ids.end(), is_byte);
    const size_t size_before = out.size();
    append({run, at}, out);
    if (utf8::is_valid(out.view().subspan(size_before))) continue;
    out.resize(size_before);
    for (auto byte = run; byte != at; ++byte) out.append(bytes_of("\xEF\xBF\xBD"));
  }
}

}  // namespace tokenmill
