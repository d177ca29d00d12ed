// What the compiler asks of the core: the tables whose building cost grows with the vocabulary.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <string>

#include "base/lexicon.h"
#include "base/trie.h"
#include "exact/charsmap.h"
#include "exact/graphemes.h"
#include "exact/pipeline.h"
#include "model/merge_table.h"
#include "python/convert.h"

namespace tokenmill::python {
namespace {

nb::dict with_values(const nb::dict& keys, nb::handle values) {
  nb::dict buffers;
  buffers.update(keys);
  buffers["values"] = values;
  return buffers;
}

nb::bytes build_lexicon(const nb::dict& keys, nb::handle values) {
  const HeldTables held(with_values(keys, values));
  return to_bytes(Lexicon::build(StringList(held.tables()), held.tables().array<uint32_t>("values")));
}

// Over characters where `keys` also holds an alphabet, else over bytes.
nb::bytes build_trie(const nb::dict& keys, nb::handle values) {
  const HeldTables held(with_values(keys, values));
  const Tables tables = held.tables();
  const auto ids = tables.array<uint32_t>("values");
  if (!tables.has("label_count")) return to_bytes(Trie::build(StringList(tables), ids));
  const auto label_count = static_cast<size_t>(tables.number("label_count"));
  const Trie::Alphabet alphabet(tables.group("alphabet"), [&](size_t label) { return label < label_count; });
  return to_bytes(Trie::build(StringList::of_text(tables), ids, label_count, &alphabet));
}

// Three ids for each merge: of its left part, its right part, and what they make once the right one has lost its first
// `skipped` bytes. A token that the lexicon lacks gets kNoId.
nb::bytes find_merge_ids(const nb::dict& lexicon_tables, const nb::list& merges, size_t skipped) {
  constexpr size_t kBatch = 64;
  const HeldTables held(lexicon_tables);
  const Lexicon lexicon(held.tables());
  std::vector<uint32_t> ids(3 * merges.size());
  std::array<std::string, 3 * kBatch> tokens;
  std::array<Bytes, 3 * kBatch> keys;
  std::array<uint64_t, 3 * kBatch> hashes;
  Buffer<uint8_t> scratch;
  for (size_t first = 0; first < merges.size(); first += kBatch) {
    const size_t count = 3 * std::min(kBatch, merges.size() - first);
    for (size_t i = 0; i < count; i += 3) {
      const auto pair = nb::cast<nb::tuple>(merges[first + i / 3]);
      if (pair.size() != 2) throw nb::type_error("a merge must have two parts");
      for (size_t side = 0; side < 2; ++side) tokens[i + side] = view_of(utf8_of(pair[side], scratch));
      tokens[i + 2].assign(tokens[i]).append(tokens[i + 1], std::min(skipped, tokens[i + 1].size()));
    }
    for (size_t i = 0; i < count; ++i) keys[i] = {reinterpret_cast<const uint8_t*>(tokens[i].data()), tokens[i].size()};
    lexicon.find_all({keys.data(), count}, hashes.data(), &ids[3 * first]);
  }
  return to_bytes(ids);
}

nb::dict build_merge_table(const nb::dict& columns) {
  const HeldTables held(columns);
  const auto column = [&](const char* name) { return held.tables().array<uint32_t>(name); };
  const auto lefts = column("lefts"), rights = column("rights"), merged = column("merged"), ranks = column("ranks");
  std::vector<MergeTable::Merge> merges;
  for (size_t i = 0; i < lefts.size(); ++i) merges.push_back({lefts[i], rights[i], merged[i], ranks[i]});
  const auto built = MergeTable::build(merges);
  nb::dict tables;
  tables["pilots"] = to_bytes(built.pilots);
  tables["slots"] = to_bytes(built.slots);
  tables["merged"] = to_bytes(built.merged);
  return tables;
}

// For each word, the id of the one token that the model makes of all of it, or kNoId.
nb::bytes find_single_tokens(const nb::dict& model_tables, const nb::dict& word_tables) {
  const HeldTables held_model(model_tables), held_words(word_tables);
  const std::unique_ptr<Model> model = make_model(held_model.tables());
  const StringList words(held_words.tables());
  std::vector<uint32_t> ids(words.size(), kNoId);
  std::vector<Bytes> all_words;
  for (size_t i = 0; i < words.size(); ++i) {
    if (!words[i].empty()) all_words.push_back(words[i]);
  }
  const std::unique_ptr<Segmenter> segmenter = model->make_segmenter();
  segmenter->encode(all_words);
  for (size_t i = 0, encoded = 0; i < words.size(); ++i) {
    const auto tokens = words[i].empty() ? std::span<const Subword>() : segmenter->tokens_of(encoded++);
    if (tokens.size() == 1 && tokens[0].end == words[i].size()) ids[i] = tokens[0].id;
  }
  return to_bytes(ids);
}

nb::tuple summarize_charsmap(nb::handle blob) {
  const HeldBuffer held(blob);
  const Charsmap::Summary summary = Charsmap(held.bytes()).summarize();
  nb::dict images;
  for (const auto& [code, image] : summary.single_keys) images[nb::int_(uint32_t{code})] = to_str(image);
  return nb::make_tuple(images, std::vector<uint32_t>(summary.continuing.begin(), summary.continuing.end()));
}

// A chain of rewrites on its own, for normalizing added tokens and for decoders.
struct Rewriter {
  explicit Rewriter(const Tables& tables) : rewrites(make_rewrites(tables)) {}

  nb::object apply(nb::handle text) const {
    Buffer<uint8_t> scratch;
    std::vector<Draft> drafts(rewrites.size());
    PieceState piece;
    Passage passage = {utf8_of(text, scratch), nullptr, true, true};
    for (size_t i = 0; i < rewrites.size() && !passage.text.empty(); ++i) {
      passage = rewrites[i]->apply(passage, drafts[i], piece);
    }
    return to_str(passage.text);
  }

  std::vector<std::unique_ptr<Rewrite>> rewrites;
};

}  // namespace

void bind_builders(nb::module_& module) {
  module.def("build_trie", build_trie);
  module.def("build_lexicon", build_lexicon);
  module.def("build_merge_table", build_merge_table);
  module.def("find_merge_ids", find_merge_ids);
  module.def("find_single_tokens", find_single_tokens);
  module.def("summarize_charsmap", summarize_charsmap);
  module.def("graphemes_may_join", [](uint8_t first, uint8_t second) {
    return Grapheme::may_join(GraphemeClass{first}, GraphemeClass{second});
  });
  nb::class_<Bound<Rewriter>>(module, "Rewriter")
      .def(nb::init<const nb::dict&>())
      .def("apply", [](const Bound<Rewriter>& self, nb::handle text) { return self.core.apply(text); });
}

}  // namespace tokenmill::python
