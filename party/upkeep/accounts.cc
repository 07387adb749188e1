#include "party/upkeep/accounts.h"

#include <algorithm>

#include "api/privacy_wire.h"
#include "privacy/ledger/entries.h"
#include "privacy/ledger/named_locks.h"

namespace tercet::upkeep {
namespace {

struct Demands {
  std::optional<Policies::Rule> rule;
  Protocol weakest = Protocol::masked;
};

std::string describe(Policies& policies, const std::string& model) {
  v1::PolicyReply message;
  if (const std::optional<Policies::Rule> rule = policies.find(model)) {
    *message.mutable_policy()->mutable_floor() = to_message(rule->floor);
    if (rule->budget) *message.mutable_policy()->mutable_budget() = to_message(*rule->budget);
  }
  message.set_weakest_protocol(std::string(protocol_name(policies.owners_weakest(model))));
  return message.SerializeAsString();
}

void tighten(std::optional<privacy::Promise>& promise, const v1::Promise& message) {
  const privacy::Promise other = read_promise(message);
  privacy::check_promise(other);
  const privacy::Promise own = promise.value_or(other);
  promise = {std::min(own.epsilon, other.epsilon), std::min(own.delta, other.delta)};
}

/// One survivor may be lying, and must not be able to lift a policy at a second party.
Demands strictest(std::span<const v1::PolicyReply> messages) {
  Demands demands;
  std::optional<privacy::Promise> floor;
  std::optional<privacy::Promise> budget;
  for (const v1::PolicyReply& message : messages) {
    if (message.has_policy()) tighten(floor, message.policy().floor());
    if (message.policy().has_budget()) tighten(budget, message.policy().budget());
    const Protocol weakest = parse_wire_protocol(message.weakest_protocol());
    if (is_weaker(demands.weakest, weakest)) demands.weakest = weakest;
  }
  if (floor) demands.rule = {*floor, budget};
  return demands;
}

}  // namespace

void recover_policies(const Recovery& recovery, Policies& policies) {
  for (const std::string& model : recovery.unite(policies.models())) {
    const std::array<std::string, kParties> said =
        recovery.joint.exchange(recovery.is_lost() ? "" : describe(policies, model));
    if (!recovery.is_lost()) continue;
    const auto from = [&](std::size_t side) {
      return parse_said<v1::PolicyReply>(recovery.source(side), said.at(recovery.source(side)));
    };
    const Demands demands = strictest(std::array{from(0), from(1)});
    policies.set(model, demands.rule);
    policies.set_weakest(model, demands.weakest);
    if (said.at(recovery.source(0)) != said.at(recovery.source(1))) {
      recovery.notice(recovery.survivors(), " hold different policies for model \"", model,
                      "\". Its owner must set the policy again.");
    }
  }
}

void recover_access(const Recovery& recovery, Access& access) {
  const bool offers = !recovery.is_lost() && access.loss().empty();
  if (std::ranges::count(recovery.broadcast(offers ? "grants" : ""), "") == kParties) {
    fail(ErrorKind::refused, recovery.survivors(), " have both lost their grants. Recover those first. ",
         "If all three have, restore access.sqlite from a backup.");
  }
  for (const std::string& key : recovery.unite(access.keys())) {
    const std::optional<v1::AccessEntry> own = offers ? access.stored(key) : std::nullopt;
    const std::array<std::string, kParties> said =
        recovery.joint.exchange(own ? '+' + own->SerializeAsString() : "");
    if (!recovery.is_lost()) continue;
    std::optional<v1::AccessEntry> entry;
    for (const int source : {recovery.source(0), recovery.source(1)}) {
      if (said.at(source).empty()) continue;
      const auto given = parse_said<v1::AccessEntry>(source, said.at(source).substr(1));
      entry = entry ? stricter(*entry, given) : given;
    }
    access.store(key, entry);
    if (said.at(recovery.source(0)) != said.at(recovery.source(1))) {
      recovery.notice(recovery.survivors(), " hold different grants for ", key,
                      ". Its creator or an admin must grant them again.");
    }
  }
}

void recover_ledger(const Recovery& recovery, privacy::Ledger& ledger) {
  JointCall& joint = recovery.joint;
  for (const std::string& account : recovery.unite(ledger.accounts())) {
    const privacy::JointLock locked(ledger.locks(), joint.peers(), account, [&] { joint.check(); });
    privacy::Entries entries = ledger.entries(account);
    const std::vector<privacy::Entry> copied = reconcile(joint.peers(), entries);
    ledger.copy(account, copied);
    if (recovery.is_lost()) {
      recovery.reply.set_copied(recovery.reply.copied() + copied.size());
    } else if (!copied.empty()) {
      recovery.notice("party ", recovery.self(), " copied ledger entries of ", account, " that it lacked (",
                      copied.size(), " of them)");
    }

    const bool has_answers = ledger.stored_bytes(account, {}) != 0;
    if (joint.exchange(has_answers ? "answers" : "").at(recovery.lost).empty() && has_answers) {
      ledger.forget_answers(account);
      recovery.notice("the answers that an earlier Tercet stored for ", account, " were lost with party ",
                      recovery.lost, ". Repeating one of their request ids is charged again.");
    }
  }
}

}  // namespace tercet::upkeep
