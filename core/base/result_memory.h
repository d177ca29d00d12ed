// Memory for the arrays that a call returns. They are written whole, and the caller keeps them for any length of time.
//
// Fresh pages are a third of the cost of a padded batch. So arrays of middle size share huge pages, and the last few
// that were dropped are used again. Only one thread at a time may call these.
#pragma once

#include <cstddef>

namespace tokenmill::memory {

struct Result {
  void* data;
  size_t size;  // at least what was asked for
};

Result allocate_result(size_t size);
void release_result(Result result);

}  // namespace tokenmill::memory
