#pragma once

// A party's error reaches the client as a kind and a text, often by way of another party. Where the client
// must tell apart errors of one kind, it goes by these words, which every release has used.

#include <string_view>

#include "party/overload.h"
#include "tercet/error.h"

namespace tercet {

inline bool mentions(const Error& error, std::string_view words) {
  return std::string_view(error.what()).find(words) != std::string_view::npos;
}

/// The party has too much to do, and did nothing. Older parties call that `refused`.
inline bool is_overload(const Error& error) {
  return (error.kind() == ErrorKind::unavailable || error.kind() == ErrorKind::refused) &&
         mentions(error, kTryLater);
}

/// A request to a decoder has had to make room for another client's, and may go on from its last result.
struct GaveWay : Error {
  explicit GaveWay(std::size_t received)
      : Error(ErrorKind::unavailable,
              std::string("party 0 gave this request's room to another client. ") + kTryLater + '.'),
        values(received) {}

  std::size_t values;  ///< Of its results, with those of padding.
};

/// The model has been refreshed or replaced, at one party at least. Nothing was computed.
inline bool is_other_sharing(const Error& error) {
  return error.kind() == ErrorKind::refused &&
         (mentions(error, "another sharing of model") || mentions(error, "different sharings of model"));
}

/// That, or a second trio turns out to have another model than the one that was opened.
inline bool is_replaced_model(const Error& error) {
  return is_other_sharing(error) ||
         (error.kind() == ErrorKind::bad_input && mentions(error, "their cards differ"));
}

/// A party has no shares of the model for this protocol.
inline bool is_missing_model(const Error& error) {
  return error.kind() == ErrorKind::refused &&
         (mentions(error, "it has no model") || mentions(error, "was not shared for the protocol"));
}

/// The parties may have done some or all of what they were asked.
inline bool may_have_acted(const Error& error) {
  return error.kind() != ErrorKind::refused && error.kind() != ErrorKind::bad_input && !is_overload(error);
}

/// The same error, with another sentence.
inline Error followed_by(const Error& error, const std::string& more) {
  const std::string text = error.what();
  return {error.kind(), text + (text.ends_with('.') ? " " : ". ") + more};
}

}  // namespace tercet
