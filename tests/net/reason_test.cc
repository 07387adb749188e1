#include <gmock/gmock.h>

#include "net/rpc/frame.h"

namespace tercet::rpc {
namespace {

Error relayed(const Error& error) {
  return decode_frame(encode_frame(Frame::abort("session", attribute(1, error)))).error.value_or(error);
}

TEST(Reasons, PassFromPartyToPartyWhateverTheWords) {
  const Error heard = relayed({ErrorKind::unavailable, "any words", Reason::overloaded});
  EXPECT_STREQ(heard.what(), "party 1: any words");
  EXPECT_EQ(heard.reason(), Reason::overloaded);
  EXPECT_EQ(relayed({ErrorKind::unavailable, "Try again later."}).reason(), Reason::none);
}

TEST(Reasons, OneThatDoesNotGoWithItsKindIsDropped) {
  EXPECT_EQ(relayed({ErrorKind::cheating, "caught", Reason::overloaded}).reason(), Reason::none);
  EXPECT_EQ(received_error(1, 999, "").reason(), Reason::none);
  EXPECT_EQ(received_error(9, 1, "").kind(), ErrorKind::internal);
}

}  // namespace
}  // namespace tercet::rpc
