#include "exact/pipeline.h"

namespace tokenmill {
namespace {

constexpr size_t kStageLimit = 256;          // each one is a level of recursion
constexpr char32_t kByteLevelSpace = 0x120;  // Ġ

Span span_of(const AlignedText& aligned, size_t begin, size_t end) {
  if (!aligned.alignments) return {};
  // With byte fallback, a subword prefix or suffix gets tokens too, so `begin` and `end` can lie past the text.
  const size_t last = aligned.text.size() - 1;
  return {aligned.alignments[std::min(begin, last)].start, aligned.alignments[std::min(end - 1, last)].end};
}

// An inserted character, such as the space of `add_prefix_space`, has the same alignment as the next character.
bool is_inserted(const AlignedText& word, size_t at) {
  const size_t next = at < word.text.size() ? at + utf8::length_from(word.text[at]) : at;
  return next < word.text.size() && word.alignments[at].start == word.alignments[next].start;
}

size_t stage_count(const Tables& tables) {
  const size_t count = static_cast<size_t>(tables.number("count"));
  tables.require(count <= kStageLimit, "count");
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
      start_needs_alignments_(tables.flag("text_start_matters")),
      corrects_offsets_(tables.flag("corrects_offsets")) {
  if (const Tables tag = tables.group("opening_tag"); tag.has("open")) {
    opening_tag_ = OpeningTag{view_of(tag.text("open")), view_of(tag.text("close")), tag.id("unknown")};
  }
  for (size_t i = 0; i < stage_count(tables.group("pre_tokenizers")); ++i) {
    const Tables stage = tables.group("pre_tokenizers." + std::to_string(i));
    if (view_of(stage.text("kind")) == "Split") {
      pre_tokenizers_.emplace_back(Automaton(stage));
    } else if (view_of(stage.text("kind")) == "BacktrackingSplit") {
      pre_tokenizers_.emplace_back(Backtracker(stage));
    } else {
      pre_tokenizers_.emplace_back(make_rewrite(stage));
    }
  }
}

Pipeline::Context::Context(const Pipeline& pipeline)
    : segmenter(pipeline.model_->make_segmenter()),
      buffers(pipeline.pre_tokenizers_.size() + pipeline.normalizers_.size()) {}

AlignedText Pipeline::begin(Bytes text, bool with_alignments, Context& context) const {
  if (!with_alignments) return {text, nullptr, true, true};
  context.alignments.resize(text.size());
  for (uint32_t at = 0, chars = 0; at < text.size(); ++at) {
    chars += !utf8::is_continuation(text[at]);
    context.alignments[at] = {chars - 1, chars};
  }
  return {text, context.alignments.data(), true, true};
}

// Runs the pre-tokenizer's stages from number `stage` on, and hands each word to `finish`.
template <class Finish>
void Pipeline::split(size_t stage, const AlignedText& in, Context& context, Finish& finish) const {
  if (in.text.empty()) return;
  if (stage == pre_tokenizers_.size()) return finish(in);
  RewriteBuffer& buffer = context.buffers[stage];
  const auto found = [&](size_t begin, size_t end) {
    AlignedText word = in.slice(begin, end);
    word.starts |= begin > 0;
    split(stage + 1, word, context, finish);
  };
  if (const auto* automaton = std::get_if<Automaton>(&pre_tokenizers_[stage])) {
    split_words(*automaton, in.text, buffer.automaton_states, found);
  } else if (const auto* backtracker = std::get_if<Backtracker>(&pre_tokenizers_[stage])) {
    split_words(*backtracker, in.text, buffer.automaton_states, found);
  } else {
    split(stage + 1, std::get<0>(pre_tokenizers_[stage])->apply(in, buffer, context.piece), context, finish);
  }
}

template <class OnWord, class OnAdded>
void Pipeline::find_words(const Piece& piece, Context& context, OnWord on_word, OnAdded on_added) const {
  const bool tracks_alignments = context.detail != Detail::kIds || (start_needs_alignments_ && piece.starts_text);
  AlignedText aligned = begin(piece.text, tracks_alignments, context);
  aligned.starts = piece.starts_section;
  aligned.ends = piece.ends_section;
  if (const size_t length = opening_tag_ ? opening_tag_->length_in(view_of(piece.text)) : 0) {
    const uint32_t id = vocabulary_.id_of(piece.text.first(length));
    on_added(id == kNoId ? required_unknown(opening_tag_->unknown) : id, aligned.slice(0, length));
    aligned = aligned.slice(length, piece.text.size());
    aligned.starts = true;
  }
  context.piece.starts_text = piece.starts_text;
  context.piece.text_start = 0;
  const bool was_shifted = context.piece.alignment_shifted;
  for (size_t i = 0; i < normalizers_.size() && !aligned.text.empty(); ++i) {
    aligned = normalizers_[i]->apply(aligned, context.buffers[pre_tokenizers_.size() + i], context.piece);
  }
  if (!tracks_alignments) context.piece.alignment_shifted = was_shifted;

  auto finish = [&](const AlignedText& word) {
    if (word.text.size() >= size_t{1} << 31) throw std::length_error("a single word is longer than 2 GiB");
    on_word(word);
  };
  normalized_tokens_.split(
      aligned.text, context.added_token_mode,
      [&](size_t begin, size_t end) {
        AlignedText section = aligned.slice(begin, end);
        section.starts |= begin > 0;
        split(0, section, context, finish);
      },
      [&](const AddedTokens::Match& match) { on_added(match.id, aligned.slice(match.begin, match.end)); });
}

void Pipeline::encode(const Piece& piece, Context& context, Tokens& out) const {
  const auto on_word = [&](const AlignedText& word) {
    context.segmenter->encode({&word.text, 1});
    append_word(word, context.segmenter->tokens_of(0), context, out);
  };
  find_words(piece, context, on_word, [&](uint32_t id, const AlignedText& token) {
    append_added(id, token.text, span_of(token, 0, token.text.size()), context, out);
  });
}

void Pipeline::enqueue(const Piece& piece, Context& context) const {
  const auto add = [&](uint32_t id, const AlignedText& aligned) {
    context.queue.add(id, aligned.text, context.detail == Detail::kIds ? nullptr : aligned.alignments);
  };
  find_words(piece, context, [&](const AlignedText& word) { add(kNoId, word); }, add);
}

void Pipeline::append_queued(size_t begin, size_t end, Context& context, Tokens& out) const {
  for (const WordQueue::Entry& entry : context.queue.entries(begin, end)) {
    const AlignedText aligned = context.queue.aligned(entry);
    if (entry.id == kNoId) {
      append_word(aligned, context.segmenter->tokens_of(entry.word), context, out);
    } else {
      append_added(entry.id, aligned.text, span_of(aligned, 0, aligned.text.size()), context, out);
    }
  }
}

void Pipeline::append_word(const AlignedText& word, std::span<const Subword> tokens, Context& context,
                           Tokens& out) const {
  for (const auto [id, begin, end] : tokens) {
    out.ids.push_back(id);
    if (context.detail == Detail::kIds) continue;
    if (context.detail != Detail::kTokens && !context.counts_spaces) {
      out.offsets.push_back({span_of(word, begin, end), 0, 0});
      out.words.push_back(context.next_word);
      continue;
    }
    const std::optional<Bytes> entry = model_->shows_text(id) ? std::nullopt : vocabulary_.token_of(id);
    const Bytes text = entry ? *entry : word.text.subspan(begin, end - begin);
    append_offsets(text, span_of(word, begin, end), context, out);
    // `trim_offsets` must not count a space that `add_prefix_space` inserted: "Ġhi" of the text "hi" would lose its h.
    uint32_t& spaces = out.offsets.back().leading_spaces;
    if (corrects_offsets_ && spaces != 0 && is_inserted(word, begin)) --spaces;
  }
  ++context.next_word;
}

void Pipeline::append_added(uint32_t id, Bytes text, Span span, Context& context, Tokens& out) const {
  out.ids.push_back(id);
  if (context.detail != Detail::kIds) append_offsets(text, span, context, out);
  ++context.next_word;
}

void Pipeline::append_offsets(Bytes token_text, Span span, Context& context, Tokens& out) const {
  TokenOffsets offsets = {span, 0, 0};
  if (utf8::is_valid(token_text)) {
    for (uint32_t at = 0, chars = 0; at < token_text.size(); at += utf8::length_from(token_text[at]), ++chars) {
      const char32_t code = utf8::decode(&token_text[at]).code;
      const bool is_space = code == kByteLevelSpace || kinds_.is_space(code);
      offsets.leading_spaces += is_space && offsets.leading_spaces == chars;
      offsets.trailing_spaces = is_space ? offsets.trailing_spaces + 1 : 0;
    }
  }
  out.offsets.push_back(offsets);
  out.words.push_back(context.next_word);
  if (context.detail == Detail::kTokens) out.texts.emplace_back(view_of(token_text));
}

std::vector<Pipeline::Word> Pipeline::pre_tokenize(Bytes normalized) const {
  Context context(*this);
  context.piece.starts_text = true;
  std::vector<Word> words;
  auto finish = [&](const AlignedText& word) {
    words.push_back({std::string(view_of(word.text)), span_of(word, 0, word.text.size())});
  };
  split(0, begin(normalized, true, context), context, finish);
  return words;
}

}  // namespace tokenmill
