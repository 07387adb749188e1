#include <thread>

#include "net/rpc/certificates.h"
#include "tests/cluster/test_cluster.h"
#include "tests/support/errors.h"

namespace tercet::test {
namespace {

TEST(Unpinning, ARunningClientLeavesPartiesThatStillAnswer) {
  const TestCluster parties;
  const Cluster client(parties.path("client.toml"));
  EXPECT_THAT(client.list_models(), testing::IsEmpty());

  parties.folder.write("client/authority.crt", rpc::make_authority().certificate);
  std::this_thread::sleep_for(std::chrono::milliseconds(1100));  // It looks at its files once a second.
  EXPECT_THAT([&] { return client.list_models(); }, fails_with(ErrorKind::refused, "not trusted here"));
}

}  // namespace
}  // namespace tercet::test
