#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tercet {

/// Case-folded and composed, for comparing names. A text too long to be one stays as it is.
std::string fold_case(std::string_view text);

/// Takes the first line, and its LF, off the front of `text`.
std::string_view take_line(std::string_view& text);

/// The places of the columns called `wanted`: those spelled just so, or else those that differ in case.
std::vector<std::size_t> match_columns(std::span<const std::string> names, std::string_view wanted);

/// The one column called `wanted`. Otherwise throws bad_input, saying that `place` lacks it, listing `names`
/// and pointing to `flag`.
std::size_t require_column(std::span<const std::string> names, std::string_view wanted,
                           std::string_view place, std::string_view flag);

}  // namespace tercet
