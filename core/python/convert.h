// Python's objects as the core's types, and back.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <deque>

#include "base/buffer.h"
#include "base/tables.h"
#include "run/text.h"

namespace tokenmill::python {

namespace nb = nanobind;

void bind_builders(nb::module_& module);
void bind_decoding(nb::module_& module);
void bind_encoding(nb::module_& module);
void bind_quick_encode(nb::module_& module);
void bind_stream(nb::module_& module);
void bind_strings(nb::module_& module);
void bind_training(nb::module_& module);

// Takes a new reference that a C API call returned, or raises that call's error.
inline nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

// The memory of an object with the buffer protocol, which stays put while this lives.
class HeldBuffer {
 public:
  explicit HeldBuffer(nb::handle object, int flags = PyBUF_SIMPLE) {
    if (PyObject_GetBuffer(object.ptr(), &view_, flags) != 0) throw nb::python_error();
  }
  HeldBuffer(const HeldBuffer&) = delete;
  ~HeldBuffer() { PyBuffer_Release(&view_); }

  Bytes bytes() const { return {static_cast<const uint8_t*>(view_.buf), static_cast<size_t>(view_.len)}; }
  const Py_buffer& view() const { return view_; }

 private:
  Py_buffer view_;
};

class HeldTables {
 public:
  explicit HeldTables(const nb::dict& buffers) {
    for (const auto [name, buffer] : buffers) map_[nb::cast<const char*>(name)] = held_.emplace_back(buffer).bytes();
  }
  HeldTables(const HeldTables&) = delete;

  Tables tables() const { return Tables(map_); }

 private:
  std::deque<HeldBuffer> held_;
  TableMap map_;
};

// A core object together with the tables that it points into.
template <class Core>
struct Bound {
  explicit Bound(const nb::dict& buffers) : held(buffers), core(held.tables()) {}

  HeldTables held;
  Core core;
};

// Points at the string's own memory, and never makes it build its UTF-8 copy.
inline Text text_of(PyObject* object) {
  if (!PyUnicode_Check(object)) {
    throw nb::type_error((std::string("a text must be a str, not ") + Py_TYPE(object)->tp_name).c_str());
  }
#if PY_VERSION_HEX < 0x030C0000
  if (PyUnicode_READY(object) != 0) throw nb::python_error();
#endif
  const auto kind = PyUnicode_KIND(object);
  const Text::Form form = PyUnicode_IS_ASCII(object)     ? Text::Form::kAscii
                          : kind == PyUnicode_1BYTE_KIND ? Text::Form::kLatin1
                          : kind == PyUnicode_2BYTE_KIND ? Text::Form::kUcs2
                                                         : Text::Form::kUcs4;
  return {PyUnicode_DATA(object), static_cast<size_t>(PyUnicode_GET_LENGTH(object)), form};
}

inline Bytes utf8_of(nb::handle object, Buffer<uint8_t>& scratch) {
  const Text text = text_of(object.ptr());
  return text.to_utf8(0, text.size, best_kernel(), scratch);
}

inline nb::object to_str(Bytes bytes, const char* errors = "strict") {
  return checked(PyUnicode_DecodeUTF8(view_of(bytes).data(), static_cast<Py_ssize_t>(bytes.size()), errors));
}

template <class Values>
nb::bytes to_bytes(const Values& values) {
  return nb::bytes(values.data(), values.size() * sizeof *values.data());
}

// A list whose item i is `make(i)`, a new reference.
template <class Make>
nb::object make_list(size_t size, Make make) {
  nb::object list = checked(PyList_New(static_cast<Py_ssize_t>(size)));
  PyObject** const items = PySequence_Fast_ITEMS(list.ptr());
  for (size_t i = 0; i < size; ++i) items[i] = make(i).release().ptr();
  return list;
}

// A NumPy array that takes the buffer over, with no copy.
template <class Element, class T>
nb::object to_array(Buffer<T> buffer, std::initializer_list<size_t> shape) {
  if (buffer.empty()) buffer.room(1);  // NumPy wants an address even for no elements
  auto* owned = new Buffer<T>(std::move(buffer));
  const nb::capsule owner(owned, [](void* pointer) noexcept { delete static_cast<Buffer<T>*>(pointer); });
  return nb::ndarray<nb::numpy, Element>(owned->data(), shape, owner).cast();
}

}  // namespace tokenmill::python
