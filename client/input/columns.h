#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tercet {

/// `text` without the white space around it.
std::string_view trim(std::string_view text);

/// Case-folded and composed, for comparing names.
std::string fold_case(std::string_view text);

/// The lines of `text`, which has LF line ends.
std::vector<std::string_view> split_lines(std::string_view text);

/// The places of the columns called `wanted`: those spelled just so, or else those that differ in case.
std::vector<std::size_t> match_columns(std::span<const std::string> names, std::string_view wanted);

/// The one column called `wanted`. Otherwise throws bad_input, saying that `place` lacks it, listing `names`
/// and pointing to `flag`.
std::size_t require_column(std::span<const std::string> names, std::string_view wanted,
                           std::string_view place, std::string_view flag);

}  // namespace tercet
