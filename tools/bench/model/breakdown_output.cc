#include "tools/bench/model/breakdown_output.h"

#include "core/error.h"
#include "tools/command/text.h"

namespace tercet {
namespace {

std::array<Usage, kParties> party_sums(std::span<const OperatorRow> rows) {
  std::array<Usage, kParties> sums;
  for (const OperatorRow& row : rows) {
    for (int party = 0; party < kParties; ++party) sums.at(party) += row.parties.at(party);
  }
  return sums;
}

Json cost_json(double seconds, const Traffic& traffic) {
  return {{"seconds", seconds},
          {"bytes", traffic.bytes},
          {"online_bytes", traffic.online_bytes},
          {"rounds", traffic.rounds}};
}

Json parties_json(const std::array<Usage, kParties>& parties) {
  Json list = Json::array();
  for (const Usage& usage : parties) {
    Json& party = list.emplace_back(cost_json(usage.seconds, usage.traffic));
    party["peer_wait_seconds"] = usage.peer_wait_seconds;
    party["device_wait_seconds"] = usage.device_wait_seconds;
  }
  return list;
}

std::string milliseconds(double seconds) {
  return decimal(1000 * seconds, 2);
}

}  // namespace

Json row_json(const OperatorRow& row) {
  Json object = {{"operator", row.name}, {"calls", row.parties[0].calls}};
  object.update(cost_json(row.seconds, row.traffic));
  object["parties"] = parties_json(row.parties);
  return object;
}

Json breakdown_json(std::span<const OperatorRow> rows) {
  Json object = Json::object();
  for (const OperatorRow& row : rows) object["operators"].push_back(row_json(row));
  if (!rows.empty()) object["parties"] = parties_json(party_sums(rows));
  return object;
}

std::string operator_table(const std::string& heading, std::span<const OperatorRow> rows) {
  std::vector<std::vector<std::string>> table = {{heading, "calls", "ms", "bytes", "online", "rounds",
                                                  "party 0: ms, bytes, rounds", "party 1", "party 2"}};
  for (const auto& [name, seconds, traffic, parties] : rows) {
    table.push_back({name, concat(parties[0].calls), milliseconds(seconds), byte_size(traffic.bytes),
                     byte_size(traffic.online_bytes), concat(traffic.rounds)});
    for (const Usage& usage : parties) {
      table.back().push_back(concat(milliseconds(usage.seconds), ", ", byte_size(usage.traffic.bytes), ", ",
                                    usage.traffic.rounds));
    }
  }
  return format_table(table);
}

std::string breakdown_tables(const std::string& heading, std::span<const OperatorRow> rows) {
  if (rows.empty()) return "";
  std::vector<std::vector<std::string>> table = {
      {"party", "ms", "waiting for peers", "for its device", "bytes", "online", "rounds"}};
  for (const Usage& usage : party_sums(rows)) {
    table.push_back({concat(table.size() - 1), milliseconds(usage.seconds),
                     milliseconds(usage.peer_wait_seconds), milliseconds(usage.device_wait_seconds),
                     byte_size(usage.traffic.bytes), byte_size(usage.traffic.online_bytes),
                     concat(usage.traffic.rounds)});
  }
  return concat('\n', operator_table(heading, rows), '\n', format_table(table));
}

}  // namespace tercet
