#include "party/schedule/kept_caches.h"

#include <gmock/gmock.h>

#include "core/error.h"
#include "tests/support/eventually.h"

namespace tercet::schedule {
namespace {

class Kept : public testing::Test {
 protected:
  void put(KeptCaches& into, const std::string& request, std::uint64_t bytes) const {
    into.put({request, request.substr(0, 3), model}, bytes, [&] { return KeptCache{.slots = bytes}; });
  }

  bool has(const std::string& request) { return caches.take(request, model).has_value(); }

  std::shared_ptr<const int> model = std::make_shared<int>();
  KeptCaches caches{{.bytes = 10}};
};

TEST_F(Kept, ServeOneRequestOfTheSameModel) {
  put(caches, "ada/1", 3);
  put(caches, "ada/2", 3);
  put(caches, "ada/2", 4);
  EXPECT_EQ(caches.bytes(), 7);
  EXPECT_FALSE(has("bob/1"));
  EXPECT_FALSE(caches.take("ada/1", std::make_shared<int>()));
  EXPECT_EQ(caches.take("ada/2", model).value().slots, 4);
  EXPECT_FALSE(has("ada/2"));
  EXPECT_EQ(caches.bytes(), 0);
}

TEST_F(Kept, TheClientThatHasMostLosesItsOldest) {
  put(caches, "bob/1", 3);
  for (const char* request : {"ada/1", "ada/2", "ada/3"}) put(caches, request, 3);
  put(caches, "ada/4", 11);
  EXPECT_EQ(caches.bytes(), 9);
  for (const char* request : {"ada/1", "ada/4"}) EXPECT_FALSE(has(request));
  for (const char* request : {"bob/1", "ada/2", "ada/3"}) EXPECT_TRUE(has(request));
}

TEST_F(Kept, ALargeOneDisplacesNoClientThatHasLess) {
  for (const char* request : {"bob/1", "eve/1"}) put(caches, request, 2);
  put(caches, "ada/1", 9);
  EXPECT_FALSE(has("ada/1"));
  for (const char* request : {"bob/1", "eve/1"}) EXPECT_TRUE(has(request));
}

TEST_F(Kept, NoneIsMadeWithoutRoomAndAFailureLeavesNothing) {
  const auto failing = []() -> KeptCache { fail(ErrorKind::internal, "no memory"); };
  caches.put({"ada/1", "ada", model}, 11, [] {
    ADD_FAILURE() << "there is no room for it";
    return KeptCache();
  });
  EXPECT_NO_THROW(caches.put({"ada/1", "ada", model}, 10, failing));
  EXPECT_NO_THROW(caches.put({"ada/1", "ada", model}, 10, []() -> KeptCache { throw std::bad_alloc(); }));
  EXPECT_EQ(caches.bytes(), 0);
}

TEST_F(Kept, GoWhenIdleOrWithTheirModel) {
  KeptCaches brief({.bytes = 10, .idle = std::chrono::milliseconds(1)});
  put(brief, "ada/1", 3);
  put(caches, "ada/1", 3);
  test::wait_until([&] { return brief.bytes() == 0; });
  EXPECT_EQ(caches.bytes(), 3);
  model.reset();
  test::wait_until([&] { return caches.bytes() == 0; });
}

}  // namespace
}  // namespace tercet::schedule
