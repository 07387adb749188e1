#include "api/privacy_wire.h"

#include <algorithm>

#include "core/error.h"
#include "models/tokenizer/unicode.h"

namespace tercet {
namespace {

constexpr std::size_t kLongestLabel = 256;

template <class Number>
std::vector<Number> to_vector(const google::protobuf::RepeatedField<Number>& field) {
  return {field.begin(), field.end()};
}

}  // namespace

void check_label(std::string_view text, std::string_view what) {
  const auto is_control = [](unsigned char c) { return c < ' ' || c == 0x7f; };
  const char* fault = text.empty()                            ? "is empty"
                      : text.size() > kLongestLabel           ? "is too long"
                      : !is_utf8(text)                        ? "is not UTF-8"
                      : std::ranges::any_of(text, is_control) ? "has a control character"
                                                              : nullptr;
  if (fault == nullptr) return;
  fail(ErrorKind::bad_input, what, ' ', fault, ". Use one line of text of up to ", kLongestLabel, " bytes.");
}

std::string_view naming_part(std::string_view id) {
  const std::size_t dot = id.starts_with(kKeyedPrefix) ? id.find('.') : std::string_view::npos;
  return dot == std::string_view::npos ? id : id.substr(0, dot + 1);
}

void check_stored_id(std::string_view id) {
  if (id.starts_with(kKeyedPrefix) && id.size() > kLongestLabel) {
    check_label(id.substr(kLongestLabel), "a record's id");
    id = id.substr(0, kLongestLabel);
  }
  check_label(id, "a record's id");
}

v1::Promise to_message(const privacy::Promise& promise) {
  v1::Promise message;
  message.set_epsilon(promise.epsilon);
  message.set_delta(promise.delta);
  return message;
}

privacy::Promise read_promise(const v1::Promise& message) {
  return {message.epsilon(), message.delta()};
}

v1::Spending to_message(const privacy::Spending& spending) {
  v1::Spending message;
  message.set_shift_squared(spending.charge.shift_squared);
  message.set_pure_epsilon(spending.charge.pure_epsilon);
  message.set_samples(spending.charge.samples);
  message.set_releases(spending.releases);
  return message;
}

privacy::Spending read_spending(const v1::Spending& message) {
  return {{message.shift_squared(), message.pure_epsilon(), message.samples()}, message.releases()};
}

v1::Query to_message(const privacy::Query& query) {
  const auto& [clips, centre, weights, basis] = query.clipping;
  v1::Query message;
  message.set_statistic(std::string(privacy::statistic_name(query.statistic)));
  *message.mutable_promise() = to_message(query.promise);
  message.mutable_clips()->Add(clips.begin(), clips.end());
  message.mutable_centre()->Add(centre.begin(), centre.end());
  message.mutable_weights()->Add(weights.begin(), weights.end());
  message.mutable_basis()->Add(basis.begin(), basis.end());
  message.set_layer(query.layer);
  message.set_term_cap(query.term_cap);
  message.set_term_repeats(query.term_repeats);
  message.mutable_query_ids()->Add(query.query_ids.begin(), query.query_ids.end());
  message.set_saturation(query.saturation);
  message.set_temperature(query.temperature);
  return message;
}

privacy::Query read_query(const v1::Query& message) {
  return {.statistic = privacy::parse_statistic(message.statistic()),
          .promise = read_promise(message.promise()),
          .clipping = {to_vector(message.clips()), to_vector(message.centre()), to_vector(message.weights()),
                       to_vector(message.basis())},
          .layer = message.layer(),
          .term_cap = message.term_cap(),
          .term_repeats = message.term_repeats(),
          .query_ids = to_vector(message.query_ids()),
          .saturation = message.saturation(),
          .temperature = message.temperature()};
}

v1::CollectionSettings to_message(const std::string& model, const privacy::Promise& budget,
                                  const RecordLayout& layout) {
  v1::CollectionSettings message;
  message.set_model(model);
  *message.mutable_budget() = to_message(budget);
  message.set_tokens(layout.tokens);
  message.set_labels(layout.labels);
  message.set_embedding(layout.embedding);
  message.set_terms(layout.terms);
  message.set_records_per_subject(layout.records_per_subject);
  message.set_searchable(layout.searchable);
  return message;
}

RecordLayout read_layout(const v1::CollectionSettings& message) {
  return {.tokens = message.tokens(),
          .labels = message.labels(),
          .embedding = message.embedding(),
          .terms = message.terms(),
          .records_per_subject = message.records_per_subject(),
          .searchable = message.searchable()};
}

}  // namespace tercet
