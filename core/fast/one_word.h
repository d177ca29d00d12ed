// Recognizes the pieces that reach the model as they are: no normalizer changes them and no splitter divides them.
//
// It is one automaton, which reads backwards. The compiler builds it from those of all the splitters.
#pragma once

#include "base/tables.h"

namespace tokenmill {

class OneWord {
 public:
  explicit OneWord(const Tables& tables) : class_count_(static_cast<size_t>(tables.number("class_count"))) {
    const size_t size = tables.array<uint16_t>("next").size();
    tables.require(class_count_ - 1 < size, "class_count");
    classes_ = {tables.group("classes"), [this](size_t char_class) { return char_class < class_count_; }};
    next_ = tables.array<uint16_t>("next", [&](size_t state) { return state + class_count_ <= size; }).data();
    first_accepting_ = static_cast<size_t>(tables.number("first_accepting"));
  }

  // For a piece that has no flags.
  bool accepts(Bytes piece) const {
    size_t state = 0;
    for (const uint8_t* at = piece.data() + piece.size(); at != piece.data();) {
      if (at[-1] < 0x80) {
        state = (next_ + classes_.ascii(*--at))[state];
      } else {
        const utf8::Char character = utf8::decode_before(at);
        state = (next_ + classes_[character.code])[state];
        at -= character.length;
      }
    }
    return state >= first_accepting_;
  }

 private:
  size_t class_count_, first_accepting_;
  CodeTable<uint8_t> classes_;
  const uint16_t* next_;  // a state is the offset of its row, which has an entry for each class
};

}  // namespace tokenmill
