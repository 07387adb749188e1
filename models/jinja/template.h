#pragma once

#include <ctime>

#include "models/jinja/value.h"

namespace tercet::jinja {

struct Block;

/// A Jinja template from anyone, as transformers' sandbox runs it. What is not implemented is refused by
/// name. Errors are bad_input, and start with the line, as in "line 3: the filter `wordwrap` is not
/// supported".
class Template {
 public:
  static constexpr std::size_t kMostBytes = 256 << 10;

  explicit Template(std::string_view source);

  /// `variables` have strings for keys, and their budget bounds the rendering. `now` is what strftime_now()
  /// gives. Safe to call from several threads, each with its own budget.
  [[nodiscard]] Text render(const Entries& variables, const std::tm& now) const;

 private:
  std::shared_ptr<const Block> root_;
};

}  // namespace tercet::jinja
