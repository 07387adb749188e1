#include "client/privacy/record_names.h"

#include <gmock/gmock.h>

namespace tercet {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST(RecordNames, AnIdThatMayBeHiddenIsSentInTheClearOnlyOnRequest) {
  const std::vector<std::string> ids = {"ann@example.org"};
  const RecordNames mixed({.others_have_clear_ids = true, .anyone_has_one = true});
  EXPECT_THAT(mixed.to_remove(ids, /*anyones=*/false), IsEmpty());
  EXPECT_THAT(mixed.to_remove(ids, /*anyones=*/true), ElementsAre(ids[0]));
  EXPECT_THAT(RecordNames({.others_have_clear_ids = true}).to_remove(ids, false), ElementsAre(ids[0]));
}

}  // namespace
}  // namespace tercet
