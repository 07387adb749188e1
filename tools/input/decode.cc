#include "tools/input/decode.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <memory>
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

constexpr std::string_view kCure =
    "Save the file as UTF-8, or name its encoding with --encoding, such as windows-1252 or UTF-16LE.";

/// Each `unit` of bytes that is not valid becomes a kBadByte.
std::string convert(std::string_view bytes, const std::string& encoding, std::size_t unit) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(opened) == -1) {
    fail(ErrorKind::bad_input, "unknown --encoding \"", encoding, "\". `iconv --list` names the known ones.");
  }
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);

  std::string text;
  text.reserve(bytes.size());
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
      text += kBadByte;
      input += std::min(unit, input_left);
      input_left -= std::min(unit, input_left);
    }
  }
  return text;
}

/// 2 for UTF-16, 4 for UTF-32, and otherwise 1.
std::size_t unit_size(const std::string& encoding) {
  constexpr std::string_view kZeros = "\0\0\0\0"sv;
  return kZeros.size() / std::clamp<std::size_t>(convert(kZeros, encoding, 1).size(), 1, kZeros.size());
}

std::string encoding_of(std::string_view bytes, const DecodeOptions& options) {
  for (const auto& [mark, marked] : kMarks) {
    if (bytes.starts_with(mark)) return marked;
  }
  return options.encoding.empty() ? "UTF-8" : options.encoding;
}

}  // namespace

std::string decode_text(std::string_view bytes, const std::string& name, const DecodeOptions& options) {
  for (const auto& [signature, format] : kBinaryFormats) {
    if (bytes.starts_with(signature)) {
      fail(ErrorKind::bad_input, name, " is ", format, ". Save its content as CSV or plain text.");
    }
  }
  const std::string encoding = encoding_of(bytes, options);
  std::string text = convert(bytes, encoding, unit_size(encoding));
  if (text.starts_with(kUtf8Mark)) text.erase(0, kUtf8Mark.size());
  // UTF-16 without its mark would otherwise pass for UTF-8.
  std::ranges::replace(text, '\0', kBadByte);

  const std::string_view good = std::string_view(text).substr(0, text.find(kBadByte));
  if (good.size() == text.size() || options.marks_bad_bytes) return text;
  const char line_end = text.find('\n') == std::string::npos ? '\r' : '\n';
  fail(ErrorKind::bad_input, name, " line ", options.first_line + std::ranges::count(good, line_end),
       " is not valid ", encoding, " text. ", kCure);
}

void refuse_bad_byte(std::string_view place) {
  fail(ErrorKind::bad_input, place, " has a byte that is no text in the file's encoding. ", kCure);
}

}  // namespace tercet
