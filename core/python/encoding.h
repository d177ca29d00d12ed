// The encoding classes that Python sees.
#pragma once

#include <memory>

#include "python/inputs.h"

namespace tokenmill::python {

// One int object for each id, made on first use: lists of ids then cost no allocation for each token.
// Rows::kNone stands for None.
class SharedInts {
 public:
  explicit SharedInts(size_t count) : count_(count) {}
  ~SharedInts() {
    for (PyObject* object : objects_) Py_XDECREF(object);
  }

  nb::object get(size_t value) {
    if (value < objects_.size() && objects_[value]) [[likely]]
      return nb::borrow(objects_[value]);
    return make(value);
  }

  // Writes a new reference for each value.
  void write(std::span<const uint32_t> values, PyObject** items) {
    // Most of the time goes in waiting for the objects of rare ids, so all are asked for first.
    PyObject* const* const objects = objects_.data();
    const size_t count = objects_.size();
    for (const size_t value : values) memory::prefetch(value < count ? objects[value] : nullptr);
    for (const size_t value : values) {
      *items++ = value < count && objects[value] ? Py_NewRef(objects[value]) : get(value).release().ptr();
    }
  }

 private:
  nb::object make(size_t value) {
    if (value == static_cast<uint32_t>(Rows::kNone)) return nb::none();
    nb::object object = checked(PyLong_FromSize_t(value));
    if (objects_.empty()) objects_ = Buffer<PyObject*>::zeroed(count_);
    if (value < count_) objects_[value] = Py_NewRef(object.ptr());
    return object;
  }

  size_t count_;
  Buffer<PyObject*> objects_;
};

struct BoundEncoder : Bound<Encoder> {
  explicit BoundEncoder(const nb::dict& buffers) : Bound(buffers), ints(held.tables().id("largest_id") + 1) {}

  SharedInts ints;
};

// An encoder with one combination of options.
class Plan {
 public:
  Plan(nb::handle encoder, RowOptions options);

  bool is_split_into_words() const { return options_.is_split_into_words; }

  nb::object encode(nb::handle text) const;
  Rows rows(const Inputs& inputs, Detail detail) const;
  nb::tuple flat(nb::handle texts, bool with_offsets) const;
  nb::object count(nb::handle texts) const;

  nb::object lists(const Rows& rows, Column column) const;
  nb::object list(const Rows& rows, Column column, size_t row) const;

 private:
  void fill(PyObject* list, const Rows& rows, Column column, size_t row, Buffer<uint32_t>& values) const;
  Batch flat_batch(nb::handle texts, Detail detail, BatchRequest::Keep keep) const;

  nb::object owner_;
  BoundEncoder& encoder_;
  RowOptions options_;
  // Whether a row is just a text's tokens between fixed ids, so that no Rows are needed.
  bool is_plain_;
  std::vector<uint32_t> before_, after_;
};

}  // namespace tokenmill::python
