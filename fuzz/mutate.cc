#include "fuzz/mutate.h"

#include <nlohmann/json.hpp>
#include <random>

#include "core/nesting.h"

namespace tercet::fuzz {
namespace {

using nlohmann::json;

class Mutator {
 public:
  Mutator(unsigned seed, const MutateBytes& mutate_bytes) : random_(seed), mutate_bytes_(mutate_bytes) {}

  void change(Input& input) {
    if (input.empty() || one_in(16)) {
      std::string bytes = join(input);
      mutate_bytes_(bytes);
      input = split(bytes);
    } else if (one_in(32)) {
      input.erase(input.begin() + below(input.size()));
    } else if (one_in(32)) {
      input.insert(input.begin() + below(input.size()), Part(input[below(input.size())]));
    } else {
      change_content(input[below(input.size())].content);
    }
  }

 private:
  std::size_t below(std::size_t bound) { return random_() % bound; }
  bool one_in(std::size_t chances) { return below(chances) == 0; }

  void change_content(std::string& content) {
    if (one_in(5) || nests_deeper_than(content, 64)) return mutate_bytes_(content);
    json root = json::parse(content, nullptr, /*allow_exceptions=*/false);
    if (!root.is_structured()) return mutate_bytes_(content);
    change_value(pick(root), root);
    content = root.dump(-1, ' ', false, json::error_handler_t::replace);
  }

  /// By a walk from the top, so that a long vocabulary does not draw all the changes.
  json& pick(json& value) {
    if (!value.is_structured() || value.empty() || one_in(8)) return value;
    return pick(*std::next(value.begin(), below(value.size())));
  }

  std::string changed(std::string text) {
    mutate_bytes_(text);
    return text;
  }

  void change_value(json& value, json& root) {
    static const json kEdges = json::parse(R"([null, true, false, "", [], {}, -1, 0, 1, 2, 62, 64, 1024, 8192,
        32768, 131072, 1048576, 1073741824, 2147483647, 2147483648, -2147483648, 4294967296,
        9223372036854775807, 18446744073709551615, 0.5, 1e-320, 1e-30, 1e39, 1e308, -1e308])");
    if (one_in(6)) {
      value = json(pick(root));
    } else if (one_in(4) || value.empty()) {
      value = kEdges[below(kEdges.size())];
    } else if (value.is_structured()) {
      change_members(value, json(pick(root)));
    } else if (value.is_string()) {
      value = changed(value);
    } else if (value.is_boolean()) {
      value = !value;
    } else if (value.is_number_float()) {
      value = std::ldexp(value.get<double>(), static_cast<int>(below(41)) - 20);
    } else {
      value = one_in(2) ? value.get<std::uint64_t>() + below(9) - 4 : below(70);
    }
  }

  void change_members(json& container, json other) {
    const auto member = std::next(container.begin(), below(container.size()));
    if (one_in(2)) {
      container.erase(member);
    } else if (container.is_array()) {
      container.insert(member, one_in(2) ? json(*member) : std::move(other));
    } else {
      container[changed(member.key())] = one_in(2) ? json(*member) : std::move(other);
    }
  }

  std::mt19937 random_;
  const MutateBytes& mutate_bytes_;
};

}  // namespace

void mutate(Input& input, unsigned seed, const MutateBytes& mutate_bytes) {
  Mutator(seed, mutate_bytes).change(input);
}

}  // namespace tercet::fuzz
