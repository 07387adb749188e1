#include "models/gguf/file_names.h"

#include <algorithm>
#include <cctype>
#include <functional>
#include <iomanip>
#include <map>
#include <string_view>

#include "core/text.h"
#include "models/checkpoint/checkpoint_files.h"
#include "models/gguf/cursor.h"

namespace tercet::gguf {
namespace {

constexpr std::string_view extension = ".gguf";
constexpr std::string_view separators = "-._/";

bool is_digit(unsigned char c) {
  return std::isdigit(c) != 0;
}

struct FileName {
  explicit FileName(const std::string& file) : stem(file) {
    constexpr std::string_view form = "-#####-of-#####.gguf";
    const auto fits = [](char c, char wanted) { return wanted == '#' ? is_digit(c) : c == wanted; };
    const std::size_t start = file.size() - std::min(file.size(), form.size());
    if (std::ranges::equal(file.substr(start), form, fits)) parts = std::stoi(file.substr(start + 10, 5));
    if (parts > 0) {
      stem.resize(start);
    } else if (file.ends_with(extension)) {
      stem.resize(file.size() - extension.size());
    }
  }

  [[nodiscard]] std::string part(int number) const {
    return concat(stem, std::setfill('0'), '-', std::setw(5), number, "-of-", std::setw(5), parts, extension);
  }

  std::string stem;  ///< With its folder, and without the numbers of parts.
  int parts = 0;     ///< 0 if it has no such numbers.
};

/// In upper case, and with FP16 and FP32 spelled F16 and F32.
std::string canonical(std::string text) {
  for (char& c : text) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  if (text.ends_with("FP16") || text.ends_with("FP32")) text.erase(text.size() - 3, 1);
  return text;
}

bool is_quantisation(std::string_view word) {
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{"Q", "IQ", "TQ", "F", "BF", "MXFP", "NVFP"},
      [&](std::string_view start) {
        return word.starts_with(start) && word.size() > start.size() && is_digit(word[start.size()]);
      });
}

/// The last word of the file's name, or else of its folder's, that is a quantisation. Empty if none is.
std::string quantisation_of(const std::string& file) {
  const std::string stem = canonical(FileName(file).stem);
  for (std::size_t i = stem.size(); i-- > 0;) {
    if (i > 0 && separators.find(stem[i - 1]) == std::string_view::npos) continue;
    const std::string word = stem.substr(i, stem.find_first_of("-./", i) - i);
    // Unsloth's own mixtures have a prefix.
    if (is_quantisation(word))
      return std::string_view(stem).substr(0, i).ends_with("UD-") ? "UD-" + word : word;
  }
  return "";
}

bool ends_with_word(std::string_view text, std::string_view end, std::string_view after) {
  return text.ends_with(end) &&
         (text == end || after.find(text[text.size() - end.size() - 1]) != std::string_view::npos);
}

/// The models that `tag` fits best, by their stems. One that is there both whole and split counts once.
std::map<std::string, std::string> candidates(const std::set<std::string>& models, const std::string& tag) {
  const std::string wanted = canonical(FileName(tag).stem);
  const auto stem = [](const std::string& model) { return canonical(FileName(model).stem); };
  const std::function<bool(const std::string&)> rules[] = {
      [&](const std::string& model) { return model == tag; },
      [&](const std::string& model) { return quantisation_of(model) == canonical(tag); },
      [&](const std::string& model) {
        return ends_with_word(stem(model), wanted, tag.ends_with(extension) ? "/" : "-./");
      }};
  std::map<std::string, std::string> found;
  for (const auto& fits : rules) {
    for (const std::string& model : models) {
      const FileName name(model);
      if (fits(model) && (name.parts == 0 || !found.contains(name.stem))) found[name.stem] = model;
    }
    if (!found.empty()) break;
  }
  return found;
}

}  // namespace

std::vector<std::string> part_names(const std::string& file) {
  const FileName name(file);
  if (name.parts == 0) return {file};
  std::vector<std::string> names(name.parts);
  for (int i = 0; i < name.parts; ++i) names[i] = name.part(i + 1);
  return names;
}

std::set<std::string> models_among(const std::set<std::string>& files) {
  std::set<std::string> models;
  for (const std::string& file : files) {
    if (!file.ends_with(extension) || !stays_inside_folder(file)) continue;
    const std::string own = canonical(FileName(file.substr(file.rfind('/') + 1)).stem);
    // A model that was quantised with an importance matrix may say so in its name.
    const bool is_matrix = own.find("IMATRIX") != std::string::npos && quantisation_of(own).empty();
    if (is_matrix || own.find("MMPROJ") != std::string::npos || own.starts_with('.')) continue;
    const FileName name(file);
    models.insert(name.parts == 0 ? file : name.part(1));
  }
  return models;
}

std::optional<std::string> choose_model(const std::set<std::string>& models, const std::string& tag) {
  std::map<std::string, std::string> found;
  if (!tag.empty()) {
    found = candidates(models, tag);
  } else if (models.size() == 1) {
    return *models.begin();
  } else {
    for (const char* usual : {"Q4_K_M", "Q4_0", "Q8_0"}) {
      if (found.empty()) found = candidates(models, usual);
    }
  }
  return found.size() == 1 ? std::optional(found.begin()->second) : std::nullopt;
}

std::string list_tags(const std::set<std::string>& models) {
  std::map<std::string, std::map<std::string, std::string>> by_quantisation;
  for (const std::string& model : models)
    by_quantisation[quantisation_of(model)][FileName(model).stem] = model;
  std::set<std::string> tags;
  for (const auto& [quantisation, files] : by_quantisation) {
    for (const auto& [stem, file] : files)
      tags.insert(files.size() == 1 && !quantisation.empty() ? quantisation : file);
  }
  return comma_list(tags, printable);
}

}  // namespace tercet::gguf
