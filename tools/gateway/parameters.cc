#include "tools/gateway/parameters.h"

#include "core/error.h"
#include "core/nesting.h"

namespace tercet::gateway {
namespace {

using nlohmann::json;

constexpr int kDeepest = 32;
constexpr std::size_t kLongestName = 100;

}  // namespace

Parameters Parameters::parse(const std::string& body) {
  if (nests_deeper_than(body, kDeepest))
    throw Problem(Cause::malformed, concat("the body nests more than ", kDeepest, " levels deep"));
  try {
    json object = json::parse(body);
    if (!object.is_object()) throw Problem(Cause::malformed, "the body must be a JSON object");
    return {std::move(object), ""};
  } catch (const json::parse_error& error) {  // Its own words would quote the text.
    throw Problem(Cause::malformed, concat("the body is not valid JSON in UTF-8, at byte ", error.byte));
  } catch (const json::out_of_range&) {
    throw Problem(Cause::malformed, "the body has a number that is too large");
  }
}

Parameters::Parameters(json object, const std::string& name) : fields_(std::move(object)) {
  if (fields_.is_null()) fields_ = json::object();
  if (!fields_.is_object()) refuse(Cause::invalid, name, "must be an object");
  if (!name.empty()) prefix_ = name + '.';
}

void Parameters::refuse(Cause cause, const std::string& name, const std::string& why) const {
  const std::string whole = prefix_ + name.substr(0, kLongestName);
  throw Problem(cause, concat('`', whole, "` ", why), whole);
}

json Parameters::take(const std::string& name) {
  json value = std::move(fields_[name]);
  fields_.erase(name);
  return value;
}

std::optional<std::string> Parameters::text(const std::string& name) {
  const json value = take(name);
  if (value.is_null()) return std::nullopt;
  if (!value.is_string()) refuse(Cause::invalid, name, "must be a string");
  return value.get<std::string>();
}

std::string Parameters::required_text(const std::string& name) {
  std::optional<std::string> value = text(name);
  if (!value) refuse(Cause::invalid, name, "is required");
  return std::move(*value);
}

std::optional<bool> Parameters::optional_flag(const std::string& name) {
  const json value = take(name);
  if (value.is_null()) return std::nullopt;
  if (!value.is_boolean()) refuse(Cause::invalid, name, "must be true or false");
  return value.get<bool>();
}

std::optional<double> Parameters::number(const std::string& name, double least, double most) {
  const json value = take(name);
  if (value.is_null()) return std::nullopt;
  if (!value.is_number() || value.get<double>() < least || value.get<double>() > most)
    refuse(Cause::invalid, name, concat("must be a number from ", least, " to ", most));
  return value.get<double>();
}

std::optional<std::int64_t> Parameters::integer(const std::string& name, std::int64_t least,
                                                std::int64_t most) {
  const json value = take(name);
  if (value.is_null()) return std::nullopt;
  const bool fits = value.is_number_unsigned() ? std::cmp_less_equal(value.get<std::uint64_t>(), most)
                                               : value.is_number_integer();
  if (!fits || value.get<std::int64_t>() < least)
    refuse(Cause::invalid, name, concat("must be a whole number from ", least, " to ", most));
  return value.get<std::int64_t>();
}

std::vector<std::string> Parameters::texts(const std::string& name) {
  json value = take(name);
  if (value.is_null()) return {};
  if (value.is_string()) return {value.get<std::string>()};
  if (!value.is_array()) refuse(Cause::invalid, name, "must be a string or a list of strings");
  std::vector<std::string> found;
  for (const json& item : value) {
    if (item.is_number() || (item.is_array() && !item.empty() && item[0].is_number())) {
      refuse(Cause::unsupported, name,
             "must be text, not token ids, which may be another tokenizer's. In LangChain, set "
             "check_embedding_ctx_length=False.");
    }
    if (!item.is_string()) refuse(Cause::invalid, name, "must be a string or a list of strings");
    found.push_back(item.get<std::string>());
  }
  if (found.size() > kMostInputs)
    refuse(Cause::too_large, name, concat("may have at most ", kMostInputs, " items"));
  return found;
}

std::vector<std::string> Parameters::required_texts(const std::string& name) {
  if (fields_[name].is_null()) refuse(Cause::invalid, name, "is required");
  std::vector<std::string> found = texts(name);
  if (found.empty()) refuse(Cause::empty, name, "is empty");
  return found;
}

void Parameters::allow_only(const std::string& name, const char* value) {
  if (const json given = take(name); !given.is_null() && given != json::parse(value))
    refuse(Cause::unsupported, name, concat("is not supported, except as ", value));
}

void Parameters::flatten(const std::string& name) {
  const Parameters inner(take(name), name);
  fields_.update(inner.fields_);
}

void Parameters::finish() const {
  for (const auto& item : fields_.items()) {
    if (!item.value().is_null()) refuse(Cause::unsupported, item.key(), "is not supported");
  }
}

}  // namespace tercet::gateway
