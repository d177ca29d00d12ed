// The state and the step of tokenizers' DecodeStream.
//
// A step decodes the ids that are held back behind their context, which is the ids that last gave text, and returns
// what they add to the context's own text.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "python/convert.h"
#include "run/decoder.h"

namespace tokenmill::python {
namespace {

// A chain of decoders that the table stands for, but for a Strip at the start of the whole text, as Llama 2 has.
class TableDecoding {
 public:
  TableDecoding(nb::handle decoder, std::string stripped, size_t most_stripped)
      : owner_(nb::borrow(decoder)),
        decoder_(nb::cast<const Bound<Decoder>&>(decoder).core),
        stripped_(std::move(stripped)),
        most_stripped_(most_stripped) {}

  nb::object decode(std::span<const uint32_t> ids, bool skip_special) const {
    static thread_local Buffer<uint32_t> kept;
    static thread_local Buffer<uint8_t> bytes;
    kept.clear();
    kept.append(ids);
    decoder_.decode(kept, skip_special, bytes);
    Bytes text = bytes.view();
    for (size_t i = 0; i < most_stripped_ && view_of(text).starts_with(stripped_); ++i) {
      text = text.subspan(stripped_.size());
    }
    return to_str(text, "replace");
  }

 private:
  nb::object owner_;
  const Decoder& decoder_;
  std::string stripped_;
  size_t most_stripped_;
};

Py_ssize_t length_of(const nb::object& text) { return PyUnicode_GET_LENGTH(text.ptr()); }

bool ends_inside_character(const nb::object& text) {
  return length_of(text) != 0 && PyUnicode_READ_CHAR(text.ptr(), length_of(text) - 1) == 0xFFFD;
}

size_t utf8_size(const nb::object& text) {
  Buffer<uint8_t> scratch;
  return utf8_of(text, scratch).size();
}

class Stream {
 public:
  Stream(std::vector<uint32_t> prompt, bool skip_special) : ids_(std::move(prompt)), skip_special_(skip_special) {}

  const std::vector<uint32_t>& ids() const { return ids_; }

  // `decoding` is a TableDecoding, or else a function of the ids and `skip_special_tokens`.
  nb::object step(nb::handle decoding, std::span<const uint32_t> added) {
    if (length_of(context_text_) == 0 && !ids_.empty()) {
      nb::object prompt = decode(decoding);
      if (!ends_inside_character(prompt)) take_as_context(std::move(prompt));
    }
    ids_.insert(ids_.end(), added.begin(), added.end());
    const nb::object text = decode(decoding);
    if (ends_inside_character(text)) return nb::none();
    const Py_ssize_t known = length_of(context_text_);
    if (PyUnicode_Tailmatch(text.ptr(), context_text_.ptr(), 0, known, -1) != 1) {
      if (utf8_size(text) <= utf8_size(context_text_)) return nb::none();
      // Servers look for the first words.
      PyErr_Format(PyExc_Exception,
                   "Invalid prefix encountered while decoding stream. Token ID: %u, Expected prefix: '%U', "
                   "Actual string: '%U'",
                   ids_.empty() ? 0 : ids_.back(), context_text_.ptr(), text.ptr());
      throw nb::python_error();
    }
    if (length_of(text) == known) return nb::none();
    ids_.erase(ids_.begin(), ids_.begin() + static_cast<ptrdiff_t>(std::exchange(context_size_, 0)));
    take_as_context(decode(decoding));
    return checked(PyUnicode_Substring(text.ptr(), known, length_of(text)));
  }

 private:
  nb::object decode(nb::handle decoding) const {
    if (nb::isinstance<TableDecoding>(decoding)) {
      return nb::cast<const TableDecoding&>(decoding).decode(ids_, skip_special_);
    }
    return nb::cast<nb::str>(decoding(std::vector(ids_), skip_special_));
  }

  void take_as_context(nb::object text) {
    context_text_ = std::move(text);
    context_size_ = ids_.size();
  }

  std::vector<uint32_t> ids_;  // the context, then those held back
  size_t context_size_ = 0;
  nb::object context_text_ = nb::str("");
  bool skip_special_;
};

}  // namespace

void bind_stream(nb::module_& module) {
  nb::class_<TableDecoding>(module, "TableDecoding").def(nb::init<nb::handle, std::string, size_t>());
  nb::class_<Stream>(module, "Stream")
      .def(nb::init<std::vector<uint32_t>, bool>())
      .def("ids", &Stream::ids)
      .def("copy", [](const Stream& self) { return self; })
      .def("step", [](Stream& self, nb::handle decoding, uint32_t id) { return self.step(decoding, {&id, 1}); })
      .def("step_many", [](Stream& self, nb::handle decoding, const std::vector<uint32_t>& ids) {
        return self.step(decoding, ids);
      });
}

}  // namespace tokenmill::python
