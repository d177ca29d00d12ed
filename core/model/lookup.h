// Divides a word, with another model or into bytes or characters, and looks each part up by its text.
#pragma once

#include "base/lexicon.h"
#include "model/model.h"

namespace tokenmill {

class Lookup final : public Model {
 public:
  explicit Lookup(const Tables& tables);

  std::unique_ptr<Segmenter> make_segmenter() const override;
  bool shows_text(uint32_t id) const override { return id == unknown_; }

 private:
  class LookupSegmenter;

  enum class Unit : uint8_t { kWord, kByte, kCharacter };  // what is looked up where there is no divider

  uint32_t find(Bytes token) const;
  uint32_t id_of(Bytes token) const;

  Lexicon words_, added_;
  Lexicon undivided_;
  std::unique_ptr<Model> divider_;
  std::span<const uint32_t> byte_ids_;  // by the divider's id: our id, if that token is a fallback byte
  Bytes suffix_;                        // of every part but a word's last
  uint32_t unknown_, blank_;
  Unit unit_;
  bool fuses_unknown_;
  uint32_t latin1_ids_[256];  // a byte's token is the character of that number
  size_t lead_tokens_ = 0;    // so many are dropped from the start of each word
};

}  // namespace tokenmill
