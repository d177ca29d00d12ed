#include "python/encoding.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "base/result_memory.h"

namespace tokenmill::python {
namespace {

// The position of a name among an enumeration's, which are given in order.
template <class Enum>
Enum choose(std::string_view name, std::initializer_list<std::string_view> names) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) throw std::invalid_argument("unknown choice '" + std::string(name) + "'");
  return static_cast<Enum>(found - names.begin());
}

std::vector<TemplateSlot> read_slots(nb::handle items, int sequence_count) {
  std::vector<TemplateSlot> slots;
  for (const nb::handle item : items) {
    auto [sequence, id, type_id, overflow_type_id, text] =
        nb::cast<std::tuple<int, uint32_t, uint32_t, uint32_t, std::string>>(item);
    if (sequence < TemplateSlot::kSpecial || sequence >= sequence_count)
      throw nb::value_error("a template lacks a sequence");
    slots.push_back({sequence, id, type_id, overflow_type_id, std::move(text)});
  }
  return slots;
}

// `options` is an EncodeOptions of engine/options.py. None and False choose an option's first value.
RowOptions read_row_options(nb::handle options, nb::handle single, nb::handle pair, const std::vector<bool>& trims,
                            nb::handle pad) {
  const auto flag = [&](const char* key) {
    const int truth = PyObject_IsTrue(options.attr(key).ptr());
    return truth < 0 ? throw nb::python_error() : truth != 0;
  };
  const auto name = [&](const char* key) { return flag(key) ? nb::cast<std::string>(options.attr(key)) : ""; };
  const auto number = [&](const char* key) { return flag(key) ? nb::cast<size_t>(options.attr(key)) : 0; };
  RowOptions row_options;
  row_options.single = read_slots(single, 1);
  row_options.pair = read_slots(pair, 2);
  row_options.pad = read_slots(nb::make_tuple(pad), 0)[0];
  for (const bool keeps_prefix_space : trims) row_options.trims.push_back({keeps_prefix_space});
  row_options.added_token_mode = !flag("match_added_tokens")    ? AddedTokenMode::kNone
                                 : flag("split_special_tokens") ? AddedTokenMode::kNonSpecial
                                                                : AddedTokenMode::kAll;
  row_options.is_split_into_words = flag("is_split_into_words");
  row_options.single_threaded = flag("single_threaded");
  row_options.max_length = number("max_length");
  row_options.truncation = choose<Truncation>(name("truncation"), {"", "longest_first", "only_first", "only_second"});
  row_options.truncates_left = name("truncation_side") == "left";
  row_options.stride = number("stride");
  row_options.keeps_overflow = flag("return_overflowing_tokens");
  row_options.padding = choose<Padding>(name("padding"), {"", "longest", "max_length"});
  row_options.pad_multiple = number("pad_to_multiple_of");
  row_options.pads_left = name("padding_side") == "left";
  return row_options;
}

class BoundRows {
 public:
  BoundRows(nb::handle plan, std::shared_ptr<const Inputs> inputs, int detail)
      : owner_(nb::borrow(plan)),
        plan_(nb::cast<const Plan&>(plan)),
        inputs_(std::move(inputs)),
        rows_(plan_.rows(*inputs_, static_cast<Detail>(std::clamp(detail, 0, 3)))) {}

  // Encodes the same texts again, with another plan or in more detail.
  BoundRows* again(nb::handle plan, int detail) const { return new BoundRows(plan, inputs_, detail); }

  bool is_pair(size_t row) const { return rows_.is_pair(checked_row(row)); }
  size_t size() const { return rows_.size(); }
  nb::object lengths() const {
    return make_list(size(), [&](size_t row) { return nb::int_(rows_.length(row)); });
  }
  size_t longest() const {
    size_t most = 0;
    for (size_t row = 0; row < size(); ++row) most = std::max(most, rows_.length(row));
    return most;
  }
  nb::object samples() const {
    return make_list(size(), [&](size_t row) { return nb::int_(rows_.sample(row)); });
  }

  nb::object lists(std::string_view name) const { return plan_.lists(rows_, find(name)); }

  nb::object list(std::string_view name, size_t row) const { return plan_.list(rows_, find(name), checked_row(row)); }

  nb::object array(std::string_view name) const {
    const Column column = find(name);
    const size_t width = size() == 0 ? 0 : rows_.length(0), depth = column == Column::kOffsets ? 2 : 1;
    for (size_t row = 0; row < size(); ++row) {
      if (rows_.length(row) != width) throw nb::value_error("the rows differ in length: pad or truncate them");
    }
    auto* const result = new memory::Result(memory::allocate_result(size() * width * depth * sizeof(int64_t)));
    const nb::capsule owner(result, [](void* pointer) noexcept {
      memory::release_result(*std::unique_ptr<memory::Result>(static_cast<memory::Result*>(pointer)));
    });
    int64_t* const values = static_cast<int64_t*>(result->data);
    for (size_t row = 0; row < size(); ++row) rows_.write(column, row, values + row * width * depth);
    const size_t shape[] = {size(), width, depth};
    return nb::ndarray<nb::numpy, int64_t>(values, depth == 1 ? 2 : 3, shape, owner).cast();
  }

