#include "exact/backtracker.h"

#include <utility>

namespace tokenmill {
namespace {

// The first registers. The captures follow them, in pairs.
constexpr uint32_t kReadLimit = 0, kMatchStart = 1, kSearchStart = 2, kFirstCapture = 3;
constexpr uint32_t kUnset = UINT32_MAX;
constexpr uint32_t kRegisterLimit = 1 << 20;

// For an attempt at one position. Oniguruma gives up after 10 million backtracks, which take several steps each.
constexpr size_t kSteps = 200'000'000, kStepsPerByte = 256;
constexpr size_t kEntries = 4'000'000, kEntriesPerByte = 16;

// What happens at a position, as the bits of an index into the actions.
constexpr size_t kAtEnd = 1, kInMatch = 2, kEmptyMatch = 4, kMatchEnds = 8, kWasInMatch = 16, kEvents = 32;

uint32_t count_in(const Tables& tables, const std::string& name) {
  tables.require(tables.number(name) >= kFirstCapture && tables.number(name) <= kRegisterLimit, name);
  return static_cast<uint32_t>(tables.number(name));
}

void check_program(bool condition) {
  if (!condition) throw std::invalid_argument("a compiled pattern is damaged");
}

}  // namespace

class Backtracker::Matcher {
 public:
  struct Match {
    uint32_t begin, end;
  };

  Matcher(const Backtracker& pattern, Bytes text)
      : pattern_(pattern), text_(text), size_(static_cast<uint32_t>(text.size())) {
    if (text.size() >= kUnset) throw std::length_error("a pattern cannot search a word of 4 GiB");
  }

  uint32_t after(uint32_t at) const { return at + (at < size_ ? utf8::length_from(text_[at]) : 1); }

  // Finds the leftmost match that starts at `from` or later.
  bool search(uint32_t from, Match& match) {
    registers_.assign(pattern_.register_count_, kUnset);
    registers_[kReadLimit] = size_;
    registers_[kSearchStart] = from;
    stack_.clear();
    calls_.assign(1, {kUnset, 0});
    for (uint32_t start = from; start <= size_; start = after(start)) {
      registers_[kMatchStart] = at_ = start;
      if (!attempt()) continue;
      match = {position_in(kMatchStart), at_};
      check_program(start <= match.begin && match.begin <= match.end);
      return true;
    }
    return false;
  }

 private:
  // A fork to resume, or, where `call` is kUnset, what to undo: the write to a register, or a call (`where` is kUnset).
  struct Entry {
    uint32_t where, value, call;
  };
  struct Call {
    uint32_t return_to, caller;
  };

  // A failed attempt leaves the registers as it found them.
  bool attempt() {
    next_ = call_ = 0;
    for (size_t steps = kSteps + kStepsPerByte * size_; steps > 0; --steps) {
      const Instruction& instruction = pattern_.program_[next_++];
      if (instruction.op == Op::kAccept) return true;
      if (!execute(instruction) && !backtrack()) return false;
    }
    give_up();
  }

  bool execute(const Instruction& instruction) {
    const auto [op, slot, value, target] = instruction;
    switch (op) {
      case Op::kChar:
        if (at_ >= read_limit() || !pattern_.contains(value, utf8::decode(&text_[at_]).code)) return false;
        at_ = after(at_);
        return true;
      case Op::kIfNext:
        return go_if(at_ < size_ && pattern_.contains(value, utf8::decode(&text_[at_]).code), target);
      case Op::kIfLast:
        return go_if(at_ > 0 && pattern_.contains(value, utf8::decode_before(text_.data() + at_).code), target);
      case Op::kBack:
        if (at_ == 0) return false;
        at_ -= utf8::decode_before(text_.data() + at_).length;
        return true;
      case Op::kFork:
        return push({target, at_, call_});
      case Op::kJump:
        return go_if(true, target);
      case Op::kSave:
        return set(slot, at_);
      case Op::kRestore:
        at_ = position_in(slot);
        return true;
      case Op::kIfAt:
        return go_if(get(slot) == at_, target);
      case Op::kCopy:
        return set(slot, get(value));
      case Op::kZero:
        return set(slot, 0);
      case Op::kCount:
        return set(slot, get(slot) + 1);
      case Op::kIfBelow:
        return go_if(get(slot) < value, target);
      case Op::kMark:
        return set(slot, static_cast<uint32_t>(stack_.size()));
      case Op::kCut:
        check_program(get(slot) <= stack_.size());
        stack_.erase(std::remove_if(stack_.begin() + get(slot), stack_.end(), is_fork), stack_.end());
        return true;
      case Op::kSame:
        return read_again(position_in(slot), position_in(slot + 1), value != 0);
      case Op::kCall:
        calls_.push_back({next_, call_});
        call_ = static_cast<uint32_t>(calls_.size() - 1);
        registers_.resize(registers_.size() + local_count(), kUnset);
        if (is_too_many(registers_.size())) give_up();
        return push({kUnset, 0, kUnset}) && go_if(true, target);
      case Op::kReturn:
        check_program(call_ > 0);
        next_ = calls_[call_].return_to;
        call_ = calls_[call_].caller;
        return true;
      default:
        return false;
    }
  }

  bool backtrack() {
    while (!stack_.empty()) {
      const Entry entry = stack_.back();
      stack_.pop_back();
      if (is_fork(entry)) {
        next_ = entry.where, at_ = entry.value, call_ = entry.call;
        return true;
      }
      if (entry.where != kUnset) {
        registers_[entry.where] = entry.value;
      } else {
        calls_.pop_back();
        registers_.resize(registers_.size() - local_count());
      }
    }
    return false;
  }

