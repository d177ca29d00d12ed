// From ids to tokens and text.
#include "model/vocabulary.h"
#include "python/convert.h"
#include "run/decoder.h"

namespace tokenmill::python {
namespace {

template <class Integer>
uint32_t checked_id(Integer value) {
  if (!std::in_range<uint32_t>(value)) throw std::overflow_error("a token id must be between 0 and 4,294,967,295");
  return static_cast<uint32_t>(value);
}

uint32_t id_of(PyObject* object) {
  int overflow = 0;
  const long long value = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (value == -1 && PyErr_Occurred()) throw nb::python_error();
  return checked_id(value);
}

// Reads the one-dimensional integer arrays that are common, and says whether this was one.
bool read_id_array(nb::handle object, Buffer<uint32_t>& ids) {
  const HeldBuffer held(object, PyBUF_RECORDS_RO);
  const Py_buffer& view = held.view();
  const std::string_view format = view.format;
  const bool is_signed = format == "i" || format == "l" || format == "q";
  if (view.ndim != 1 || !(is_signed || (format == "I" && view.itemsize == 4))) return false;
  ids.resize(static_cast<size_t>(view.shape[0]));
  const char* at = static_cast<const char*>(view.buf);
  for (uint32_t& id : ids) {
    id = !is_signed ? load<uint32_t>(at) : checked_id(view.itemsize == 8 ? load<int64_t>(at) : load<int32_t>(at));
    at += view.strides[0];
  }
  return true;
}

void read_ids(nb::handle object, Buffer<uint32_t>& ids) {
  if (!PyList_Check(object.ptr()) && PyObject_CheckBuffer(object.ptr()) && read_id_array(object, ids)) return;
  const nb::object items = checked(PySequence_Fast(object.ptr(), "token ids must be a sequence of integers"));
  ids.clear();
  // An item's __index__ can change the list, so its size is read anew each time.
  for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(items.ptr()); ++i) {
    PyObject* const item = PySequence_Fast_GET_ITEM(items.ptr(), i);
    ids.push_back(PyLong_CheckExact(item) ? id_of(item) : id_of(nb::borrow(item).ptr()));
  }
}

nb::object decode_rows(const Bound<Decoder>& self, nb::handle rows, bool skip_special, const char* errors) {
  const nb::object fixed_rows = checked(PySequence_Tuple(rows.ptr()));
  Buffer<uint32_t> ids;
  Buffer<uint8_t> bytes;
  return make_list(nb::len(fixed_rows), [&](size_t row) {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    read_ids(PyTuple_GET_ITEM(fixed_rows.ptr(), row), ids);
    self.core.decode(ids, skip_special, bytes);
    return to_str(bytes.view(), errors);
  });
}

// Raises KeyError, in tiktoken's words, for an id that `decode_rows` would skip.
nb::object decode_bytes(const Bound<Decoder>& self, nb::handle given) {
  Buffer<uint32_t> ids;
  Buffer<uint8_t> bytes;
  read_ids(given, ids);
  for (const uint32_t id : ids) {
    if (!self.core.token_bytes(id)) throw nb::key_error(("Invalid token for decoding: " + std::to_string(id)).c_str());
  }
  self.core.decode(ids, false, bytes);
  return to_bytes(bytes);
}

// Unlike a text, a token is small enough to let Python keep its UTF-8.
Bytes token_utf8(nb::handle token) {
  if (!PyUnicode_Check(token.ptr())) {
    throw nb::type_error((std::string("a token must be a str, not ") + Py_TYPE(token.ptr())->tp_name).c_str());
  }
  Py_ssize_t size;
  const char* const data = PyUnicode_AsUTF8AndSize(token.ptr(), &size);
  if (data == nullptr) throw nb::python_error();
  return bytes_of({data, static_cast<size_t>(size)});
}

// The dict's value for the key, or an invalid object.
nb::object find_in(const nb::dict& dict, nb::handle key) {
  PyObject* const value = PyDict_GetItemWithError(dict.ptr(), key.ptr());
  if (value == nullptr && PyErr_Occurred()) throw nb::python_error();
  return nb::borrow(value);
}

// A list of `convert(item)` for each item of an iterable.
template <class Convert>
nb::object convert_each(nb::handle iterable, Convert convert) {
  const nb::object items = checked(PySequence_Tuple(iterable.ptr()));
  return make_list(nb::len(items), [&](size_t i) { return convert(PyTuple_GET_ITEM(items.ptr(), i)); });
}

// The id of one token, or a list for several. `added` has the ids of the added tokens.
nb::object ids_of(const Bound<Vocabulary>& self, const nb::dict& added, nb::handle tokens, nb::handle unknown) {
  const auto convert = [&](nb::handle token) -> nb::object {
    const Bytes text = token_utf8(token);
    if (nb::object id = find_in(added, token); id.is_valid()) return id;
    const uint32_t id = self.core.id_of(text);
    return id == kNoId ? nb::borrow(unknown) : nb::object(nb::int_(id));
  };
  return PyUnicode_Check(tokens.ptr()) ? convert(tokens) : convert_each(tokens, convert);
}

// The token of one id, or a list for several, each of which goes through `int()`. `added` has the added tokens by id.
nb::object tokens_of(const Bound<Vocabulary>& self, const nb::dict& added, nb::handle ids) {
  const auto convert = [&](nb::handle given) -> nb::object {
    const nb::object id = checked(PyNumber_Long(given.ptr()));
    if (nb::object token = find_in(added, id); token.is_valid()) return token;
    const std::optional<Bytes> token = self.core.token_of(id_of(id.ptr()));
    return token ? to_str(*token) : nb::none();
  };
  return PyLong_Check(ids.ptr()) ? convert(ids) : convert_each(ids, convert);
}

// Decodes tokens through their ids.
struct TokenDecoder {
  nb::object decode(nb::handle tokens, nb::handle errors) const {
    if (!PyList_Check(tokens.ptr()) && !PyTuple_Check(tokens.ptr())) return fallback(tokens, errors);
    Buffer<uint32_t> ids;
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(tokens.ptr()); ++i) {
      const nb::object token = nb::borrow(PySequence_Fast_GET_ITEM(tokens.ptr(), i));
      const Bytes text = token_utf8(token);
      const nb::object known = find_in(exceptions, token);
      ids.push_back(!known.is_valid() ? vocabulary->core.id_of(text) : known.is_none() ? kNoId : id_of(known.ptr()));
      if (ids.back() == kNoId) return fallback(tokens, errors);
    }
    Buffer<uint8_t> bytes;
    decoder->core.decode(ids, false, bytes);
    const nb::object text = to_str(bytes.view(), nb::cast<const char*>(errors));
    return finish.is_none() ? text : finish(text, errors);
  }

