// Long work that is shared among threads, reports its progress and can be interrupted.
#pragma once

#include <algorithm>
#include <atomic>
#include <exception>
#include <functional>

#include "run/pool.h"

namespace tokenmill::train {

// Called often, on the caller's thread, with the share of the work that is done. It stops the work by throwing.
using Progress = std::function<void(double done)>;

// Calls `work(task, thread)` for each task below `count`, with `thread` below `threads`, and `poll()` in between.
template <class Work, class Poll>
void run_tasks(size_t count, size_t threads, Work work, Poll poll) {
  std::atomic<size_t> next_task = 0, next_thread = 0;
  std::atomic<bool> has_failed = false;
  std::exception_ptr failure;
  pool::run(std::min(threads, count), [&](bool is_caller) {
    try {
      const size_t thread = next_thread++;
      for (size_t task; (task = next_task++) < count;) {
        work(task, thread);
        if (is_caller) poll();
      }
    } catch (...) {
      next_task = count;
      if (!has_failed.exchange(true)) failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace tokenmill::train
