#include "fuzz/target.h"

#include <algorithm>

#include "tercet/error.h"

namespace tercet::fuzz {
namespace {

constexpr std::string_view kMark = "\n==> ";

/// Takes all before `end` off the front of `bytes`, and `end` too.
std::string take_until(std::string_view& bytes, std::string_view end) {
  std::string taken(bytes.substr(0, bytes.find(end)));
  bytes.remove_prefix(std::min(bytes.size(), taken.size() + end.size()));
  return taken;
}

}  // namespace

std::string join(const Input& input) {
  std::string bytes;
  for (const Part& part : input) bytes.append(kMark).append(part.name).append("\n").append(part.content);
  return bytes;
}

Input split(std::string_view bytes) {
  Input input;
  take_until(bytes, kMark);
  while (!bytes.empty()) input.push_back({take_until(bytes, "\n"), take_until(bytes, kMark)});
  return input;
}

bool accepts(const Target& target, const Input& input) try {
  target.run(input);
  return true;
} catch (const Error& error) {
  if (error.kind() == ErrorKind::internal) throw;
  return false;
}

}  // namespace tercet::fuzz
