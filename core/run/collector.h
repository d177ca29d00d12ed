// Joins the results of tasks in their order, though they finish in any. Each is copied once, by whichever thread
// learns where it belongs, and outside the lock.
#pragma once

#include <map>
#include <mutex>
#include <shared_mutex>

#include "run/batch.h"

namespace tokenmill {

class Collector {
 public:
  Collector(Batch& batch, const BatchRequest& request, size_t task_count)
      : batch_(batch), request_(request), task_count_(task_count) {}

  // Leaves `tokens` empty, with whatever memory there is to reuse.
  void deliver(size_t task, Tokens& tokens);

 private:
  struct Placed {
    Tokens tokens;
    size_t at;
  };

  size_t extend(size_t count);
  void copy(Placed& placed);

  Batch& batch_;
  const BatchRequest& request_;
  size_t task_count_;

  std::mutex order_;
  std::map<size_t, Tokens> early_;
  size_t next_task_ = 0;
  std::shared_mutex storage_;  // held alone while the arrays move
};

}  // namespace tokenmill