  // For each row, a label for each token: that of a span which it overlaps, or else `fallback`. Each sample has layers
  // of (start, end, label) spans. Those of one layer are in order, and a later span wins.
  using LabelledSpans = std::vector<std::tuple<uint32_t, uint32_t, int>>;
  nb::object labels(const std::vector<std::vector<LabelledSpans>>& layers_by_sample, int fallback) const {
    const Column column = find("offset_mapping");
    Buffer<uint32_t> offsets;
    std::vector<int> labels;
    return make_list(size(), [&](size_t row) {
      const size_t length = rows_.length(row);
      offsets.resize(2 * length);
      rows_.write(column, row, offsets.data());
      labels.assign(length, fallback);
      for (const LabelledSpans& spans : layers_by_sample.at(rows_.sample(row))) {
        auto first = spans.begin();
        for (size_t token = 0; token < length; ++token) {
          const uint32_t start = offsets[2 * token], end = offsets[2 * token + 1];
          while (first != spans.end() && std::get<1>(*first) <= start) ++first;
          for (auto span = first; span != spans.end() && std::get<0>(*span) < end; ++span) {
            labels[token] = std::get<2>(*span);
          }
        }
      }
      nb::object label;  // shared along a run
      return make_list(length, [&](size_t token) {
        if (token == 0 || labels[token] != labels[token - 1]) label = nb::int_(labels[token]);
        return label;
      });
    });
  }

  std::vector<std::string_view> tokens(size_t row) const {
    if (!rows_.has_tokens()) throw nb::value_error(kTooLittleDetail);
    return rows_.tokens(checked_row(row));
  }

 private:
  static constexpr char kTooLittleDetail[] = "these rows were encoded with too little detail";

  size_t checked_row(size_t row) const {
    if (row >= size()) throw nb::index_error("there is no such row");
    return row;
  }

  Column find(std::string_view name) const {
    const auto column = choose<Column>(name, {"input_ids", "token_type_ids", "attention_mask", "special_tokens_mask",
                                              "offset_mapping", "word_ids", "sequence_ids"});
    if (!rows_.has(column)) throw nb::value_error(kTooLittleDetail);
    return column;
  }

  nb::object owner_;
  const Plan& plan_;
  std::shared_ptr<const Inputs> inputs_;
  Rows rows_;
};

nb::object pre_tokenize(const BoundEncoder& self, nb::handle text) {
  Buffer<uint8_t> scratch;
  const auto words = self.core.compiled().pipeline.pre_tokenize(utf8_of(text, scratch));
  return make_list(words.size(), [&](size_t i) {
    return nb::make_tuple(words[i].text, nb::make_tuple(words[i].span.start, words[i].span.end));
  });
}

}  // namespace

void bind_encoding(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<PackedTexts>(module, "PackedTexts")
      .def(nb::init<const nb::list&>())
      .def("__len__", [](const PackedTexts& self) { return self.texts().size(); });

  nb::class_<BoundRows>(module, "Rows")
      .def("__len__", &BoundRows::size)
      .def("again", &BoundRows::again)
      .def("is_pair", &BoundRows::is_pair)
      .def("lengths", &BoundRows::lengths)
      .def("longest", &BoundRows::longest)
      .def("samples", &BoundRows::samples)
      .def("lists", &BoundRows::lists)
      .def("row", &BoundRows::list)
      .def("array", &BoundRows::array)
      .def("labels", &BoundRows::labels)
      .def("tokens", &BoundRows::tokens);

  nb::class_<Plan>(module, "Plan")
      .def("encode", &Plan::encode)
      .def("flat", &Plan::flat, "texts"_a, "offsets"_a)
      .def("count", &Plan::count)
      .def(
          "rows",
          [](nb::pointer_and_handle<Plan> self, nb::handle texts, nb::handle pairs, int detail) {
            return new BoundRows(self.h, std::make_shared<Inputs>(texts, pairs, self.p->is_split_into_words()), detail);
          },
          "texts"_a, "pairs"_a.none(), "detail"_a);

  nb::class_<BoundEncoder>(module, "Encoder")
      .def(nb::init<const nb::dict&>())
      .def(
          "plan",
          [](nb::handle self, nb::handle options, nb::handle single, nb::handle pair, const std::vector<bool>& trims,
             nb::handle pad, bool omits_repeats) {
            RowOptions row_options = read_row_options(options, single, pair, trims, pad);
            row_options.omits_repeats = omits_repeats;
            return new Plan(self, std::move(row_options));
          },
          "options"_a, "single"_a, "pair"_a, "trims"_a, "pad"_a, "omits_repeats"_a = false)
      .def("reseed", [](BoundEncoder& self, uint64_t seed) { self.core.reseed(seed); })
      .def("pre_tokenize", pre_tokenize);
}

}  // namespace tokenmill::python
