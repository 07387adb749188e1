#pragma once

#include <cstdint>
#include <vector>

namespace tercet {

class Gguf;

/// What llama.cpp makes of some of a GGUF file's tokens, whatever types the file gives them. It knows them by
/// their ids in the header, and by their texts. An id may be listed twice.
struct GgufRoles {
  std::vector<std::int32_t> ends;        ///< End a reply. The end-of-text token comes first.
  std::vector<std::int32_t> control;     ///< Are special.
  std::vector<std::int32_t> shown;       ///< Are always parsed and shown, even if they are also in `control`.
  std::vector<std::int32_t> strip_left;  ///< Take the white space before them.
  std::vector<std::int32_t> keep_right;  ///< Leave the white space after them,
  bool strip_right = false;              ///< where other added tokens take it.
};

GgufRoles read_gguf_roles(const Gguf& file);

}  // namespace tercet
