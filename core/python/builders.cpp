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
#include "fast/compiled.h"
#include "model/char_tokens.h"
#include "model/live_merges.h"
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

// Three ids for each merge: of its left token, its right token, and the merged one. The right token first loses
// `skipped` bytes, its subword prefix: "a" + "##b" is "ab". `side_tables` lists left, right, left, right and so on. A
// token that the lexicon lacks gets kNoId.
nb::bytes find_merge_ids(const nb::dict& lexicon_tables, const nb::dict& side_tables, size_t skipped) {
  constexpr size_t kBatch = 64;
  const HeldTables held_lexicon(lexicon_tables), held_sides(side_tables);
  const Lexicon lexicon(held_lexicon.tables());
  const StringList sides(held_sides.tables());
  const size_t merge_count = sides.size() / 2;
  std::vector<uint32_t> ids(3 * merge_count);
  std::array<std::string, kBatch> merged;
  std::array<Bytes, 3 * kBatch> keys;
  std::array<uint64_t, 3 * kBatch> hashes;
  for (size_t first = 0; first < merge_count; first += kBatch) {
    const size_t count = std::min(kBatch, merge_count - first);
    for (size_t i = 0; i < count; ++i) {
      const Bytes left = sides[2 * (first + i)], right = sides[2 * (first + i) + 1];
      merged[i].assign(view_of(left)).append(view_of(right).substr(std::min(skipped, right.size())));
      keys[3 * i] = left;
      keys[3 * i + 1] = right;
      keys[3 * i + 2] = bytes_of(merged[i]);
    }
    lexicon.find_all({keys.data(), 3 * count}, hashes.data(), &ids[3 * first]);
  }
  return to_bytes(ids);
}

nb::dict tables_of(const MergeTable::Built& built) {
  nb::dict tables;
  tables["merges.buckets"] = to_bytes(built.buckets);
  tables["merges.slots"] = to_bytes(built.slots);
  tables["merges.merged"] = to_bytes(built.merged);
  return tables;
}

nb::dict build_merge_table(const nb::dict& merges) {
  const HeldTables held(merges);
  return tables_of(MergeTable::build(held.tables().array<Merge>("merges.list")));
}

// For a model whose symbols are plain bytes: its merge table, its CharTokens, and which tokens merging makes.
nb::dict build_byte_level(const nb::dict& inputs) {
  const HeldTables held(inputs);
  const StringList token_texts(held.tables().group("token_texts"));
  const auto byte_ids = byte_token_ids(held.tables(), "byte_ids");
  const auto merges = held.tables().array<Merge>("merges.list", [&](const Merge& merge) {
    return std::max({merge.left, merge.right, merge.merged}) < token_texts.size();
  });
  MergeTable::Built built = MergeTable::build(merges);
  const LiveMerges live = find_live_merges(MergeTable(built), merges, byte_ids, token_texts);
  if (live.merges.size() < merges.size() / 8 * 7) built = MergeTable::build(live.merges);
  const CharTokens::Built chars = CharTokens::build(MergeTable(built), live.merges, byte_ids, token_texts);
  nb::dict tables = tables_of(built);
  tables["chars.entries"] = to_bytes(chars.entries);
  tables["chars.risks"] = to_bytes(chars.risks);
  tables["is_made"] = to_bytes(live.is_made);
  return tables;
}

nb::bytes word_table_of(const nb::dict& encoder_tables) {
  const HeldTables held(encoder_tables);
  const Tables model = held.tables().group("model");
  const StringList token_texts(model.group("token_texts"));
  return to_bytes(build_word_table(Compiled(held.tables()), token_texts, model.array<uint8_t>("is_whole")));
}

// For each token, whether the model encodes the token's own text to just that token.
nb::bytes find_made_tokens(const nb::dict& model_tables) {
  const HeldTables held(model_tables);
  const std::unique_ptr<Model> model = make_model(held.tables());
  const StringList token_texts(held.tables().group("token_texts"));
  std::vector<Bytes> words;
  std::vector<uint32_t> ids;
  for (uint32_t id = 0; id < token_texts.size(); ++id) {
    if (!token_texts[id].empty() && utf8::is_valid(token_texts[id]))
      words.push_back(token_texts[id]), ids.push_back(id);
  }
  const std::unique_ptr<Segmenter> segmenter = model->make_segmenter();
  segmenter->encode(words);
  std::vector<uint8_t> is_made(token_texts.size());
  for (size_t i = 0; i < words.size(); ++i) {
    const auto tokens = segmenter->tokens_of(i);
    is_made[ids[i]] =
        tokens.size() == 1 && tokens[0].id == ids[i] && tokens[0].end - tokens[0].begin == words[i].size();
  }
  return to_bytes(is_made);
}

