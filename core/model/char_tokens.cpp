#include "model/char_tokens.h"

#include <unordered_map>

#include "base/hot_loop.h"

namespace tokenmill {
namespace {

// Maps each byte to a bit of a 32-bit mask, so several bytes share a bit. The space has its own, since many tokens join
// a space to the first byte of a word.
struct ByteBits {
  uint32_t of[256] = {};
  constexpr ByteBits() {
    for (int byte = 0; byte < 256; ++byte)
      of[byte] = uint32_t{1} << (byte == ' ' ? 0 : byte < 0x80 ? 1 : 2 + byte % 29);
  }
};
constexpr ByteBits kBits;
constexpr uint32_t kWordEdge = uint32_t{1} << 31, kAlways = ~uint32_t{0};
constexpr CharTokens::Entry kFromBytes = {0, MergeTable::kSentinel, 0, 0};  // risk number 0 matches every neighbour

// For each token that is part of a character: the merges that join it to a neighbour on one side.
class Crossings {
 public:
  void add(uint32_t part, uint32_t rank, uint8_t neighbour) { by_part_[part].push_back({rank, kBits.of[neighbour]}); }

  void finish() {
    for (auto& [part, merges] : by_part_) {
      std::ranges::sort(merges, {}, &Crossing::rank);
      for (size_t i = 1; i < merges.size(); ++i) merges[i].neighbours |= merges[i - 1].neighbours;
    }
  }

  // The neighbours that the part can join by a merge of at most this rank.
  uint32_t up_to(uint32_t part, uint32_t rank) const {
    const auto found = by_part_.find(part);
    if (found == by_part_.end()) return 0;
    const auto end = std::ranges::upper_bound(found->second, rank, {}, &Crossing::rank);
    return end == found->second.begin() ? 0 : end[-1].neighbours;
  }

 private:
  struct Crossing {
    uint32_t rank, neighbours;
  };
  std::unordered_map<uint32_t, std::vector<Crossing>> by_part_;
};

bool is_start_of_char(Bytes token) { return token[0] >= 0xC0 && token.size() < utf8::length_from(token[0]); }
bool is_end_of_char(Bytes token) { return token.size() <= 2 && std::ranges::all_of(token, utf8::is_continuation); }

}  // namespace

CharTokens::Built CharTokens::build(const MergeTable& table, std::span<const Merge> merges,
                                    std::span<const uint32_t, 256> byte_ids, const StringList& token_texts) {
  Crossings leftwards, rightwards;
  std::vector<uint32_t> first_use(token_texts.size(), MergeTable::kNoRank);  // the lowest rank that takes in a token
  for (const auto [left, right, merged, rank] : merges) {
    const Bytes left_bytes = token_texts[left], right_bytes = token_texts[right];
    if (left_bytes.empty() || right_bytes.empty()) continue;  // no text can produce such a token
    for (const uint32_t part : {left, right}) first_use[part] = std::min(first_use[part], rank);
    if (utf8::is_continuation(right_bytes[0])) continue;
    if (is_start_of_char(right_bytes)) leftwards.add(right, rank, left_bytes.back());
    if (is_end_of_char(left_bytes)) rightwards.add(left, rank, right_bytes[0]);
  }
  leftwards.finish();
  rightwards.finish();

  Built built = {std::vector<Entry>(kCodeLimit, kFromBytes), {{kAlways, kAlways}}};
  std::map<Risk, uint32_t> risk_numbers;
  for (char32_t code = 0; code < kCodeLimit; ++code) {
    uint8_t bytes[4];
    uint32_t ids[3], sizes[3] = {1, 1, 1}, latest_rank = 0;
    const size_t size = static_cast<size_t>(utf8::encode(code, bytes) - bytes);
    for (size_t i = 0; i < size; ++i) ids[i] = byte_ids[bytes[i]];
    Risk risk = {};
    size_t count = size;
    for (; count > 1; --count) {
      const uint32_t ranks[] = {table.rank(ids[0], ids[1]),
                                count > 2 ? table.rank(ids[1], ids[2]) : MergeTable::kNoRank};
      const size_t at = ranks[1] < ranks[0];
      if (ranks[at] == MergeTable::kNoRank) break;
      // Until this merge happens, its two sides could merge with the neighbouring characters' bytes instead.
      latest_rank = std::max(latest_rank, ranks[at]);
      if (at == 0) risk.before |= leftwards.up_to(ids[0], latest_rank);
      if (at + 2 == count) risk.after |= rightwards.up_to(ids[at + 1], latest_rank);
      ids[at] = table.merged(ids[at], ids[at + 1], ranks[at]);
      sizes[at] += sizes[at + 1];
      if (at + 2 < count) ids[1] = ids[2];
    }
    // The character ends as two tokens, of one byte and of two. The single byte could also merge with its neighbour
    // before the other token is complete.
    if (count == 2 && size == 3) {
      if (sizes[0] == 1) risk.before |= leftwards.up_to(ids[0], latest_rank);
      if (sizes[0] == 2) risk.after |= rightwards.up_to(ids[1], latest_rank);
    }
    // If a merge of lower rank uses the character's token, starting from that token would let the merge happen too
    // soon. Such a character always starts from its bytes.
    const auto is_wanted_early = [&](size_t i) {
      return i < count && sizes[i] > 1 && first_use[ids[i]] <= latest_rank;
    };
    if (count > 2 || is_wanted_early(0) || is_wanted_early(1)) continue;
    const auto [numbered, is_new] = risk_numbers.try_emplace(risk, built.risks.size());
    if (is_new) built.risks.push_back(risk);
    built.entries[code] = {ids[0], count == 2 ? ids[1] : MergeTable::kSentinel, sizes[0], numbered->second};
  }
  return built;
}

CharTokens::CharTokens(const Tables& tables, std::span<const uint32_t, 256> byte_ids)
    : risks_(tables.array<Risk>("risks")), byte_ids_(byte_ids) {
  char32_t code = 0;
  entries_ = tables.array<Entry>("entries", [&](const Entry& entry) {
    const uint32_t size = 1 + (code >= 0x80) + (code >= 0x800);
    ++code;
    return (entry.risk < risks_.size()) &
           ((entry.second == MergeTable::kSentinel) | (entry.first_size - 1u < size - 1));
  });
  tables.require(entries_.size() == kCodeLimit && risks_[0] == Risk{kAlways, kAlways}, "entries");
}

TOKENMILL_HOT_LOOP size_t CharTokens::initial_symbols(Bytes word, BatchMerger::Symbols out) const {
  const uint32_t size = static_cast<uint32_t>(word.size());
  size_t count = 0;
  for (uint32_t at = 0, before = kWordEdge; at < size;) {
    const auto [code, length] = utf8::decode(&word[at]);
    const uint32_t end = at + length, after = end < size ? kBits.of[word[end]] : kWordEdge;
    const Entry entry = code < kCodeLimit ? entries_[code] : kFromBytes;
    if ((risks_[entry.risk].before & before) | (risks_[entry.risk].after & after)) {
      for (; at < end; ++at, ++count) out.ids[count] = byte_ids_[word[at]], out.starts[count] = at;
    } else {
      out.ids[count] = entry.first;
      out.ids[count + 1] = entry.second;
      out.starts[count] = at;
      out.starts[count + 1] = at + entry.first_size;
      count += 1 + (entry.second != MergeTable::kSentinel);
    }
    before = kBits.of[word[end - 1]];
    at = end;
  }
  return count;
}

}  // namespace tokenmill
