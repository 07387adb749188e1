#include "party/upkeep/step.h"

#include <algorithm>

namespace tercet::upkeep {

void Step::meet_unsealed(const std::string& what) const {
  if (!recovering) return;
  notice(what,
         " had no seal, so a survivor could have altered it unnoticed. It came from an earlier release of "
         "Tercet.");
}

std::array<std::string, kParties> Step::broadcast(std::string_view own) const {
  std::array<std::string, kParties> said = joint.exchange(own);
  Sha256 hash;
  for (const std::string& each : said) hash.add(concat(each.size(), ':')).add(each);
  if (!joint.all_say(to_hex(hash.finish())))
    fail(ErrorKind::cheating, "a party told the other two different things");
  return said;
}

std::set<std::string> Step::unite(const std::set<std::string>& own) const {
  v1::Names message;
  for (const std::string& name : own) message.add_names(name);
  const std::array<std::string, kParties> said = broadcast(message.SerializeAsString());
  std::set<std::string> all;
  for (int party = 0; party < kParties; ++party) {
    message = parse_said<v1::Names>(party, said.at(party));
    all.insert(message.names().begin(), message.names().end());
  }
  return all;
}

std::string Recovery::survivors() const {
  return concat("parties ", std::min(source(0), source(1)), " and ", std::max(source(0), source(1)));
}

}  // namespace tercet::upkeep
