// A decorator for `Tokenizer.encode`, which answers its commonest call without entering Python.
//
// That call is `encode(text)` or `encode(text, add_special_tokens=...)`, once `self._state.encode_plans` has a Plan
// for it. Any other goes to the decorated function, which also makes those plans.
#include "python/encoding.h"
// Python.h has to come first.
#include <structmember.h>

namespace tokenmill::python {
namespace {

struct QuickEncode {
  PyObject base;
  vectorcallfunc vectorcall;
  PyObject* function;
  PyObject* attributes;  // for functools.update_wrapper
  PyObject* weak_references;
};

PyObject *state_name, *plans_name, *keyword_name;

// A new reference, or null with no error set.
PyObject* find_plan(PyObject* const* arguments, size_t count, PyObject* keywords) {
  if (count != 2 || !PyUnicode_CheckExact(arguments[1])) return nullptr;
  if (keywords && (PyTuple_GET_SIZE(keywords) != 1 || PyTuple_GET_ITEM(keywords, 0) != keyword_name)) return nullptr;
  PyObject* const adds_special_tokens = keywords ? arguments[2] : Py_True;
  const nb::object state = nb::steal(PyObject_GetAttr(arguments[0], state_name));
  const nb::object plans = nb::steal(state.is_valid() ? PyObject_GetAttr(state.ptr(), plans_name) : nullptr);
  if (plans.is_valid() && PyDict_CheckExact(plans.ptr()) && PyBool_Check(adds_special_tokens)) {
    return Py_XNewRef(PyDict_GetItemWithError(plans.ptr(), adds_special_tokens));
  }
  PyErr_Clear();
  return nullptr;
}

PyObject* call(PyObject* self, PyObject* const* arguments, size_t flagged_count, PyObject* keywords) {
  const nb::object plan = nb::steal(find_plan(arguments, PyVectorcall_NARGS(flagged_count), keywords));
  try {
    if (plan.is_valid() && nb::isinstance<Plan>(plan))
      return nb::inst_ptr<Plan>(plan)->encode(arguments[1]).release().ptr();
  } catch (nb::python_error& error) {
    error.restore();
    return nullptr;
  } catch (const std::exception&) {
    // Fall through: the Python method hits the same error, and raises it as the right Python exception.
  }
  return PyObject_Vectorcall(reinterpret_cast<QuickEncode*>(self)->function, arguments, flagged_count, keywords);
}

PyObject* create(PyTypeObject* type, PyObject* arguments, PyObject*) {
  PyObject* function;
  if (!PyArg_ParseTuple(arguments, "O", &function)) return nullptr;
  auto* const self = reinterpret_cast<QuickEncode*>(type->tp_alloc(type, 0));
  if (self) self->vectorcall = call, self->function = Py_NewRef(function);
  return reinterpret_cast<PyObject*>(self);
}

void destroy(PyObject* object) {
  PyTypeObject* const type = Py_TYPE(object);
  PyObject_ClearWeakRefs(object);
  Py_XDECREF(reinterpret_cast<QuickEncode*>(object)->function);
  Py_XDECREF(reinterpret_cast<QuickEncode*>(object)->attributes);
  type->tp_free(object);
  Py_DECREF(type);
}

PyObject* bind(PyObject* self, PyObject* instance, PyObject*) {
  return instance && instance != Py_None ? PyMethod_New(self, instance) : Py_NewRef(self);
}

// It is pickled by name, as a function is.
PyObject* reduce(PyObject* self, PyObject*) { return PyObject_GetAttrString(self, "__qualname__"); }

}  // namespace

void bind_quick_encode(nb::module_& module) {
  state_name = checked(PyUnicode_InternFromString("_state")).release().ptr();
  plans_name = checked(PyUnicode_InternFromString("encode_plans")).release().ptr();
  keyword_name = checked(PyUnicode_InternFromString("add_special_tokens")).release().ptr();
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(QuickEncode, vectorcall), READONLY, nullptr},
      {"__dictoffset__", T_PYSSIZET, offsetof(QuickEncode, attributes), READONLY, nullptr},
      {"__weaklistoffset__", T_PYSSIZET, offsetof(QuickEncode, weak_references), READONLY, nullptr},
      {}};
  static PyGetSetDef properties[] = {{"__dict__", PyObject_GenericGetDict, nullptr, nullptr, nullptr}, {}};
  static PyMethodDef methods[] = {{"__reduce__", reduce, METH_NOARGS, nullptr}, {}};
  PyType_Slot slots[] = {{Py_tp_new, reinterpret_cast<void*>(create)},
                         {Py_tp_dealloc, reinterpret_cast<void*>(destroy)},
                         {Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                         {Py_tp_descr_get, reinterpret_cast<void*>(bind)},
                         {Py_tp_members, members},
                         {Py_tp_getset, properties},
                         {Py_tp_methods, methods},
                         {}};
  PyType_Spec spec = {
      "tokenmill._core.QuickEncode", sizeof(QuickEncode), 0,
      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_METHOD_DESCRIPTOR, slots};
  module.attr("QuickEncode") = checked(PyType_FromSpec(&spec));
}

}  // namespace tokenmill::python