  const Bound<Decoder>* decoder;
  const Bound<Vocabulary>* vocabulary;
  nb::dict exceptions;  // overrules the vocabulary for some tokens, with an id or None
  nb::object finish;    // None, or what runs on the joined text
  nb::object fallback;  // decodes a list in which some token has no id
};

void bind_token_decoder(nb::module_& module) {
  nb::class_<TokenDecoder>(module, "TokenDecoder")
      .def(nb::init<const Bound<Decoder>*, const Bound<Vocabulary>*, nb::dict, nb::object, nb::object>(), nb::arg(),
           nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>())
      .def("decode", &TokenDecoder::decode, nb::arg("tokens"), nb::arg("errors") = nb::str("replace"));
}

void bind_vocabulary(nb::module_& module) {
  using Self = Bound<Vocabulary>;
  nb::class_<Self>(module, "Vocabulary")
      .def(nb::init<const nb::dict&>())
      .def("ids_of", ids_of, nb::arg(), nb::arg().none(), nb::arg().none())
      .def("tokens_of", tokens_of)
      .def("id_of",
           [](const Self& self, nb::handle token) -> nb::object {
             const uint32_t id = self.core.id_of(token_utf8(token));
             return id == kNoId ? nb::none() : nb::object(nb::int_(id));
           })
      .def("token_of",
           [](const Self& self, nb::handle id) -> nb::object {
             const std::optional<Bytes> token = self.core.token_of(id_of(id.ptr()));
             return token ? to_str(*token) : nb::none();
           })
      .def("to_dict", [](const Self& self) {
        nb::dict ids;
        const StringList& tokens = self.core.tokens();
        for (size_t i = 0; i < tokens.size(); ++i) ids[to_str(tokens[i])] = self.core.id_of(tokens[i]);
        return ids;
      });
}

}  // namespace

void bind_decoding(nb::module_& module) {
  bind_vocabulary(module);
  bind_token_decoder(module);
  nb::class_<Bound<Decoder>>(module, "Decoder")
      .def(nb::init<const nb::dict&>())
      .def("decode_rows", decode_rows)
      .def("decode_bytes", decode_bytes)
      .def("kept_ids",
           [](const Bound<Decoder>& self, nb::handle given, bool skip_special) {
             Buffer<uint32_t> ids;
             Buffer<uint8_t> bytes;
             read_ids(given, ids);
             self.core.decode(ids, skip_special, bytes);
             return make_list(ids.size(), [&](size_t i) { return nb::int_(ids[i]); });
           })
      .def("token_bytes", [](const Bound<Decoder>& self, nb::handle id) -> nb::object {
        const std::optional<Bytes> bytes = self.core.token_bytes(id_of(id.ptr()));
        return bytes ? nb::object(to_bytes(*bytes)) : nb::none();
      });
}

}  // namespace tokenmill::python
