#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <chrono>

#include "python/encoding.h"
#include "python/gil_release.h"
#include "train/bpe_trainer.h"
#include "train/unigram_trainer.h"
#include "train/word_counter.h"

namespace tokenmill::python {
namespace {

using train::Progress;
using train::WordCounter;
using train::Words;

// Calls `work(progress)` without the GIL. Ten times a second, `progress` lets Ctrl-C through and calls `show`.
template <class Work>
auto with_progress(nb::handle show, Work work) {
  using Clock = std::chrono::steady_clock;
  std::optional<GilRelease> released(std::in_place);
  return work(Progress([&, last = Clock::now()](double done) mutable {
    if (Clock::now() - last < std::chrono::milliseconds(100)) return;
    released.reset();
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (show.is_valid()) show(done);
    released.emplace();
    last = Clock::now();
  }));
}

nb::dict characters(const Words& words) {
  const std::vector<Words::PositionCounts> counts =
      with_progress({}, [&](const Progress&) { return words.characters(); });
  nb::dict found;
  for (size_t code = 0; code < counts.size(); ++code) {
    if (counts[code] == Words::PositionCounts{}) continue;
    const auto [only, first, inner, last] = counts[code];
    found[checked(PyUnicode_FromOrdinal(static_cast<int>(code)))] = nb::make_tuple(only, first, inner, last);
  }
  return found;
}

nb::object most_frequent(const Words& words, size_t limit) {
  const std::vector<uint32_t> order = with_progress({}, [&](const Progress&) { return words.most_frequent(limit); });
  return make_list(order.size(),
                   [&](size_t i) { return nb::make_tuple(to_str(words[order[i]]), words.count(order[i])); });
}

nb::object usage(const Words& words, const nb::dict& buffers, size_t id_count) {
  const HeldTables held(buffers);
  const std::unique_ptr<Model> model = make_model(held.tables().group("model"));
  auto uses = with_progress({}, [&](const Progress& progress) { return words.usage(*model, id_count, progress); });
  return to_array<uint64_t>(std::move(uses), {id_count});
}

nb::object learn_merges(const Words& words, const nb::dict& buffers, size_t wanted, uint32_t first_id,
                        std::vector<uint32_t> frozen, std::string prefix, std::string suffix, uint64_t min_count,
                        size_t max_chars, nb::handle show) {
  const HeldTables held(buffers);
  const std::unique_ptr<Model> model = make_model(held.tables().group("model"));
  const Vocabulary vocabulary(held.tables().group("vocabulary"));
  const train::MergeRules rules = {wanted,   first_id, frozen, prefix, suffix, std::max<uint64_t>(min_count, 1),
                                   max_chars};
  const std::vector<train::Merge> merges = with_progress(
      show, [&](const Progress& progress) { return train::learn_merges(words, *model, vocabulary, rules, progress); });
  return make_list(merges.size(),
                   [&](size_t i) { return nb::make_tuple(merges[i].left, merges[i].right, merges[i].token); });
}

auto learn_unigram(const Words& words, size_t wanted,
                   const std::vector<std::pair<std::string, std::optional<double>>>& given,
                   std::vector<std::string> forbidden, uint32_t max_chars, nb::handle show) {
  train::UnigramRules rules = {wanted, {}, std::move(forbidden), max_chars};
  for (const auto& [text, score] : given) rules.given.push_back({text, score});
  return with_progress(show, [&](const Progress& progress) { return train::learn_unigram(words, rules, progress); });
}

}  // namespace

void bind_training(nb::module_& module) {
  using namespace nb::literals;

  nb::class_<Words>(module, "Words")
      .def("__len__", &Words::size)
      .def("characters", characters)
      .def("most_frequent", most_frequent)
      .def("usage", usage)
      .def("learn_merges", learn_merges, "model"_a, "wanted"_a, "first_id"_a, "frozen"_a, "prefix"_a, "suffix"_a,
           "min_count"_a, "max_chars"_a, "show"_a)
      .def("learn_unigram", learn_unigram, "wanted"_a, "given"_a, "forbidden"_a, "max_chars"_a, "show"_a);

  nb::class_<WordCounter>(module, "WordCounter")
      .def(
          "__init__",
          [](WordCounter* self, const BoundEncoder& encoder, size_t budget) {
            new (self) WordCounter(encoder.core, budget);
          },
          nb::keep_alive<1, 2>())
      .def("add",
           [](WordCounter& self, nb::handle texts) {
             const Inputs inputs(texts, nb::none(), false);
             with_progress({}, [&](const Progress& progress) { self.add(inputs.texts, progress); });
           })
      .def("finish",
           [](WordCounter& self) {
             return with_progress({}, [&](const Progress& progress) { return self.finish(progress); });
           })
      .def_prop_ro("dropped", &WordCounter::dropped);
}

}  // namespace tokenmill::python
