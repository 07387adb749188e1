#pragma once

#include <gmock/gmock.h>

#include <string>

#include "tercet/error.h"

namespace tercet::test {

/// Matches a callable that throws an Error of `kind` whose message contains `text`.
inline auto fails_with(ErrorKind kind, const std::string& text) {
  return testing::Throws<Error>(testing::AllOf(testing::Property(&Error::kind, kind),
                                               testing::Property(&Error::what, testing::HasSubstr(text))));
}

}  // namespace tercet::test
