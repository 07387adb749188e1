#pragma once

#include "core/error.h"

namespace tercet {

/// A request to a decoder has had to make room for another client's, and may go on from its last result.
struct GaveWay : Error {
  explicit GaveWay(std::size_t received)
      : Error(ErrorKind::unavailable, "party 0 gave this request's room to another client. Try again later.",
              Reason::overloaded),
        values(received) {}

  std::size_t values;  ///< Of its results, with those of padding.
};

/// The parties do not all have the cache that a request continues. It has had no result.
struct CacheLost : Error {
  CacheLost()
      : Error(ErrorKind::bad_input, "the parties no longer have the cache that this request continues") {}
};

/// The parties may have done some or all of what they were asked.
inline bool may_have_acted(const Error& error) {
  return error.kind() != ErrorKind::refused && error.kind() != ErrorKind::bad_input &&
         error.reason() != Reason::overloaded;
}

/// The same error, with another sentence.
inline Error followed_by(const Error& error, const std::string& more) {
  const std::string text = error.what();
  return reworded(error, text, text.ends_with('.') ? " " : ". ", more);
}

}  // namespace tercet