// The byte that a character of the byte-level alphabet stands for, or -1. A printable byte stands for itself, and the
// others are numbered from U+0100.
int byte_of_letter(char32_t code) {
  if (code < 0x100) return (code > 0x20 && code < 0x7F) || (code > 0xA0 && code != 0xAD) ? static_cast<int>(code) : -1;
  const int number = static_cast<int>(code) - 0x100;
  return number <= 0x20 ? number : number <= 0x42 ? number + 0x5E : number == 0x43 ? 0xAD : -1;
}

// Each token's text without the end-of-word suffix, in order of id. With `as_bytes`, the byte-level alphabet is
// decoded: "Ġa" gives " a". The text is empty for an unused id, and for a token with a character outside the alphabet.
nb::dict token_texts_by_id(const nb::dict& token_tables, nb::handle id_table, nb::handle suffix_text, bool as_bytes) {
  const HeldTables held(with_values(token_tables, id_table));
  const StringList tokens = StringList::of_text(held.tables());
  const size_t id_limit = std::max<size_t>(kIdLimit, tokens.size());
  const auto ids = held.tables().array<uint32_t>("values", [&](uint32_t id) { return id < id_limit; });
  held.tables().require(ids.size() == tokens.size(), "values");
  Buffer<uint8_t> scratch;
  const std::string_view suffix = view_of(utf8_of(suffix_text, scratch));
  std::vector<Bytes> by_id(ids.empty() ? 0 : std::ranges::max(ids) + 1);
  for (size_t i = 0; i < ids.size(); ++i) by_id[ids[i]] = tokens[i];

  std::vector<uint8_t> bytes;
  std::vector<uint32_t> starts = {0};
  for (Bytes token : by_id) {
    if (view_of(token).ends_with(suffix)) token = token.first(token.size() - suffix.size());
    if (!as_bytes) bytes.insert(bytes.end(), token.begin(), token.end());
    for (size_t at = 0; as_bytes && at < token.size(); at += utf8::length_from(token[at])) {
      const int byte = byte_of_letter(utf8::decode(&token[at]).code);
      bytes.push_back(static_cast<uint8_t>(byte));
      if (byte >= 0) continue;
      bytes.resize(starts.back());
      break;
    }
    starts.push_back(static_cast<uint32_t>(bytes.size()));
  }
  nb::dict tables;
  tables["bytes"] = to_bytes(bytes);
  tables["starts"] = to_bytes(starts);
  return tables;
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
    std::vector<RewriteBuffer> buffers(rewrites.size());
    PieceState piece;
    AlignedText aligned = {utf8_of(text, scratch), nullptr, true, true};
    for (size_t i = 0; i < rewrites.size() && !aligned.text.empty(); ++i) {
      aligned = rewrites[i]->apply(aligned, buffers[i], piece);
    }
    return to_str(aligned.text);
  }

  std::vector<std::unique_ptr<Rewrite>> rewrites;
};

}  // namespace

void bind_builders(nb::module_& module) {
  module.def("build_trie", build_trie);
  module.def("build_lexicon", build_lexicon);
  module.def("build_merge_table", build_merge_table);
  module.def("build_byte_level", build_byte_level);
  module.def("build_word_table", word_table_of);
  module.def("find_merge_ids", find_merge_ids);
  module.def("find_made_tokens", find_made_tokens);
  module.def("token_texts_by_id", token_texts_by_id);
  module.def("summarize_charsmap", summarize_charsmap);
  module.def("graphemes_may_join", [](uint8_t first, uint8_t second) {
    return Grapheme::may_join(GraphemeClass{first}, GraphemeClass{second});
  });
  nb::class_<Bound<Rewriter>>(module, "Rewriter")
      .def(nb::init<const nb::dict&>())
      .def("apply", [](const Bound<Rewriter>& self, nb::handle text) { return self.core.apply(text); });
}

}  // namespace tokenmill::python
