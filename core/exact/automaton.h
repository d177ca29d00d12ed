// Runs a compiled pattern in two linear passes. docs/design.md explains the pair of automata.
#pragma once

#include "exact/aligned_text.h"

namespace tokenmill {

class Automaton {
 public:
  // The actions that a step can ask for at its position. A Split uses the first two, and a Replace all three.
  static constexpr uint32_t kBreak = 1;       // a word, or a match, ends before this character
  static constexpr uint32_t kDrop = 2;        // this character is left out
  static constexpr uint32_t kEmptyMatch = 4;  // an empty match lies before this character

  explicit Automaton(const Tables& tables)
      : class_count_(static_cast<size_t>(tables.number("class_count"))),
        backward_count_(static_cast<size_t>(tables.number("backward_count"))),
        classes_(tables.group("classes"), [this](size_t char_class) { return char_class < class_count_; }),
        backward_(tables.array<uint16_t>("backward", [this](size_t state) { return state < backward_count_; })) {
    const size_t steps = tables.array<uint32_t>("forward").size();
    forward_ = tables.array<uint32_t>("forward",
                                      [&](uint32_t step) { return (step >> kActionBits) + backward_count_ <= steps; });
    tables.require(class_count_ <= 256 && backward_count_ - 1 < 65536 && steps >= backward_count_ &&
                       backward_.size() == backward_count_ * class_count_,
                   "backward");
    for (size_t i = 0; i < backward_.size(); ++i)
      looks_ahead_ |= i % backward_count_ != 0 && backward_[i] != backward_[i - 1];
  }

  // Calls `act(position, actions)` for each character, and for the end of the text, whose step has any action.
  template <class Act>
  void run(Bytes text, Buffer<uint16_t>& states, Act act) const {
    if (!looks_ahead_) return run_in_one_pass(text, act);
    states.resize(text.size() + 1);
    // A "future" is a state of the backward automaton: it sums up the text from its position to the end.
    uint32_t future = states[text.size()] = 0;
    const uint16_t* const backward = backward_.data();
    uint16_t* const future_at = states.data();
    for (size_t at = text.size(); at > 0;) {
      const utf8::Char character = utf8::decode_before(text.data() + at);
      const size_t char_class = character.length == 1 ? classes_.ascii(text[at - 1]) : classes_[character.code];
      at -= character.length;
      future = future_at[at] = (backward + char_class * backward_count_)[future];
    }
    const uint32_t* const forward = forward_.data();
    for (size_t at = 0, row = 0;;) {
      const uint32_t step = (forward + future_at[at])[row];
      row = step >> kActionBits;
      if (const uint32_t actions = step % (1 << kActionBits); actions != 0) act(at, actions);
      if (at == text.size()) return;
      // A predicted branch here keeps the next position off the chain of dependent loads.
      if (text[at] < 0x80) {
        ++at;
      } else if (text[at] < 0xE0) {
        at += 2;
      } else {
        at += text[at] < 0xF0 ? 3 : 4;
      }
    }
  }

 private:
  static constexpr int kActionBits = 3;

  // Where a character alone decides the backward state, as for most simple splitters.
  template <class Act>
  void run_in_one_pass(Bytes text, Act act) const {
    const uint32_t* const forward = forward_.data();
    const uint16_t* const backward = backward_.data();
    const CodeTable<uint8_t> classes = classes_;
    size_t row = 0;
    const auto take_step = [&](size_t at, size_t future) {
      const uint32_t step = (forward + future)[row];
      row = step >> kActionBits;
      if (const uint32_t actions = step % (1 << kActionBits); actions != 0) act(at, actions);
    };
    for (const uint8_t *next = text.data(), *end = next + text.size(); next < end;) {
      const size_t at = static_cast<size_t>(next - text.data());
      take_step(at, backward[classes.next(next) * backward_count_]);
    }
    take_step(text.size(), 0);
  }

  bool looks_ahead_ = false;
  size_t class_count_, backward_count_;
  CodeTable<uint8_t> classes_;
  std::span<const uint16_t> backward_;  // [class][state]; state 0 is the end of the text
  std::span<const uint32_t> forward_;   // [state][backward state]: the next state's row, above the actions
};

// Calls `found(begin, end)` for each word that a splitter, an Automaton or a Backtracker, leaves.
template <class Splitter, class Found>
void split_words(const Splitter& splitter, Bytes text, Buffer<uint16_t>& states, Found found) {
  size_t begin = 0;
  splitter.run(text, states, [&](size_t at, uint32_t actions) {
    if (at > begin) found(begin, at);
    begin = actions & Automaton::kDrop && at < text.size() ? at + utf8::length_from(text[at]) : at;
  });
  if (text.size() > begin) found(begin, text.size());
}

}  // namespace tokenmill
