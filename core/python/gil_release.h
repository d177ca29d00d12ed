// Releases the GIL for as long as it lives.
#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <exception>
#include <thread>

namespace tokenmill::python {

class GilRelease {
 public:
  GilRelease() : state_(PyEval_SaveThread()) {}
  GilRelease(const GilRelease&) = delete;
  ~GilRelease() { attach(); }

  // Throws what a signal's handler raises, such as KeyboardInterrupt.
  void check_signals() {
    attach();
    const auto raised = PyErr_CheckSignals() != 0 ? std::make_exception_ptr(nanobind::python_error()) : nullptr;
    state_ = PyEval_SaveThread();
    if (raised) std::rethrow_exception(raised);
  }

 private:
  void attach() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      // Python is shutting down, and ends this daemon thread by unwinding its stack. That would abort the process, so
      // the thread sleeps instead, as Python itself arranges from 3.14 on.
      while (true) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  }

  PyThreadState* state_;
};

}  // namespace tokenmill::python
