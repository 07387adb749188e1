#include "runtime/profile/profile_file.h"

#include "core/error.h"
#include "core/small_file.h"
#include "models/checked_json.h"

namespace tercet {
namespace {

using nlohmann::json;
using privacy::VectorProfile;

constexpr std::string_view kFormat = "tercet-profile";
constexpr std::size_t kVersion = 1;
constexpr std::string_view kCure = "Make one with tercet privacy profile --output FILE.";

/// Calls `visit` with the name and the member of each stored field.
template <class Vector, class Visit>
void each_field(Vector& vector, const Visit& visit) {
  visit("width", vector.width);
  visit("centre", vector.centre);
  visit("clip", vector.clip);
  visit("basis", vector.basis);
  visit("rank_clips", vector.rank_clips);
  visit("rank", vector.rank);
  visit("order", vector.order);
  visit("mask_clips", vector.mask_clips);
  visit("kept", vector.kept);
  visit("weights", vector.weights);
  visit("weighted_clip", vector.weighted_clip);
  visit("block_clips", vector.block_clips);
}

class Fields {
 public:
  Fields(const json& object, std::string place) : object_(object), place_(std::move(place)) {}

  template <class Member>
  void operator()(const char* key, Member& member) const {
    const auto found = object_.find(key);
    if (found == object_.end()) fail(ErrorKind::bad_input, place_, " has no \"", key, "\". ", kCure);
    read(*found, key, member);
  }

 private:
  template <class Member>
  void take(bool fits, const json& value, const char* key, const char* kind, Member& member) const {
    if (!fits) fail(ErrorKind::bad_input, place_, " is damaged: \"", key, "\" needs ", kind, ". ", kCure);
    value.get_to(member);
  }

  void read(const json& value, const char* key, std::string& text) const {
    take(value.is_string(), value, key, "a string", text);
  }
  void read(const json& value, const char* key, double& number) const {
    take(value.is_number(), value, key, "a number", number);
  }
  void read(const json& value, const char* key, std::size_t& count) const {
    take(value.is_number_unsigned(), value, key, "a whole number", count);
  }
  template <class Number>
  void read(const json& value, const char* key, std::vector<Number>& numbers) const {
    if (!value.is_array())
      fail(ErrorKind::bad_input, place_, " is damaged: \"", key, "\" needs a list. ", kCure);
    for (const json& each : value) read(each, key, numbers.emplace_back());
  }

  const json& object_;
  std::string place_;
};

std::optional<VectorProfile> read_vector(const json& object, const char* key, const std::string& file) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return std::nullopt;
  const std::string place = concat('"', key, "\" in ", file);
  VectorProfile vector;
  each_field(vector, Fields(*found, place));
  privacy::check_profile(vector, place);
  return vector;
}

json write_vector(const std::optional<VectorProfile>& vector) {
  json object;
  if (vector) each_field(*vector, [&](const char* key, const auto& member) { object[key] = member; });
  return object;
}

}  // namespace

const VectorProfile& Profile::of(const ModelCard& card, Task task) const {
  if (shape != describe_shape(card)) {
    fail(ErrorKind::bad_input, "the profile was made for ", model, " (", shape, "), and this model differs (",
         describe_shape(card), "). ", kCure);
  }
  if (task == Task::classify && logits) return *logits;
  if (task == Task::embed && embedding) return *embedding;
  fail(ErrorKind::bad_input, "the profile has nothing for ", task_name(task), ". ", kCure);
}

std::string describe_shape(const ModelCard& card) {
  const ModelConfig& config = card.config;
  std::string text = concat(card.architecture, ", ", config.layers, " layers, ", config.heads,
                            " heads, width ", config.width, ", vocabulary ", config.vocabulary,
                            config.pooling == Pooling::mean ? ", mean" : ", first token",
                            config.normalize ? " of length 1" : "");
  if (config.kept_width > 0) text += concat(" cut to ", config.kept_width);
  for (std::size_t i = 0; i < card.labels.size(); ++i) text += (i == 0 ? ", labels " : "/") + card.labels[i];
  return text;
}

std::string profile_to_json(const Profile& profile) {
  const json object = {{"format", kFormat},
                       {"version", kVersion},
                       {"model", profile.model},
                       {"shape", profile.shape},
                       {"records", profile.records},
                       {"quantile", profile.quantile},
                       {"logits", write_vector(profile.logits)},
                       {"embedding", write_vector(profile.embedding)}};
  return object.dump(-1, ' ', false, json::error_handler_t::replace) + '\n';
}

Profile profile_from_json(std::string_view text, const std::string& place) {
  const json object = parse_checked_json(text, place);
  if (!object.contains("format") || object.at("format") != kFormat)
    fail(ErrorKind::bad_input, place, " is not a profile. ", kCure);
  const Fields read(object, place);
  std::size_t version = 0;
  read("version", version);
  if (version != kVersion) {
    fail(ErrorKind::bad_input, place, " is a profile of version ", version,
         ", and this Tercet reads version ", kVersion, ". Upgrade Tercet, or make the profile again.");
  }
  Profile profile = {.logits = read_vector(object, "logits", place),
                     .embedding = read_vector(object, "embedding", place)};
  read("model", profile.model);
  read("shape", profile.shape);
  read("records", profile.records);
  read("quantile", profile.quantile);
  return profile;
}

Profile read_profile(const std::filesystem::path& file) {
  return profile_from_json(read_small_file(file, max_json_mebibytes), file.string());
}

}  // namespace tercet
