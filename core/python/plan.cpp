#include <chrono>

#include "python/encoding.h"
#include "python/gil_release.h"

namespace tokenmill::python {
namespace {

// Below this many characters, letting go of the GIL costs more than the work.
constexpr size_t kSmallInput = 4096;

// Calls `work(poll)`, without the GIL if the input is large. `poll` lets Ctrl-C through.
template <class Work>
auto run_without_gil(const Inputs& inputs, Work work) {
  if (inputs.units < kSmallInput) return work(std::function<void()>());
  using Clock = std::chrono::steady_clock;
  GilRelease released;
  return work([&released, last = Clock::now()]() mutable {
    if (Clock::now() - last < std::chrono::milliseconds(100)) return;
    released.check_signals();
    last = Clock::now();
  });
}

}  // namespace

Plan::Plan(nb::handle encoder, RowOptions options)
    : owner_(nb::borrow(encoder)), encoder_(nb::cast<BoundEncoder&>(encoder)), options_(std::move(options)) {
  size_t sequences = 0;
  for (const TemplateSlot& slot : options_.single) {
    if (slot.sequence != TemplateSlot::kSpecial) {
      ++sequences;
    } else {
      (sequences == 0 ? before_ : after_).push_back(slot.id);
    }
  }
  is_plain_ = sequences == 1 && options_.truncation == Truncation::kNone && options_.padding == Padding::kNone &&
              !options_.is_split_into_words && !options_.omits_repeats;
}

nb::object Plan::encode(nb::handle object) const {
  if (!is_plain_ || text_of(object.ptr()).size >= kSmallInput) {
    const Inputs inputs(nb::make_tuple(object), nb::none(), options_.is_split_into_words);
    return lists(rows(inputs, Detail::kIds), Column::kIds)[0];
  }
  const Encoder& encoder = encoder_.core;
  const Text text = text_of(object.ptr());
  const Encoder::Lease worker = encoder.lease();
  Buffer<uint32_t>& ids = worker->tokens.ids;
  ids.clear();
  for (const uint32_t id : before_) ids.push_back(id);
  worker->pieces.prepare(Detail::kIds, options_.added_token_mode);
  if (!encoder.compiled().may_cache) worker->pieces.seed(encoder.take_seeds(1));
  // A whole text cannot fail.
  std::ignore =
      worker->pieces.encode({text.to_utf8(0, text.size, encoder.compiled().kernel, worker->utf8)}, worker->tokens);
  for (const uint32_t id : after_) ids.push_back(id);
  nb::object list = checked(PyList_New(static_cast<Py_ssize_t>(ids.size())));
  encoder_.ints.write(ids.view(), PySequence_Fast_ITEMS(list.ptr()));
  return list;
}

Rows Plan::rows(const Inputs& inputs, Detail detail) const {
  return run_without_gil(inputs, [&](std::function<void()> poll) {
    return Rows(encoder_.core, options_, inputs.texts, inputs.samples, detail, std::move(poll));
  });
}

nb::object Plan::lists(const Rows& rows, Column column) const {
  // All lists are made before any is filled. Making one can start the garbage collector, which walks the others' items.
  nb::object lists = make_list(
      rows.size(), [&](size_t row) { return checked(PyList_New(static_cast<Py_ssize_t>(rows.length(row)))); });
  Buffer<uint32_t> values;
  for (size_t row = 0; row < rows.size(); ++row) fill(PyList_GET_ITEM(lists.ptr(), row), rows, column, row, values);
  return lists;
}

nb::object Plan::list(const Rows& rows, Column column, size_t row) const {
  nb::object list = checked(PyList_New(static_cast<Py_ssize_t>(rows.length(row))));
  Buffer<uint32_t> values;
  fill(list.ptr(), rows, column, row, values);
  return list;
}

void Plan::fill(PyObject* list, const Rows& rows, Column column, size_t row, Buffer<uint32_t>& values) const {
  values.resize(column == Column::kOffsets ? 2 * rows.length(row) : rows.length(row));
  rows.write(column, row, values.data());
  PyObject** items = PySequence_Fast_ITEMS(list);
  SharedInts& ints = encoder_.ints;
  if (column == Column::kIds || column == Column::kWordIds) return ints.write(values.view(), items);
  if (column == Column::kOffsets) {
    for (size_t i = 0; i < values.size(); i += 2) {
      *items = checked(PyTuple_Pack(2, ints.get(values[i]).ptr(), ints.get(values[i + 1]).ptr())).release().ptr();
      // A pair of ints is in no cycle, and millions of tracked ones keep the collector busy.
      PyObject_GC_UnTrack(*items++);
    }
    return;
  }
  // The other columns are runs of one value.
  for (auto run = values.begin(); run != values.end();) {
    const auto end = std::find_if(run, values.end(), [&](uint32_t value) { return value != *run; });
    const nb::object item = ints.get(*run);
    items = std::fill_n(items, end - run, item.ptr());
    for (; run != end; ++run) Py_INCREF(item.ptr());
  }
}

Batch Plan::flat_batch(nb::handle texts, Detail detail, BatchRequest::Keep keep) const {
  const Inputs inputs(texts, nb::none(), options_.is_split_into_words);
  if (is_plain_) {
    const auto trims = detail == Detail::kIds ? std::span<const Trim>() : std::span(options_.trims);
    return run_without_gil(inputs, [&](std::function<void()> poll) {
      return encode_batch(encoder_.core, inputs.texts,
                          {.detail = detail,
                           .added_token_mode = options_.added_token_mode,
                           .keep = keep,
                           .before = before_,
                           .after = after_,
                           .trims = trims,
                           .counts_spaces = !trims.empty(),
                           .single_threaded = options_.single_threaded,
                           .poll = std::move(poll)});
    });
  }
  const Rows laid_out = rows(inputs, detail);
  Batch batch;
  batch.starts.push_back(0);
  for (size_t row = 0; row < laid_out.size(); ++row) {
    batch.starts.push_back(batch.starts.back() + static_cast<int64_t>(laid_out.length(row)));
  }
  if (keep == BatchRequest::Keep::kCounts) return batch;
  batch.tokens.ids.resize(static_cast<size_t>(batch.starts.back()));
  if (detail != Detail::kIds) batch.spans.resize(batch.tokens.ids.size());
  for (size_t row = 0; row < laid_out.size(); ++row) {
    laid_out.write(Column::kIds, row, batch.tokens.ids.data() + batch.starts[row]);
    if (detail == Detail::kIds) continue;
    laid_out.write(Column::kOffsets, row, reinterpret_cast<uint32_t*>(batch.spans.data() + batch.starts[row]));
  }
  return batch;
}

nb::tuple Plan::flat(nb::handle texts, bool with_offsets) const {
  Batch batch = flat_batch(texts, with_offsets ? Detail::kOffsets : Detail::kIds, BatchRequest::Keep::kIdsAndSpans);
  const size_t tokens = batch.tokens.ids.size(), starts = batch.starts.size();
  return nb::make_tuple(to_array<uint32_t>(std::move(batch.tokens.ids), {tokens}),
                        to_array<int64_t>(std::move(batch.starts), {starts}),
                        with_offsets ? to_array<uint32_t>(std::move(batch.spans), {tokens, 2}) : nb::none());
}

nb::object Plan::count(nb::handle texts) const {
  Buffer<int64_t> counts = std::move(flat_batch(texts, Detail::kIds, BatchRequest::Keep::kCounts).starts);
  const size_t size = counts.size() - 1;
  for (size_t i = 0; i < size; ++i) counts[i] = counts[i + 1] - counts[i];
  return to_array<int64_t>(std::move(counts), {size});
}

}  // namespace tokenmill::python
