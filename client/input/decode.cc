#include "client/input/decode.h"

#include <iconv.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "core/error.h"

namespace tercet {
namespace {

using namespace std::string_view_literals;
using Signature = std::pair<std::string_view, const char*>;

constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";

// UTF-32LE's mark starts with UTF-16LE's, so it comes first.
constexpr std::array<Signature, 5> kMarks = {{{kUtf8Mark, "UTF-8"},
                                              {"\xFF\xFE\0\0"sv, "UTF-32LE"},
                                              {"\0\0\xFE\xFF"sv, "UTF-32BE"},
                                              {"\xFF\xFE", "UTF-16LE"},
                                              {"\xFE\xFF", "UTF-16BE"}}};

constexpr std::array<Signature, 5> kBinaryFormats = {
    {{"PK\x03\x04", "a workbook, a document or a zip archive"},
     {"\xD0\xCF\x11\xE0", "an Excel or Word file"},
     {"\x1F\x8B", "compressed with gzip"},
     {"PAR1\x15", "a Parquet file"},
     {"%PDF-", "a PDF file"}}};

std::size_t last_line(std::string_view text) {
  return std::count(text.begin(), text.end(), '\n') + 1;
}

std::string convert(std::string_view bytes, const std::string& name, const std::string& encoding) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(opened) == -1) {
    fail(ErrorKind::bad_input, "unknown encoding \"", encoding, "\". `iconv --list` names the known ones.");
  }
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);

  std::string text;
  std::array<char, 1 << 14> block{};
  char* input = const_cast<char*>(bytes.data());
  std::size_t input_left = bytes.size();
  for (bool flushed = false; !flushed;) {
    // A last call without input releases a letter that was waiting for an accent.
    flushed = input_left == 0;
    char* output = block.data();
    std::size_t room = block.size();
    const std::size_t status =
        iconv(converter.get(), flushed ? nullptr : &input, &input_left, &output, &room);
    const bool invalid = status == static_cast<std::size_t>(-1) && errno != E2BIG;
    text.append(block.data(), output);
    if (invalid) {
      fail(ErrorKind::bad_input, name, " line ", last_line(text), " is not valid ", encoding,
           ". Save the file as UTF-8, or name its encoding with --encoding.");
    }
  }
  if (text.starts_with(kUtf8Mark)) text.erase(0, kUtf8Mark.size());
  return text;
}

/// Latin text in UTF-16 has a zero in every other byte.
std::optional<std::string> unmarked_utf16(std::string_view bytes) {
  std::array<std::size_t, 2> zeros{};
  for (std::size_t index = 0; index < bytes.size(); ++index) zeros[index % 2] += bytes[index] == 0 ? 1 : 0;
  const auto [fewer, more] = std::minmax(zeros[0], zeros[1]);
  if (bytes.size() % 2 != 0 || more < 2 || more < bytes.size() / 8 || fewer > more / 4) return std::nullopt;
  return zeros[1] > zeros[0] ? "UTF-16LE" : "UTF-16BE";
}

/// Whether the bytes above ASCII are mostly not UTF-8. If they mostly are, the rest is damage.
bool has_legacy_encoding(std::string_view bytes) {
  std::size_t valid = 0;
  std::size_t invalid = 0;
  while (!bytes.empty()) {
    utf8proc_int32_t character = 0;
    const auto size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(bytes.data()),
                                       static_cast<utf8proc_ssize_t>(bytes.size()), &character);
    if (size < 0) ++invalid;
    if (size > 1) ++valid;
    bytes.remove_prefix(std::max<utf8proc_ssize_t>(size, 1));
  }
  return invalid > valid;
}

}  // namespace

std::string decode_text(std::string_view bytes, const std::string& name, const std::string& encoding,
                        const Warn& warn) {
  if (!encoding.empty()) return convert(bytes, name, encoding);
  for (const auto& [signature, format] : kBinaryFormats) {
    if (bytes.starts_with(signature)) {
      fail(ErrorKind::bad_input, name, " is ", format, ". Save its content as CSV or plain text.");
    }
  }
  for (const auto& [mark, marked] : kMarks) {
    if (bytes.starts_with(mark)) return convert(bytes, name, marked);
  }
  if (const auto utf16 = unmarked_utf16(bytes)) return convert(bytes, name, *utf16);
  if (!has_legacy_encoding(bytes)) return convert(bytes, name, "UTF-8");

  std::string text = convert(bytes, name, "WINDOWS-1252");
  warn(concat(name, " is not UTF-8, so it was read as Windows-1252. If that is wrong, use --encoding."));
  return text;
}

}  // namespace tercet
