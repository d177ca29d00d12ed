// Runs a pattern that no automaton can, by backtracking. regex/program.py compiles it.
#pragma once

#include <bitset>
#include <functional>
#include <vector>

#include "exact/automaton.h"

namespace tokenmill {

class Backtracker {
 public:
  explicit Backtracker(const Tables& tables);

  // As Automaton::run. Throws std::length_error if an attempt to match takes too many steps or too much memory.
  void run(Bytes text, Buffer<uint16_t>& unused, const std::function<void(size_t, uint32_t)>& act) const;

 private:
  // In the order of Op in regex/program.py. An instruction that fails resumes the latest fork.
  enum class Op : uint32_t {
    kAccept,
    kFail,
    kChar,     // reads a character of the set `value`
    kIfNext,   // goes to `target` if the next character is in the set `value`
    kIfLast,   // likewise, for the previous character
    kBack,     // steps back over a character
    kFork,     // goes on, and to `target` if that fails
    kJump,     // goes to `target`
    kSave,     // stores the position in the register `slot`
    kRestore,  // takes the position from it
    kIfAt,     // goes to `target` if it holds the position
    kCopy,     // gives it the content of the register `value`
    kZero,
    kCount,
    kIfBelow,  // goes to `target` if it holds less than `value`
    kMark,     // stores the height of the stack in it
    kCut,      // forgets the forks above that height
    kSame,     // reads the text between the positions in `slot` and the next register; in any case if `value` is 1
    kCall,     // goes to `target`, with local registers of its own
    kReturn,
  };
  struct Instruction {
    Op op;
    uint32_t slot, value, target;
  };
  class Matcher;

  bool is_sound(const Instruction& instruction) const;
  bool contains(uint32_t set, char32_t code) const;

  uint32_t shared_count_, register_count_;  // the shared registers come first; each call has its own of the others
  std::span<const Instruction> program_;
  std::span<const uint32_t> bounds_, set_starts_;  // membership in a set flips at each of its bounds
  std::vector<std::bitset<128>> ascii_members_;
  CodeTable<uint32_t> case_groups_;  // a number that case variants share, or 0
  std::span<const uint8_t> actions_;
};

}  // namespace tokenmill
