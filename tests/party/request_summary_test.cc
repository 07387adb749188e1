#include "party/serve/request_summary.h"

#include <gtest/gtest.h>

#include "api/privacy_wire.h"
#include "api/upkeep.pb.h"

namespace tercet {
namespace {

std::string outline(const Method& method, const std::string& bytes) {
  rpc::Pieces pieces;
  for (const char& each : bytes) pieces.push_back(SharedBytes::copy_of(std::as_bytes(std::span(&each, 1))));
  const RequestSummary summary = summarise_request(method, pieces);
  return concat(summary.kind, ' ', summary.name, ' ', summary.session, ' ', summary.records, ' ',
                summary.tokens, ' ', summary.new_tokens);
}

std::string outline(const Method& method, const google::protobuf::MessageLite& message) {
  return outline(method, message.SerializeAsString());
}

template <class Message>
Message with_model() {
  Message message;
  message.set_model("m");
  return message;
}

template <class Message>
Message with_name() {
  Message message;
  message.set_name("n");
  return message;
}

template <class Message>
Message with_call() {
  Message message;
  message.mutable_call()->set_name("n");
  message.mutable_call()->set_session("s");
  return message;
}

v1::RunRequest run_request(int records, int tokens) {
  auto run = with_model<v1::RunRequest>();
  run.set_session("s");
  run.set_records(records);
  run.set_tokens(tokens);
  run.add_input()->add_words(7);
  return run;
}

TEST(RequestSummary, AgreesWithEveryMessage) {
  EXPECT_EQ(outline(kRunMethod, run_request(3, 7)), "model m s 3 21 0");
  v1::NoisedRequest noised;
  *noised.mutable_run() = run_request(3, 7);
  EXPECT_EQ(outline(kRunNoisedMethod, noised), "model m s 3 21 0");
  auto decode = with_model<v1::DecodeRequest>();
  decode.set_session("s");
  decode.set_prompt_tokens(8);
  decode.set_new_tokens(5);
  EXPECT_EQ(outline(kDecodeMethod, decode), "model m s 1 8 5");
  v1::ModelPart part;
  part.mutable_header()->set_name("n");
  EXPECT_EQ(outline(kShareMethod, part), "model n  0 0 0");
  EXPECT_EQ(outline(kDescribeMethod, with_name<v1::DescribeRequest>()), "model n  0 0 0");
  EXPECT_EQ(outline(kRemoveMethod, with_name<v1::RemoveRequest>()), "model n  0 0 0");
  EXPECT_EQ(outline(kSetPolicyMethod, with_model<v1::PolicyRequest>()), "model m  0 0 0");
  EXPECT_EQ(outline(kGetPolicyMethod, with_model<v1::PolicyRequest>()), "model m  0 0 0");
  EXPECT_EQ(outline(kSetWeakestProtocolMethod, with_model<v1::WeakestProtocolRequest>()), "model m  0 0 0");

  auto add = with_call<v1::AddRequest>();
  *add.mutable_batch() = run_request(2, 4);
  EXPECT_EQ(outline(kAddRecordsMethod, add), "collection n s 2 8 0");
  EXPECT_EQ(outline(kDescribeCollectionsMethod, with_name<v1::DescribeRequest>()), "collection n  0 0 0");
  EXPECT_EQ(outline(kDeleteCollectionMethod, add.call()), "collection n s 0 0 0");
  EXPECT_EQ(outline(kCreateCollectionMethod, with_call<v1::CreateRequest>()), "collection n s 0 0 0");
  EXPECT_EQ(outline(kGetIdKeysMethod, with_call<v1::IdKeysRequest>()), "collection n s 0 0 0");
  EXPECT_EQ(outline(kRemoveRecordsMethod, with_call<v1::WithdrawRequest>()), "collection n s 0 0 0");
  EXPECT_EQ(outline(kReleaseMethod, with_call<v1::ReleaseRequest>()), "collection n s 0 0 0");
  auto search = with_call<v1::SearchRequest>();
  *search.mutable_query() = run_request(1, 4);
  EXPECT_EQ(outline(kSearchMethod, search), "collection n s 1 4 0");
  auto upkeep = with_name<v1::UpkeepRequest>();
  upkeep.set_session("s");
  for (const Method& method : {kRecoverMethod, kRefreshMethod})
    EXPECT_EQ(outline(method, upkeep), "name n s 0 0 0");
}

TEST(RequestSummary, ReadsOddMessagesAsTheParserDoes) {
  const std::string small = run_request(1, 1).SerializeAsString();
  EXPECT_EQ(outline(kRunMethod, small + run_request(100, 5).SerializeAsString()), "model m s 100 500 0");
  EXPECT_EQ(outline(kRunMethod, run_request(-1, 5)), "model m s 0 0 0");
  EXPECT_EQ(outline(kRunMethod, small + "\xff"), "model m s 1 1 0");
  v1::RemoveRequest remove;
  remove.set_name(std::string(5000, 'x'));
  EXPECT_EQ(summarise_request(kRemoveMethod, rpc::encode(remove)).name.size(), 200);
}

}  // namespace
}  // namespace tercet
