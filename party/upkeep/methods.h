#pragma once

namespace tercet {

inline constexpr const char* kRecoverMethod = "/tercet.v1.Upkeep/Recover";
inline constexpr const char* kRefreshMethod = "/tercet.v1.Upkeep/Refresh";
inline constexpr const char* kSettleMethod = "/tercet.v1.Upkeep/Settle";

}  // namespace tercet
