#pragma once

// The calls that a party serves. Each has one description, by which the party admits it and a client makes
// it, so none can escape a role or a limit by being left off a list.

#include <array>
#include <chrono>
#include <cstddef>
#include <string_view>

namespace tercet {

/// It keeps every queue and schedule, so a client tells it alone how many tokens it wants.
inline constexpr int kLeadingParty = 0;

/// A parsed message can be thirty times as large as its bytes, so a request is measured first.
struct RequestBounds {
  std::size_t bytes = 64 << 10;
  std::size_t items = 0;  ///< Of its lists of texts and messages, together.
  int batch_field = 0;    ///< The number of its RunRequest, whose list counts too.
};

/// Where a call's first message has the parts that a party reads before it parses it.
struct RequestOutline {
  /// A field's number, and that of the field which holds its message. Zero is none.
  struct Path {
    int field = 0;
    int within = 0;
  };

  const char* kind = nullptr;  ///< Of what `name` names, such as "model".
  Path name{};
  Path session{};  ///< Of a call that the three parties serve together.
  Path records{};
  Path tokens{};
  Path new_tokens{};
  Path past_tokens{};  ///< They count as `tokens` do.
  Path draft{};        ///< Each new token may take this many more.
};

struct Method {
  enum class Load {
    none,     ///< A party answers it even while it drains.
    counted,  ///< A drain waits for it. With a session, it also counts towards its client's limits.
    batched,  ///< The same, and its session is one of a decoder's schedule.
  };

  const char* name;  ///< As gRPC has it.

  /// A caller needs one of these, or to be an admin. Without any, it must be a party.
  std::array<const char*, 4> roles;
  const char* action;  ///< It completes "the caller may not".
  Load load = Load::counted;
  RequestBounds bounds{};
  RequestOutline outline{};

  /// How long a client waits for the answer. Without one, as long as the party answers keep-alives.
  std::chrono::seconds deadline{};

  operator std::string_view() const { return name; }  // NOLINT(google-explicit-constructor)
};

// party.proto
extern const Method kStatusMethod, kDescribeMethod, kRunMethod, kDecodeMethod, kShareMethod, kRemoveMethod,
    kComplainMethod, kPrepareMethod;

// privacy.proto
extern const Method kRunNoisedMethod, kSetPolicyMethod, kSetWeakestProtocolMethod, kGetPolicyMethod,
    kCreateCollectionMethod, kDescribeCollectionsMethod, kDeleteCollectionMethod, kGetIdKeysMethod,
    kAddRecordsMethod, kRemoveRecordsMethod, kReleaseMethod, kSearchMethod;

// access.proto
extern const Method kChangeAccessMethod, kGetAccessMethod;

// upkeep.proto
extern const Method kRecoverMethod, kRefreshMethod, kSettleMethod;

/// gRPC's own health check, as a client makes it. A party gives it to any trusted certificate.
extern const Method kCheckHealthMethod;

}  // namespace tercet
