#include "api/methods.h"

#include "api/access.pb.h"
#include "api/config/party_config.h"
#include "api/privacy_wire.h"
#include "api/upkeep.pb.h"
#include "models/model.h"
#include "net/rpc/health.h"

namespace tercet {
namespace {

using Load = Method::Load;
using Roles = decltype(Method::roles);

constexpr Roles kAnyRole = {kClientRole, kContributorRole, kAnalystRole, kOwnerRole};
constexpr Roles kParty = {};

// Each is longer than keep-alives take, since those say better what is wrong.
constexpr std::chrono::seconds kQuestionTime(8);
constexpr std::chrono::seconds kDiskTime(30);  ///< To carry a card of some megabytes, or wait for a disk.

/// The widest basis, and a batch.
constexpr std::size_t kMostQueryBytes = 34 << 20;

/// Of a RunRequest that is the message itself, or this field of it.
constexpr RequestOutline run_in(int field) {
  using Run = v1::RunRequest;
  return {"model",
          {Run::kModelFieldNumber, field},
          {Run::kSessionFieldNumber, field},
          {Run::kRecordsFieldNumber, field},
          {Run::kTokensFieldNumber, field}};
}

/// The same for a CollectionCall, and any RunRequest beside it.
constexpr RequestOutline collection_in(int field, int batch_field = 0) {
  using Call = v1::CollectionCall;
  RequestOutline outline = batch_field == 0 ? RequestOutline() : run_in(batch_field);
  outline.kind = "collection";
  outline.name = {Call::kNameFieldNumber, field};
  outline.session = {Call::kSessionFieldNumber, field};
  return outline;
}

constexpr RequestOutline kAccessOutline = {"name", {v1::AccessRequest::kNameFieldNumber}};
constexpr RequestOutline kUpkeepOutline = {
    "name", {v1::UpkeepRequest::kNameFieldNumber}, {v1::UpkeepRequest::kSessionFieldNumber}};

}  // namespace

constinit const Method kStatusMethod = {.name = "/tercet.v1.Party/Status",
                                        .roles = kAnyRole,
                                        .action = "ask for the status",
                                        .load = Load::none,
                                        .deadline = kQuestionTime};

constinit const Method kDescribeMethod = {.name = "/tercet.v1.Party/Describe",
                                          .roles = kAnyRole,
                                          .action = "list models",
                                          .outline = {"model", {v1::DescribeRequest::kNameFieldNumber}},
                                          .deadline = kDiskTime};

// Its bytes have room for the shares of kMaxBatchTokens.
constinit const Method kRunMethod = {.name = "/tercet.v1.Party/Run",
                                     .roles = {kClientRole},
                                     .action = "run a model",
                                     .bounds = {.bytes = 1 << 20},
                                     .outline = run_in(0)};

// Its bytes have room for the shares of a million tokens.
constinit const Method kDecodeMethod = {.name = "/tercet.v1.Party/Decode",
                                        .roles = {kClientRole},
                                        .action = "run a model",
                                        .load = Load::batched,
                                        .bounds = {.bytes = 17 << 20},
                                        .outline = {.kind = "model",
                                                    .name = {v1::DecodeRequest::kModelFieldNumber},
                                                    .session = {v1::DecodeRequest::kSessionFieldNumber},
                                                    .tokens = {v1::DecodeRequest::kPromptTokensFieldNumber},
                                                    .new_tokens = {v1::DecodeRequest::kNewTokensFieldNumber},
                                                    .past_tokens = {v1::DecodeRequest::kPastSlotsFieldNumber},
                                                    .draft = {v1::DecodeRequest::kDraftFieldNumber}}};

constinit const Method kShareMethod = {
    .name = "/tercet.v1.Party/Share",
    .roles = {kOwnerRole},
    .action = "share a model",
    .outline = {"model",
                {v1::ModelHeader::kNameFieldNumber, v1::ShareRequest::kHeaderFieldNumber},
                {v1::ShareRequest::kSessionFieldNumber}}};

constinit const Method kRemoveMethod = {.name = "/tercet.v1.Party/Remove",
                                        .roles = {kOwnerRole},
                                        .action = "remove a model",
                                        .outline = {"model", {v1::RemoveRequest::kNameFieldNumber}},
                                        .deadline = kDiskTime};

constinit const Method kComplainMethod = {.name = "/tercet.v1.Party/Complain",
                                          .roles = kAnyRole,
                                          .action = "report cheating",
                                          .load = Load::none,
                                          .deadline = kQuestionTime};

constinit const Method kPrepareMethod = {.name = "/tercet.v1.Party/Prepare",
                                         .roles = kParty,
                                         .action = "ask the other two to prepare",
                                         .load = Load::none};

constinit const Method kRunNoisedMethod = {
    .name = "/tercet.v1.Privacy/RunNoised",
    .roles = {kClientRole},
    .action = "run a model",
    .bounds = {.bytes = kMostQueryBytes, .batch_field = v1::NoisedRequest::kRunFieldNumber},
    .outline = run_in(v1::NoisedRequest::kRunFieldNumber)};

constinit const Method kSetPolicyMethod = {.name = "/tercet.v1.Privacy/SetPolicy",
                                           .roles = {kOwnerRole},
                                           .action = "set a policy",
                                           .outline = {"model", {v1::PolicyRequest::kModelFieldNumber}},
                                           .deadline = kDiskTime};

constinit const Method kSetWeakestProtocolMethod = {
    .name = "/tercet.v1.Privacy/SetWeakestProtocol",
    .roles = {kOwnerRole},
    .action = "set a policy",
    .outline = {"model", {v1::WeakestProtocolRequest::kModelFieldNumber}},
    .deadline = kDiskTime};

constinit const Method kGetPolicyMethod = {.name = "/tercet.v1.Privacy/GetPolicy",
                                           .roles = kAnyRole,
                                           .action = "read a policy",
                                           .outline = {"model", {v1::PolicyRequest::kModelFieldNumber}},
                                           .deadline = kQuestionTime};

constinit const Method kCreateCollectionMethod = {
    .name = "/tercet.v1.Privacy/CreateCollection",
    .roles = {kOwnerRole},
    .action = "create a collection",
    .outline = collection_in(v1::CreateRequest::kCallFieldNumber)};

constinit const Method kDescribeCollectionsMethod = {
    .name = "/tercet.v1.Privacy/DescribeCollections",
    .roles = kAnyRole,
    .action = "list collections",
    .outline = {"collection", {v1::DescribeRequest::kNameFieldNumber}},
    .deadline = kDiskTime};

constinit const Method kDeleteCollectionMethod = {.name = "/tercet.v1.Privacy/DeleteCollection",
                                                  .roles = {kOwnerRole},
                                                  .action = "delete a collection",
                                                  .outline = collection_in(0)};

constinit const Method kGetIdKeysMethod = {.name = "/tercet.v1.Privacy/GetIdKeys",
                                           .roles = kAnyRole,
                                           .action = "fetch its key for ids",
                                           .outline = collection_in(v1::IdKeysRequest::kCallFieldNumber)};

constinit const Method kAddRecordsMethod = {
    .name = "/tercet.v1.Privacy/AddRecords",
    .roles = {kContributorRole, kClientRole},
    .action = "add records",
    .bounds = {8 << 20, kMaxBatchTokens, v1::AddRequest::kBatchFieldNumber},
    .outline = collection_in(v1::AddRequest::kCallFieldNumber, v1::AddRequest::kBatchFieldNumber)};

constinit const Method kRemoveRecordsMethod = {
    .name = "/tercet.v1.Privacy/RemoveRecords",
    .roles = {kContributorRole, kClientRole, kOwnerRole},
    .action = "remove records",
    .bounds = {8 << 20, 2 * kMostWithdrawn},
    .outline = collection_in(v1::WithdrawRequest::kCallFieldNumber)};

constinit const Method kReleaseMethod = {
    .name = "/tercet.v1.Privacy/Release",
    .roles = {kAnalystRole},
    .action = "release a statistic",
    .bounds = {.bytes = kMostQueryBytes, .batch_field = v1::ReleaseRequest::kTextFieldNumber},
    .outline = collection_in(v1::ReleaseRequest::kCallFieldNumber, v1::ReleaseRequest::kTextFieldNumber)};

constinit const Method kSearchMethod = {
    .name = "/tercet.v1.Privacy/Search",
    .roles = {kOwnerRole, kAnalystRole, kClientRole},
    .action = "search a collection",
    .bounds = {1 << 20, 2, v1::SearchRequest::kQueryFieldNumber},
    .outline = collection_in(v1::SearchRequest::kCallFieldNumber, v1::SearchRequest::kQueryFieldNumber)};

constinit const Method kChangeAccessMethod = {.name = "/tercet.v1.Grants/ChangeAccess",
                                              .roles = {kOwnerRole},
                                              .action = "grant or revoke",
                                              .outline = kAccessOutline,
                                              .deadline = kDiskTime};

constinit const Method kGetAccessMethod = {.name = "/tercet.v1.Grants/GetAccess",
                                           .roles = {kOwnerRole},
                                           .action = "list grants",
                                           .outline = kAccessOutline,
                                           .deadline = kDiskTime};

constinit const Method kRecoverMethod = {.name = "/tercet.v1.Upkeep/Recover",
                                         .roles = {kOwnerRole},
                                         .action = "recover shares",
                                         .outline = kUpkeepOutline};

constinit const Method kRefreshMethod = {.name = "/tercet.v1.Upkeep/Refresh",
                                         .roles = {kOwnerRole},
                                         .action = "refresh shares",
                                         .outline = kUpkeepOutline};

constinit const Method kSettleMethod = {.name = "/tercet.v1.Upkeep/Settle",
                                        .roles = kParty,
                                        .action = "ask the other two to settle a model",
                                        .load = Load::none};

constinit const Method kCheckHealthMethod = {.name = rpc::kHealthMethod,
                                             .roles = kAnyRole,
                                             .action = "check its health",
                                             .load = Load::none,
                                             .deadline = kQuestionTime};

}  // namespace tercet
