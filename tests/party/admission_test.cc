#include "party/admission.h"

#include <optional>

#include "core/error.h"
#include "tests/support/errors.h"

namespace tercet {
namespace {

using test::fails_with;

TEST(Admission, GivesTurnsInOrderAndRefusesTheExcess) {
  Admission admission(1, 3);
  std::optional<Admission::Ticket> first(std::in_place, admission);
  Admission::Ticket second(admission);
  Admission::Ticket third(admission);
  EXPECT_THAT([&] { const Admission::Ticket fourth(admission); },
              fails_with(ErrorKind::refused, "max_requests"));

  const auto give_up = [] { fail(ErrorKind::unavailable, "had to wait"); };
  first->wait_for_turn(give_up);
  second.wait_for_turn([&] { first.reset(); });
  EXPECT_FALSE(first);
  EXPECT_THAT([&] { third.wait_for_turn(give_up); }, fails_with(ErrorKind::unavailable, "had to wait"));
  EXPECT_NO_THROW(const Admission::Ticket fourth(admission));
}

}  // namespace
}  // namespace tercet
