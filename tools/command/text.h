#pragma once

#include <cstddef>
#include <cstdint>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "tercet/client.h"

namespace tercet {

/// `text` with control characters, direction overrides and stray bytes spelled as escapes, so that a
/// terminal only shows it. Beyond `most` characters it is cut, and ends in "...".
std::string printable(std::string_view text, std::size_t most = std::string_view::npos);

/// printable(), except that line feeds and tabs stay as they are.
std::string printable_prose(std::string_view text);

/// With this many decimals.
std::string decimal(double value, int decimals);

/// Such as "512 B" or "1.25 GB", in powers of 1000.
std::string byte_size(std::uint64_t bytes);

/// Such as "1 round" or "3 rounds".
std::string counted(std::uint64_t count, std::string_view noun);

std::string join(const std::vector<std::string>& parts, std::string_view separator);

/// One line of numbers, with spaces between.
template <class Number>
std::string number_line(const std::vector<Number>& numbers) {
  std::ostringstream line;
  for (const Number& number : numbers) line << (&number == numbers.data() ? "" : " ") << number;
  return line.str() + '\n';
}

/// Such as "2.31 s, 812 MB (330 MB online), 482 rounds". A call that sent nothing has only a time.
std::string describe_cost(const sdk::Cost& cost);

/// Printable lines whose columns are aligned.
std::string format_table(const std::vector<std::vector<std::string>>& rows);

}  // namespace tercet
