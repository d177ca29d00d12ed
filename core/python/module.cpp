#include "base/hash.h"
#include "fast/word_cache.h"
#include "python/convert.h"
#include "run/pool.h"

NB_MODULE(_core, module) {
  using namespace tokenmill;
  using namespace tokenmill::python;

  // Tokenizers are routinely alive when the interpreter exits.
  nb::set_leak_warnings(false);
  nb::register_exception_translator([](const std::exception_ptr& error, void*) {
    try {
      std::rethrow_exception(error);
    } catch (const LoneSurrogate& surrogate) {
      PyErr_SetString(PyExc_TypeError, surrogate.what());
    }
  });

  module.attr("KERNEL") = best_kernel().name;
  module.def("thread_count", pool::thread_count);
  module.def("set_thread_count", pool::set_thread_count);
  module.def("reset_after_fork", pool::reset_after_fork);
  module.def("set_word_cache_budget", WordCache::set_budget);
  module.def("checksum", [](nb::handle data) { return checksum(HeldBuffer(data).bytes()); });

  bind_builders(module);
  bind_decoding(module);
  bind_encoding(module);
  bind_quick_encode(module);
  bind_stream(module);
  bind_strings(module);
  bind_training(module);
}