  // As in Oniguruma, the text read has no more bytes than the capture, even where a case variant is longer.
  bool read_again(uint32_t begin, uint32_t end, bool any_case) {
    check_program(begin <= end);
    if (size_t{at_} + (end - begin) > read_limit()) return false;
    for (const uint32_t stop = at_ + (end - begin); begin < end; begin = after(begin), at_ = after(at_)) {
      if (after(at_) > stop) return false;
      const char32_t wanted = utf8::decode(&text_[begin]).code, found = utf8::decode(&text_[at_]).code;
      const uint32_t group = any_case ? pattern_.case_groups_[wanted] : 0;
      if (found != wanted && (group == 0 || group != pattern_.case_groups_[found])) return false;
    }
    return true;
  }

  static bool is_fork(const Entry& entry) { return entry.call != kUnset; }
  bool is_too_many(size_t entries) const {
    return entries > std::min<size_t>(kEntries + kEntriesPerByte * size_, INT32_MAX);
  }
  [[noreturn]] static void give_up() {
    throw std::length_error("a pattern of this tokenizer backtracks too much on this text");
  }

  size_t local_count() const { return pattern_.register_count_ - pattern_.shared_count_; }
  size_t index_of(uint32_t slot) const { return slot < pattern_.shared_count_ ? slot : slot + call_ * local_count(); }
  uint32_t get(uint32_t slot) const { return registers_[index_of(slot)]; }
  uint32_t read_limit() const { return std::min(registers_[kReadLimit], size_); }

  // Only a damaged program could take a counter for a position, but no check of its tables would show that.
  uint32_t position_in(uint32_t slot) const {
    const uint32_t at = get(slot);
    check_program(at == size_ || (at < size_ && !utf8::is_continuation(text_[at])));
    return at;
  }

  // These three never fail, and return true for `execute` to pass on.
  bool set(uint32_t slot, uint32_t value) {
    const size_t index = index_of(slot);
    return push({static_cast<uint32_t>(index), std::exchange(registers_[index], value), kUnset});
  }
  bool push(Entry entry) {
    if (is_too_many(stack_.size())) give_up();
    stack_.push_back(entry);
    return true;
  }
  bool go_if(bool condition, uint32_t target) {
    if (condition) next_ = target;
    return true;
  }

  const Backtracker& pattern_;
  const Bytes text_;
  const uint32_t size_;
  uint32_t at_ = 0, next_ = 0, call_ = 0;
  std::vector<uint32_t> registers_;
  std::vector<Entry> stack_;
  std::vector<Call> calls_;  // a call stays after it has returned, since backtracking may enter it again
};

Backtracker::Backtracker(const Tables& tables)
    : shared_count_(count_in(tables, "shared_count")),
      register_count_(count_in(tables, "register_count")),
      bounds_(tables.array<uint32_t>("bounds")),
      set_starts_(tables.array<uint32_t>("set_starts", [this](size_t start) { return start <= bounds_.size(); })),
      case_groups_(tables.group("case_groups")),
      actions_(tables.array<uint8_t>("actions")) {
  tables.require(shared_count_ <= register_count_, "shared_count");
  tables.require(actions_.size() == kEvents, "actions");
  tables.require(std::ranges::is_sorted(set_starts_), "set_starts");
  for (size_t set = 1; set < set_starts_.size(); ++set) {
    const auto bounds = bounds_.subspan(set_starts_[set - 1], set_starts_[set] - set_starts_[set - 1]);
    tables.require(std::ranges::is_sorted(bounds), "bounds");
    auto& members = ascii_members_.emplace_back();
    for (const uint32_t bound : bounds) members ^= ~std::bitset<128>() << bound;
  }
  program_ = tables.array<Instruction>("program");
  const bool ends = !program_.empty() && program_.size() < kUnset && program_.back().op == Op::kFail;
  tables.require(ends && std::ranges::all_of(program_, [this](auto& each) { return is_sound(each); }), "program");
}

bool Backtracker::is_sound(const Instruction& instruction) const {
  const auto [op, slot, value, target] = instruction;
  if (op > Op::kReturn || slot >= register_count_ || target >= program_.size()) return false;
  if (op == Op::kChar || op == Op::kIfNext || op == Op::kIfLast) return value < ascii_members_.size();
  return op == Op::kCopy ? value < register_count_ : op != Op::kSame || slot + 1 < shared_count_;
}

bool Backtracker::contains(uint32_t set, char32_t code) const {
  if (code < 128) return ascii_members_[set][code];
  const uint32_t* const first = bounds_.data() + set_starts_[set];
  return (std::upper_bound(first, bounds_.data() + set_starts_[set + 1], code) - first) % 2 == 1;
}

void Backtracker::run(Bytes text, Buffer<uint16_t>&, const std::function<void(size_t, uint32_t)>& act) const {
  Matcher matcher(*this, text);
  uint32_t at = 0;
  size_t event = 0;  // what is known so far of the position `at`
  const auto advance_to = [&](size_t end, size_t in_match) {
    for (; at < end; at = matcher.after(at)) {
      if (const uint32_t actions = actions_[event | in_match | (at == text.size() ? kAtEnd : 0)]) act(at, actions);
      event = in_match ? kWasInMatch : 0;
    }
  };
  Matcher::Match match;
  for (uint32_t from = 0, last_end = kUnset; matcher.search(from, match);) {
    if (match.end == last_end) {  // an empty match directly behind another match is skipped
      from = matcher.after(from);
      continue;
    }
    advance_to(match.begin, 0);
    advance_to(match.end, kInMatch);
    event |= match.begin == match.end ? kEmptyMatch : kMatchEnds;
    from = last_end = match.end;
  }
  advance_to(text.size() + 1, 0);
}

}  // namespace tokenmill
