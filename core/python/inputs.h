// The texts of a call, pinned so that the core can read them without the GIL.
#pragma once

#include <vector>

#include "python/convert.h"
#include "run/rows.h"

namespace tokenmill::python {

// Arrow string chunks: each is a block of UTF-8 and the offsets of its strings.
class PackedTexts {
 public:
  explicit PackedTexts(const nb::list& chunks) {
    for (const nb::handle chunk : chunks) {
      const Bytes data = held_.emplace_back(nb::object(chunk[0])).bytes();
      const HeldBuffer offsets(nb::object(chunk[1]), PyBUF_ND | PyBUF_FORMAT);
      const size_t width = static_cast<size_t>(offsets.view().itemsize);
      if (width != 4 && width != 8) throw nb::type_error("string offsets must have 32 or 64 bits");
      const auto offset = [&](size_t at) -> uint64_t {
        return width == 4 ? load<uint32_t>(&offsets.bytes()[at]) : load<uint64_t>(&offsets.bytes()[at]);
      };
      for (size_t at = width; at < offsets.bytes().size(); at += width) {
        const uint64_t begin = offset(at - width), end = offset(at);
        if (begin > end || end > data.size()) throw nb::value_error("string offsets point outside their data");
        texts_.push_back({data.data() + begin, static_cast<size_t>(end - begin), Text::Form::kUncheckedUtf8});
      }
    }
  }
  PackedTexts(const PackedTexts&) = delete;

  const std::vector<Text>& texts() const { return texts_; }

 private:
  std::deque<HeldBuffer> held_;
  std::vector<Text> texts_;
};

class Inputs {
 public:
  // `seconds` is None, or holds a second sequence or None for each of `firsts`.
  Inputs(nb::handle firsts, nb::handle seconds, bool is_split_into_words) {
    if (nb::isinstance<PackedTexts>(firsts)) {
      pinned_.push_back(nb::borrow(firsts));
      texts = nb::cast<const PackedTexts&>(firsts).texts();
      for (size_t i = 0; i < texts.size(); ++i) samples.push_back({i, i + 1, i + 1, false});
    } else {
      add_samples(copy_of(firsts).ptr(), seconds.is_none() ? nullptr : copy_of(seconds).ptr(), is_split_into_words);
    }
    for (const Text& text : texts) units += text.size + 1;
  }

  std::vector<Text> texts;
  std::vector<Sample> samples;
  size_t units = 0;

 private:
  static void refuse_str(PyObject* sequence) {
    if (PyUnicode_Check(sequence)) throw nb::type_error("expected a list of str, not a str");
  }
  // Reading a sample may run Python code, which could change a list.
  static nb::object copy_of(nb::handle sequence) {
    refuse_str(sequence.ptr());
    return checked(PySequence_Tuple(sequence.ptr()));
  }

  void add_samples(PyObject* firsts, PyObject* seconds, bool is_split_into_words) {
    const Py_ssize_t count = PyTuple_GET_SIZE(firsts);
    if (seconds && PyTuple_GET_SIZE(seconds) != count) throw nb::value_error("texts and pairs differ in number");
    texts.reserve(count);
    pinned_.reserve(count);
    samples.reserve(count);
    for (Py_ssize_t i = 0; i < count; ++i) {
      Sample sample = {texts.size(), 0, 0, seconds && PyTuple_GET_ITEM(seconds, i) != Py_None};
      sample.second = add_sequence(PyTuple_GET_ITEM(firsts, i), is_split_into_words);
      sample.end = sample.is_pair ? add_sequence(PyTuple_GET_ITEM(seconds, i), is_split_into_words) : sample.second;
      samples.push_back(sample);
    }
  }

  size_t add_sequence(PyObject* sequence, bool is_split_into_words) {
    if (!is_split_into_words) return add_text(sequence);
    refuse_str(sequence);
    const nb::object words = checked(PySequence_Fast(sequence, "the words of a sample must be a list of str"));
    for (PyObject* word : std::span(PySequence_Fast_ITEMS(words.ptr()), PySequence_Fast_GET_SIZE(words.ptr())))
      add_text(word);
    return texts.size();
  }

  size_t add_text(PyObject* text) {
    texts.push_back(text_of(text));
    pinned_.push_back(nb::borrow(text));
    return texts.size();
  }

  std::vector<nb::object> pinned_;
};

}  // namespace tokenmill::python
