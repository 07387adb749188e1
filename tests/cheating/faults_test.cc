// One party alters one thing in each trial, under aby3 and then under replicated.

#include <gmock/gmock.h>

#include <random>
#include <set>

#include "tests/cheating/plays.h"
#include "tests/support/paths.h"

namespace tercet::test::cheating {
namespace {

using testing::HasSubstr;

using Kinds = std::vector<Kind>;

Kinds operator+(Kinds left, const Kinds& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

Kinds terms() {
  return {Kind::product, Kind::matrix_product, Kind::gates, Kind::bit_products};
}

Kinds messages_of(const ProofKinds& proof) {
  return {proof.buckets, proof.fold, proof.mask, proof.opening};
}

Kinds checks() {
  return Kinds{Kind::agreement, Kind::commitment, Kind::seed} + messages_of(kIntegerProof) +
         messages_of(kBitProof);
}

/// One fault to try.
struct Attempt {
  std::string_view name;
  Fault fault;

  /// Half of all challenges wipe out the top bit of a proof's 192, and the proof is then simply right.
  bool may_vanish = false;
};

constexpr std::string_view kEarlierSession = "replay of an earlier session";
constexpr std::string_view kEarlierMessage = "replay of an earlier message";
constexpr std::string_view kSameLie = "the same lie to both peers";
constexpr std::string_view kTwoLies = "a different lie to each peer";
constexpr std::string_view kZeros = "zeros";

/// Tries faults on one play, and judges each trial.
class Campaign {
 public:
  Campaign(Stage& stage, Play play)
      : stage_(stage),
        play_(std::move(play)),
        honest_(stage.run(play_)),
        earlier_(stage.run(play_, {.keys = 1})) {
    for (const Conduct& party : honest_.parties) EXPECT_FALSE(party.failure) << party.message;
    EXPECT_FALSE(honest_.accepted.empty());
    EXPECT_EQ(stage.run(play_, {Protocol::replicated}).accepted, honest_.accepted);
  }

  /// Every fault that fits, from every position, each on some item of the kind.
  void try_all(const Kinds& kinds) {
    for_each(kinds, [&](const std::vector<Attempt>& attempts) {
      for (const Attempt& attempt : attempts) judge(attempt);
    });
  }

  /// Only `count` of them, for each kind and position.
  void try_some(const Kinds& kinds, std::size_t count) {
    for_each(kinds, [&](const std::vector<Attempt>& attempts) {
      for (std::size_t i = 0; i < count; ++i) judge(attempts[random_() % attempts.size()]);
    });
  }

  std::size_t caught = 0;
  std::map<Manner, std::size_t> replicated_spared;
  std::size_t replicated_corrupted = 0;
  std::set<std::tuple<Kind, int, std::string_view>> covered;  ///< What was caught: where, from whom and how.

 private:
  void for_each(const Kinds& kinds, const std::function<void(const std::vector<Attempt>&)>& use) {
    for (int round = 0; round < (full_run() ? 10 : 1); ++round) {
      for (const Kind kind : kinds) {
        for (int party = 0; party < kParties; ++party) {
          const std::vector<Attempt> all = attempts(kind, party);
          // Where a single plane of bits is composed, only one party multiplies them.
          if (all.empty() && kind == Kind::bit_products) continue;
          ASSERT_FALSE(all.empty()) << "party " << party << " has no " << kind_name(kind);
          use(all);
        }
      }
    }
  }

  std::vector<Attempt> attempts(Kind kind, int party) {
    const std::vector<Item> items = honest_.parties.at(party).all(kind);
    if (items.empty()) return {};
    const std::vector<Item> earlier = earlier_.parties.at(party).all(kind);
    const bool is_sent = items[0].to >= 0;
    const bool in_proof = kIntegerProof.reshares(kind) || kBitProof.reshares(kind);
    std::vector<Attempt> all;
    for (const Manner manner : {Manner::in_flight, Manner::kept}) {
      if (manner == Manner::in_flight ? !is_sent : is_sent && !is_term(kind) && !in_proof) continue;
      const auto add = [&](std::string_view name, const Item& item, Change change, bool may_vanish = false) {
        all.push_back({name, {{party, kind, item.index, manner, std::move(change)}}, may_vanish});
      };
      const auto any = [&]() -> const Item& { return items[random_() % items.size()]; };

      for (const Pattern& pattern : patterns()) {
        const Item& item = any();
        if (const Change change = pattern.at(item.form, random_()))
          add(pattern.name, item, change,
              kIntegerProof.reshares(kind) && pattern.errors[0].place == Pattern::kTop);
      }
      if (manner == Manner::kept && in_proof) continue;
      const Item& item = any();
      add(kEarlierSession, item, replacing_by(earlier.at(item.index).values()));
      add(kZeros, item, replacing_by(std::vector<Wide>(item.form.count)));
      for (const Item& later : items) {
        const Item& first = *std::ranges::find(items, later.form, &Item::form);
        if (&first == &later) continue;
        add(kEarlierMessage, later, replacing_by(first.values()));
        break;
      }
    }
    if (items.size() > 1 && items[0].to != items[1].to) {
      // These come in pairs, one for each peer.
      const Item& item = items[random_() % items.size() / 2 * 2];
      const auto lie = [&](std::size_t side, std::size_t pattern) {
        return Alteration{party, kind, item.index + side, Manner::in_flight,
                          patterns()[pattern].at(item.form, 0)};
      };
      all.push_back({kSameLie, {lie(0, 0), lie(1, 0)}});
      all.push_back({kTwoLies, {lie(0, 0), lie(1, 1)}});
    }
    return all;
  }

  void judge(const Attempt& attempt) {
    const Alteration& first = attempt.fault[0];
    SCOPED_TRACE(concat("party ", first.party, ", ", kind_name(first.kind), " ", first.index, ", ",
                        attempt.name, first.manner == Manner::kept ? ", kept" : ", in flight"));
    const Trial trial = stage_.run(play_, {}, attempt.fault);
    ASSERT_LE(trial.accepted.size(), honest_.accepted.size());
    EXPECT_TRUE(std::equal(trial.accepted.begin(), trial.accepted.end(), honest_.accepted.begin()))
        << "a wrong result was accepted";

    const std::optional<std::size_t> lied_after = trial.parties.at(first.party).lied_after;
    bool noticed = trial.client_objects;
    for (const int party : {previous_party(first.party), next_party(first.party)}) {
      const Conduct& conduct = trial.parties.at(party);
      noticed = noticed || conduct.failure == ErrorKind::cheating;
      EXPECT_NE(conduct.failure, ErrorKind::internal) << conduct.message;
      // A party stops short of the result whose check it fails. After a fault that concerns both, so do both.
      const bool must_stop = conduct.failure || (!attempt.may_vanish && !may_spare_one(first.kind));
      if (lied_after && must_stop) {
        EXPECT_LE(conduct.released.size(),
                  *lied_after + (is_last_word(first.kind) && conduct.failure != ErrorKind::cheating))
            << "party " << party << " released a result after the fault";
      }
    }
    if (noticed) {
      EXPECT_TRUE(lied_after) << "nobody lied";
      EXPECT_LT(trial.accepted.size(), honest_.accepted.size());
      ++caught;
      covered.emplace(first.kind, first.party, attempt.name);
    } else {
      // A replay may happen to equal what it replaces.
      EXPECT_TRUE(attempt.may_vanish || !lied_after) << "nobody noticed";
      EXPECT_EQ(trial.accepted, honest_.accepted);
    }
    if (lied_after && is_term(first.kind)) try_replicated(attempt.fault);
  }

  void try_replicated(const Fault& fault) {
    const Trial trial = stage_.run(play_, {Protocol::replicated}, fault);
    EXPECT_EQ(trial.accepted.size(), honest_.accepted.size());
    ++(trial.accepted == honest_.accepted ? replicated_spared[fault[0].manner] : replicated_corrupted);
  }

  /// Whether it is the last that a peer hears before a result, so that one who is told the truth may go on.
  static bool is_last_word(Kind kind) { return kind == Kind::integer_opening || kind == Kind::bit_opening; }

  /// Whether an honest party may have nothing to object to, since its own components are right.
  static bool may_spare_one(Kind kind) {
    return is_last_word(kind) || kind == Kind::weights || kind == Kind::noise || kind == Kind::result;
  }

  Stage& stage_;
  Play play_;
  Trial honest_;
  Trial earlier_;
  std::mt19937_64 random_;  // NOLINT(bugprone-random-generator-seed): every run makes the same trials.
};

TEST(Cheating, EveryFaultInEveryKindOfMessageIsCaughtAndCorruptsReplicated) {
  const std::vector<std::pair<Play, Kinds>> plan = {
      {multiply_elements, Kinds{Kind::product, Kind::input, Kind::result} + messages_of(kIntegerProof)},
      {multiply_by_weights, {Kind::matrix_product, Kind::weights}},
      {multiply_two_rows, {Kind::matrix_product}},
      {and_then_compose, {Kind::gates, Kind::bit_products, Kind::product}},
      {and_then_compose, Kinds{Kind::agreement, Kind::commitment, Kind::seed} + messages_of(kBitProof)},
      {shake_hands_and_multiply, {Kind::handshake}},
      {release_labels, {Kind::record, Kind::noise}}};
  Stage stage;
  std::size_t caught = 0;
  std::size_t corrupted = 0;
  decltype(Campaign::covered) covered;
  for (const auto& [play, kinds] : plan) {
    Campaign campaign(stage, play);
    campaign.try_all(kinds);
    // A change in flight to the very last product spares replicated, whose client gets only the sender's
    // copy.
    EXPECT_EQ(campaign.replicated_spared[Manner::kept], 0) << kind_name(kinds[0]);
    EXPECT_EQ(campaign.replicated_corrupted > 0, is_term(kinds[0]));
    corrupted += campaign.replicated_corrupted;
    caught += campaign.caught;
    covered.merge(campaign.covered);
  }
  RecordProperty("caught", static_cast<int>(caught));
  RecordProperty("corrupted", static_cast<int>(corrupted));
  EXPECT_GE(caught, 1000);

  const auto expect_covered = [&](const Kinds& kinds, std::string_view name) {
    for (const Kind kind : kinds) {
      for (int party = 0; party < kParties; ++party)
        EXPECT_TRUE(covered.contains({kind, party, name}))
            << kind_name(kind) << ", " << party << ", " << name;
    }
  };
  const Kinds to_both = {Kind::handshake, Kind::agreement, Kind::integer_opening, Kind::bit_opening};
  const Kinds all = terms() + checks() + Kinds{Kind::handshake, Kind::input, Kind::record,
                                               Kind::weights,   Kind::noise, Kind::result};
  for (const std::string_view name : {patterns()[0].name, patterns()[2].name, kEarlierSession, kZeros})
    expect_covered(all, name);
  Kinds sure = all;
  std::erase_if(sure, [](Kind kind) { return kIntegerProof.reshares(kind); });
  expect_covered(sure, patterns()[1].name);
  for (const Pattern& pattern : patterns()) expect_covered(terms(), pattern.name);
  expect_covered(to_both + Kinds{Kind::commitment, Kind::seed}, kEarlierMessage);
  expect_covered(to_both, kSameLie);
  expect_covered(to_both, kTwoLies);
}

struct Layer {
  const char* name;
  void (*play)(Seat&);
  Kinds terms;
  std::size_t faults;  ///< For each kind of term and each position.
};

void PrintTo(const Layer& layer, std::ostream* stream) {  // NOLINT(readability-identifier-naming): gtest's.
  *stream << layer.name;
}

class CheatingInALayer : public testing::TestWithParam<Layer> {};

INSTANTIATE_TEST_SUITE_P(
    Each, CheatingInALayer,
    testing::Values(Layer{"embedding", look_up_embeddings, terms(), 6},
                    Layer{"truncation", truncate, {Kind::product, Kind::gates, Kind::bit_products}, 6},
                    Layer{"attention", attend, terms(), 2},
                    Layer{"sampling", sample_token, {Kind::product, Kind::gates, Kind::bit_products}, 2},
                    Layer{"release", release_labels, terms(), 4}));

TEST_P(CheatingInALayer, IsCaughtAndCorruptsReplicated) {
  const Layer& layer = GetParam();
  Stage stage;
  Campaign campaign(stage, layer.play);
  campaign.try_some(layer.terms, layer.faults);
  campaign.try_some({Kind::result, Kind::integer_fold, Kind::bit_fold}, 1);
  RecordProperty("caught", static_cast<int>(campaign.caught));
  EXPECT_GE(campaign.caught, (layer.terms.size() * kParties - 2) * layer.faults);
  // Not all do: a carry may be absorbed, or a lane be padding.
  EXPECT_GT(campaign.replicated_corrupted, 0);
}

class CheatingInAModel : public testing::Test {
 protected:
  void try_faults(const Play& play, const Kinds& kinds) {
    Campaign campaign(stage, play);
    campaign.try_some(full_run() ? terms() + checks() + Kinds{Kind::handshake, Kind::result} : kinds, 1);
    RecordProperty("caught", static_cast<int>(campaign.caught));
    EXPECT_GE(campaign.caught, (kinds.size() - 1) * kParties);
  }

  Stage stage;
};

TEST_F(CheatingInAModel, AnEncoderGivesNoResult) {
  try_faults(StagedModel(stage, smallest_encoder()).classify(),
             terms() + Kinds{Kind::handshake, Kind::result});
}

TEST_F(CheatingInAModel, NoRecordIsStored) {
  try_faults(StagedModel(stage, smallest_encoder()).contribute(), {Kind::matrix_product, Kind::bit_products});
}

TEST_F(CheatingInAModel, NoTokenFollowsTheFault) {
  try_faults(StagedModel(stage, smallest_decoder()).generate(),
             {Kind::matrix_product, Kind::gates, Kind::agreement, Kind::result});
}

TEST_F(CheatingInAModel, AWrongComponentOfAWeightStopsTheHandshake) {
  const Model& model = smallest_encoder();
  for (int cheater = 0; cheater < kParties; ++cheater) {
    for (const int side : {0, 1}) {
      StagedModel::Tensors tensors = whole_shares(model);
      Component& component = tensors.at(cheater).back().share.at(side);
      if (component.seed) {
        component.seed = Key::random();
      } else {
        component.words.back() ^= Word{1} << 63;
      }
      const Trial trial = stage.run(StagedModel(stage, model.card, tensors).classify());
      const Conduct& holder = trial.parties.at(side == 0 ? previous_party(cheater) : next_party(cheater));
      EXPECT_EQ(holder.failure, ErrorKind::cheating);
      EXPECT_THAT(holder.message, HasSubstr("inconsistent shares of the model"));
      EXPECT_EQ(holder.items.size(), 2) << "it sent more than its greetings";
      for (const Conduct& party : trial.parties) EXPECT_TRUE(party.released.empty());
    }
  }
}

TEST_F(CheatingInAModel, AScheduleThatDiffersBetweenThePeersStopsThemBeforeAnyShareIsUsed) {
  const StagedModel model(stage, smallest_decoder());
  // In the second, a comparison of the shares would pass, and so tell the leader that two prompts are equal.
  for (const auto play : {&StagedModel::follow_schedule, &StagedModel::pair_requests}) {
    EXPECT_EQ(stage.run((model.*play)({1, 1, 1})).accepted.size(), 1);
    for (int leader = 0; leader < kParties; ++leader) {
      for (const int misled : {previous_party(leader), next_party(leader)}) {
        std::array<std::uint64_t, kParties> told{};
        told.at(misled) = 1;
        const Trial trial = stage.run((model.*play)(told));
        for (const int party : {previous_party(leader), next_party(leader)}) {
          const Conduct& conduct = trial.parties.at(party);
          EXPECT_EQ(conduct.failure, ErrorKind::cheating);
          EXPECT_THAT(conduct.message, HasSubstr("differ on the step to run"));
          EXPECT_EQ(conduct.items.size(), 2) << "it sent more in that step than the digests of its schedule";
        }
        EXPECT_EQ(stage.run((model.*play)(told), {Protocol::replicated}).accepted.size(), 1);
      }
    }
  }
}

// An owner who colludes with a party chooses the rings, through its number plan.
TEST(Cheating, ARingOutsideAWordIsRefusedBeforeAnyTermIsSent) {
  Stage stage;
  for (const int ring : {0, 1, 64, 65, 128}) {
    const Trial trial = stage.run([ring](Seat& seat) {
      const exact::Number x = {seat.input(5, 16).parts, ring};
      seat.deliver(seat.scheme().product(x, x, ring), 1);
    });
    const bool fits = ring == 1 || ring == 64;
    EXPECT_EQ(trial.accepted.size(), fits ? 1 : 0) << ring;
    if (fits) continue;
    for (const Conduct& party : trial.parties) {
      EXPECT_EQ(party.failure, ErrorKind::bad_input);
      EXPECT_THAT(party.message, HasSubstr(concat("a ring of ", ring, " bits")));
      EXPECT_EQ(party.items.size(), party.all(Kind::input).size() + 2) << "it sent more than its digests";
    }
  }
}

}  // namespace
}  // namespace tercet::test::cheating
