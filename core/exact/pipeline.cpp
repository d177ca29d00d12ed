#include "exact/pipeline.h"

namespace tokenmill {
namespace {

constexpr size_t kStepLimit = 256;           // each one is a level of recursion
constexpr char32_t kByteLevelSpace = 0x120;  // Ġ

Span span_of(const Passage& passage, size_t begin, size_t end) {
  if (!passage.origins) return {};
  // Byte tokens of a prefix or suffix are longer than the text that they stand for.
  const size_t last = passage.text.size() - 1;
  return {passage.origins[std::min(begin, last)].start, passage.origins[std::min(end - 1, last)].end};
}

// A character that a stage put in has the origin of the one behind it.
bool is_inserted(const Passage& word, size_t at) {
  const size_t next = at < word.text.size() ? at + utf8::length_from(word.text[at]) : at;
  return next < word.text.size() && word.origins[at].start == word.origins[next].start;
}

size_t stage_count(const Tables& tables) {
  const size_t count = static_cast<size_t>(tables.number("count"));
  tables.require(count <= kStepLimit, "count");
  return count;
}

}  // namespace

std::vector<std::unique_ptr<Rewrite>> make_rewrites(const Tables& tables) {
  std::vector<std::unique_ptr<Rewrite>> rewrites;
  for (size_t i = 0; i < stage_count(tables); ++i) rewrites.push_back(make_rewrite(tables.group(std::to_string(i))));
  return rewrites;
}

Pipeline::Pipeline(const Tables& tables, const Kernel& kernel)
    : kinds_(tables.group("kinds")),
      raw_tokens_(tables.group("raw_tokens"), kinds_, kernel),
      normalized_tokens_(tables.group("normalized_tokens"), kinds_, kernel),
      normalizers_(make_rewrites(tables.group("normalizers"))),
      model_(make_model(tables.group("model"))),
      vocabulary_(tables.group("vocabulary")),
      start_needs_origins_(tables.flag("text_start_matters")),
      corrects_offsets_(tables.flag("corrects_offsets")) {
  for (size_t i = 0; i < stage_count(tables.group("steps")); ++i) {
    const Tables step = tables.group("steps." + std::to_string(i));
    if (view_of(step.text("kind")) == "Split") {
      steps_.emplace_back(Automaton(step));
    } else {
      steps_.emplace_back(make_rewrite(step));
    }
  }
}

Pipeline::Run::Run(const Pipeline& pipeline)
    : segmenter(pipeline.model_->make_segmenter()), drafts(pipeline.steps_.size() + pipeline.normalizers_.size()) {}

Passage Pipeline::begin(Bytes text, bool with_origins, Run& run) const {
  if (!with_origins) return {text, nullptr, true, true};
  run.origins.resize(text.size());
  for (uint32_t at = 0, chars = 0; at < text.size(); ++at) {
    chars += !utf8::is_continuation(text[at]);
    run.origins[at] = {chars - 1, chars};
  }
  return {text, run.origins.data(), true, true};
}

// Runs the pre-tokenizer from one step on, and hands each word to `finish`.
template <class Finish>
void Pipeline::split(size_t step, const Passage& in, Run& run, Finish& finish) const {
  if (in.text.empty()) return;
  if (step == steps_.size()) return finish(in);
  Draft& draft = run.drafts[step];
  if (const auto* splitter = std::get_if<Automaton>(&steps_[step])) {
    splitter->split(in.text, draft.automaton_states, [&](size_t begin, size_t end) {
      Passage word = in.slice(begin, end);
      word.starts |= begin > 0;
      split(step + 1, word, run, finish);
    });
  } else {
    split(step + 1, std::get<0>(steps_[step])->apply(in, draft, run.piece), run, finish);
  }
}

template <class OnWord, class OnAdded>
void Pipeline::find_words(const Piece& piece, Run& run, OnWord on_word, OnAdded on_added) const {
  const bool tracks_origins = run.detail != Detail::kIds || (start_needs_origins_ && piece.starts_text);
  Passage passage = begin(piece.text, tracks_origins, run);
  passage.starts = piece.starts_section;
  passage.ends = piece.ends_section;
  run.piece.starts_text = piece.starts_text;
  run.piece.text_start = 0;
  const bool had_slipped = run.piece.origins_slipped;
  for (size_t i = 0; i < normalizers_.size() && !passage.text.empty(); ++i) {
    passage = normalizers_[i]->apply(passage, run.drafts[steps_.size() + i], run.piece);
  }
  if (!tracks_origins) run.piece.origins_slipped = had_slipped;

  auto finish = [&](const Passage& word) {
    if (word.text.size() >= size_t{1} << 31) throw std::length_error("a single word is longer than 2 GiB");
    on_word(word);
  };
  normalized_tokens_.split(
      passage.text, run.recognize,
      [&](size_t begin, size_t end) {
        Passage section = passage.slice(begin, end);
        section.starts |= begin > 0;
        split(0, section, run, finish);
      },
      [&](const AddedTokens::Match& match) { on_added(match.id, passage.slice(match.begin, match.end)); });
}

void Pipeline::encode(const Piece& piece, Run& run, Tokens& out) const {
  const auto on_word = [&](const Passage& word) {
    run.segmenter->encode({&word.text, 1});
    append_word(word, run.segmenter->tokens_of(0), run, out);
  };
  find_words(piece, run, on_word, [&](uint32_t id, const Passage& token) {
    append_added(id, token.text, span_of(token, 0, token.text.size()), run, out);
  });
}

void Pipeline::enqueue(const Piece& piece, Run& run) const {
  const auto add = [&](uint32_t id, const Passage& passage) {
    run.queue.add(id, passage.text, run.detail == Detail::kIds ? nullptr : passage.origins);
  };
  find_words(piece, run, [&](const Passage& word) { add(kNoId, word); }, add);
}

void Pipeline::append_queued(size_t begin, size_t end, Run& run, Tokens& out) const {
  for (const WordQueue::Entry& entry : run.queue.entries(begin, end)) {
    const Passage passage = run.queue.passage(entry);
    if (entry.id == kNoId) {
      append_word(passage, run.segmenter->tokens_of(entry.word), run, out);
    } else {
      append_added(entry.id, passage.text, span_of(passage, 0, passage.text.size()), run, out);
    }
  }
}

void Pipeline::append_word(const Passage& word, std::span<const Subword> tokens, Run& run, Tokens& out) const {
  for (const auto [id, begin, end] : tokens) {
    out.ids.push_back(id);
    if (run.detail == Detail::kIds) continue;
    if (run.detail != Detail::kTokens && !run.counts_spaces) {
      out.places.push_back({span_of(word, begin, end), 0, 0});
      out.words.push_back(run.next_word);
      continue;
    }
    const bool shows_text = model_->shows_text(id);
    const Bytes text = shows_text ? word.text.subspan(begin, end - begin) : vocabulary_.token_of(id).value_or(Bytes());
    describe(text, span_of(word, begin, end), run, out);
    // Trimming a space that the text does not have would take a letter off the span.
    uint32_t& spaces = out.places.back().leading_spaces;
    if (corrects_offsets_ && spaces != 0 && is_inserted(word, begin)) --spaces;
  }
  ++run.next_word;
}

void Pipeline::append_added(uint32_t id, Bytes text, Span span, Run& run, Tokens& out) const {
  out.ids.push_back(id);
  if (run.detail != Detail::kIds) describe(text, span, run, out);
  ++run.next_word;
}

void Pipeline::describe(Bytes token_text, Span span, Run& run, Tokens& out) const {
  Place place = {span, 0, 0};
  if (utf8::is_valid(token_text)) {
    for (uint32_t at = 0, chars = 0; at < token_text.size(); at += utf8::length_from(token_text[at]), ++chars) {
      const char32_t code = utf8::decode(&token_text[at]).code;
      const bool is_space = code == kByteLevelSpace || kinds_.is_space(code);
      place.leading_spaces += is_space && place.leading_spaces == chars;
      place.trailing_spaces = is_space ? place.trailing_spaces + 1 : 0;
    }
  }
  out.places.push_back(place);
  out.words.push_back(run.next_word);
  if (run.detail == Detail::kTokens) out.texts.emplace_back(view_of(token_text));
}

std::vector<Pipeline::Word> Pipeline::pre_tokenize(Bytes normalized) const {
  Run run(*this);
  run.piece.starts_text = true;
  std::vector<Word> words;
  auto finish = [&](const Passage& word) {
    words.push_back({std::string(view_of(word.text)), span_of(word, 0, word.text.size())});
  };
  split(0, begin(normalized, true, run), run, finish);
  return words;
}

}  // namespace tokenmill
