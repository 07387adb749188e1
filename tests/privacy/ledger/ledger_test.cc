#include "privacy/ledger/database.h"
#include "tests/privacy/ledger/trio.h"
#include "tests/support/errors.h"

namespace tercet::privacy {
namespace {

namespace fs = std::filesystem;
using test::fails_with;
using testing::ElementsAre;
using testing::HasSubstr;

// The expected values are from scripts/make_filter_cases.py.
TEST(Filter, MatchesDpAccounting) {
  struct Case {
    double epsilon, delta, shift_squared, quarter, three_quarters;
  };
  for (const Case& known : {Case{0.1, 1e-09, 0.0003966362611, 0.04865414134, 0.08611815688},
                            {1, 1e-05, 0.0718429494, 0.4687135984, 0.8540503446},
                            {3, 1e-05, 0.5170794659, 1.381959583, 2.549662288},
                            {8, 1e-12, 1.201586848, 3.800761329, 6.84144415},
                            {50, 0.001, 55.58542625, 17.74500861, 39.98468906}}) {
    SCOPED_TRACE(known.epsilon);
    const Promise budget{known.epsilon, known.delta};
    const auto part = [&](double share) {
      return Charge{.shift_squared = known.shift_squared * share, .samples = 1};
    };
    EXPECT_TRUE(within(part(1 - 1e-6), budget));
    EXPECT_FALSE(within(part(1 + 1e-8), budget));
    EXPECT_NEAR(spent_epsilon(part(0.25), known.delta) / known.quarter, 1, 1e-6);
    EXPECT_NEAR(affordable_epsilon(part(0.25), budget) / known.three_quarters, 1 - 5e-6, 5e-6);
  }
}

TEST(Filter, ChargesRandomisedResponseAsScipyDoes) {
  for (const auto& [epsilon, shift_squared] :
       {std::pair{0.001, 1.570796271e-06}, {0.5, 0.3892419665}, {3, 11.16016767}, {40, 295.336304}}) {
    EXPECT_NEAR(pure_charge(epsilon).shift_squared / shift_squared, 1, 1e-8) << epsilon;
  }
  EXPECT_TRUE(within(pure_charge(1) * 3, kBudget));
  EXPECT_FALSE(within(pure_charge(1) * 3 + pure_charge(0.001), kBudget));
  // With any Gaussian noise beside it, a label counts by its shift.
  EXPECT_FALSE(within(pure_charge(1) + one_of(1000), kBudget));
  EXPECT_FALSE(within({.shift_squared = NAN}, kBudget));
}

TEST(Ledger, TotalsAreRoundedUpWhateverTheOrder) {
  const Trio trio;
  std::vector<Entry> entries;
  for (const double part : {1.0, 0x1p-60, 0x1p-61, 0.5, 0x1p-70})
    entries.push_back({.charge = {part, part, part}});
  trio.ledger(0).copy(kAccount, entries);
  std::ranges::reverse(entries);
  for (Entry& entry : entries) entry.records = 7;  // Other ids, and so another order in the file.
  trio.ledger(1).copy(kAccount, entries);
  trio.ledger(1).copy(kAccount, entries);

  const Spending spending = trio.ledger(0).spending(kAccount);
  EXPECT_EQ(spending.charge, trio.ledger(1).spending(kAccount).charge);
  EXPECT_GT(spending.charge.shift_squared, 1.5);
  EXPECT_LT(spending.charge.shift_squared, 1.5 + 1e-15);
  EXPECT_THAT(trio.debits(), ElementsAre(5, 5, 0));
  EXPECT_EQ(trio.ledger(0).spending("other").releases, 0);
}

TEST(Ledger, ChecksTheFileItselfWhenItDebitsOrOpens) {
  const Trio trio;
  Ledger twin(trio.file(0));
  const Entry first{.charge = one_of(1), .records = 1};
  EXPECT_TRUE(trio.ledger(0).debit(kAccount, kBudget, first, nullptr));
  EXPECT_FALSE(twin.debit(kAccount, kBudget, {.charge = one_of(1), .records = 2}, nullptr));
  EXPECT_EQ(trio.debits(0), 1);

  trio.ledger(0).open(kAccount, {.debit = first.id(), .agreement = {std::byte{1}}});
  const StoredAnswer rival{.debit = first.id(), .agreement = {std::byte{2}}};
  EXPECT_THAT([&] { twin.open(kAccount, rival); }, fails_with(ErrorKind::cheating, "another answer"));
}

TEST(Ledger, ForgottenAnswersLeaveTheFileAndTheirDebitsStay) {
  const Trio trio;
  const std::vector<std::uint64_t> words = trio.run({.request_id = "monday"}).at(0).share.words;
  const std::string share(reinterpret_cast<const char*>(words.data()), 8 * words.size());
  EXPECT_THAT(trio.backup(0), HasSubstr(share));
  trio.ledger(0).forget_answers(kAccount);
  EXPECT_THAT(trio.backup(0), testing::Not(HasSubstr(share)));
  EXPECT_EQ(trio.debits(0), 1);
  EXPECT_EQ(fs::status(trio.file(0)).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST(Ledger, AnAnswerGoesAfterADayUnlessAnEarlierReleaseStoredIt) {
  Trio trio;
  for (const char* id : {"undated", "old", "recent"}) trio.run({.request_id = id}).at(0);
  for (int party = 0; party < kParties; ++party) {
    Database database(trio.file(party), 1, "");
    database.run("UPDATE answers SET rowid = 1 WHERE rowid = (SELECT min(rowid) FROM answers)");
    database.run("UPDATE answers SET rowid = rowid - 23 * 3600000000 WHERE rowid > 1");
    database.run(
        "UPDATE answers SET rowid = rowid - 2 * 3600000000 "
        "WHERE rowid = (SELECT min(rowid) FROM answers WHERE rowid > 1)");
    trio.reopen(party);
  }
  EXPECT_TRUE(trio.run({.request_id = "undated"}).at(0).repeated);
  EXPECT_TRUE(trio.run({.request_id = "recent"}).at(0).repeated);
  EXPECT_FALSE(trio.run({.request_id = "old"}).at(0).repeated);
  EXPECT_THAT(trio.debits(), ElementsAre(4, 4, 4));
}

TEST(Ledger, AnAccountsOldestAnswersMakeRoomForNewOnes) {
  const Trio trio;
  const auto store = [&](const std::string& account, const char* id, std::size_t bytes) {
    const Entry debit = {.request = Sha256().add(id).finish()};
    const StoredAnswer answer = {.share = {.words = std::vector<std::uint64_t>(bytes / 8)}};
    EXPECT_TRUE(trio.ledger(0).debit(account, kBudget, debit, &answer));
    return debit.request;
  };
  const Digest others = store("other", "first", 8);
  const Digest large = store(kAccount, "large", 32 << 20);
  EXPECT_TRUE(trio.ledger(0).answer(kAccount, large));
  const Digest small = store(kAccount, "small", 8);
  store(kAccount, "last", 8);
  EXPECT_FALSE(trio.ledger(0).answer(kAccount, large));
  EXPECT_TRUE(trio.ledger(0).answer(kAccount, small));
  EXPECT_TRUE(trio.ledger(0).answer("other", others));
}

TEST(Ledger, AnAnswerThatOnePartysShelfHasNoRoomForCanOverflowIntoTheLedger) {
  struct UnusedShelf final : AnswerShelf {
    std::optional<StoredAnswer> find(const Digest& /*request*/) override { return std::nullopt; }
    void keep(const Digest& /*request*/, const StoredAnswer& /*answer*/) override { ADD_FAILURE(); }
    std::uint64_t bytes(const Digest& /*request*/) override { return 100; }
  } shelf;
  const Trio trio;
  const Call call = {.request_id = "drawn", .change = [&](int party, Release& request, Prepared&) {
                       if (!request.account) return;
                       request.account->shelf = &shelf;
                       request.account->overflows = true;
                       if (party == 1) request.account->most_stored_bytes = 100;
                     }};
  const std::uint64_t answer = trio.run(call).answer();
  EXPECT_EQ(trio.run(call).answer(), answer);
  EXPECT_THAT(trio.debits(), ElementsAre(1, 1, 1));
}

TEST(Ledger, UnderAby3EveryDrawOfNoiseIsPaidForWhereverAPartyStops) {
  for (int party = 0; party < kParties; ++party) {
    int draws = 0;
    const auto count_draws = [&](int self, Release& request, Prepared& prepared) {
      request.protocol = Protocol::aby3;
      if (self != party) return;
      prepared.computation.run = [&](Peers& peers, const ReleaseKeys& keys) {
        const auto draw = [&] {
          const PairKeys drawn = keys.for_noise();
          ++draws;
          return drawn;
        };
        return Trio::noise(peers, {keys, draw});
      };
    };
    const Call call = {.request_id = "monday", .change = count_draws};
    const int messages = messages_in(call, party);
    std::set<std::uint64_t> charges;
    for (int sent = 0; sent < messages; ++sent) {
      draws = 0;
      const Trio trio;
      trio.run({.request_id = "monday", .tamper = dies_after(party, sent), .change = count_draws});
      const std::uint64_t charged = trio.run(call).at(0).spending.releases;
      EXPECT_GE(charged, draws) << "party " << party << ", message " << sent;
      if (sent < messages / 3) {
        EXPECT_EQ(charged, 1) << "a fault before the draw is free: message " << sent;
      }
      charges.insert(charged);
    }
    EXPECT_THAT(charges, ElementsAre(1, 2));
  }
}

TEST(Ledger, UnderAby3TheNoiseOfACountIsDrawnOnlyOnceItsDebitIsSpent) {
  const Trio trio;
  const Call call = {.request_id = "monday", .change = [&](int party, Release& request, Prepared& prepared) {
                       request.protocol = Protocol::aby3;
                       prepared.noised_records = [&trio, party] {
                         EXPECT_EQ(trio.ledger(party).entries(kAccount).by_id().size(), 2);
                         return 23;
                       };
                     }};
  EXPECT_EQ(trio.run(call).at(0).records, 23);
  EXPECT_EQ(trio.run(call).at(0).records, 23);
}

TEST(Ledger, AnAccountThatIsFullOfAnswersRefusesAnotherBeforeAnyCharge) {
  const Trio trio;
  const auto run = [&](const char* id) {
    const auto room_for_two = [](int, Release& request, Prepared&) {
      if (request.account) request.account->most_stored_bytes = 6 * sizeof(std::uint64_t);
    };
    return trio.run({.request_id = id, .change = room_for_two});
  };
  EXPECT_EQ(run("monday").shares() + run("tuesday").shares(), 6);
  EXPECT_THAT([&] { run("friday").at(0); }, fails_with(ErrorKind::refused, "no room for another"));
  EXPECT_THAT(trio.debits(), ElementsAre(2, 2, 2));
  EXPECT_TRUE(run("monday").at(0).repeated);
  EXPECT_EQ(run("").shares(), 3);
  EXPECT_THAT(trio.debits(), ElementsAre(3, 3, 3));
}

TEST(Ledger, OpensAFileOfVersionOne) {
  Trio trio;
  const std::string stored = read_file(test::source_folder() / "tests/data/stored/version-1-ledger.sqlite");
  for (int party = 0; party < kParties; ++party) trio.restore(party, stored);
  const Released old = trio.run({.request_id = "monday"}).at(1);
  EXPECT_TRUE(old.repeated);
  EXPECT_THAT(old.share.words, ElementsAre(1, 2, (std::uint64_t{1} << 40) - 1));
  EXPECT_EQ(old.share.bits, 40);
  EXPECT_EQ(old.spending.charge, (Charge{0.375, 0.375, 6}));
  EXPECT_EQ(trio.run({one_of(10)}).at(1).spending.releases, 3);
  EXPECT_THAT([&] { trio.run({one_of(4)}).at(1); }, fails_with(ErrorKind::refused, "too little"));
}

TEST(Ledger, NamesARowThatWasAltered) {
  for (const char* change : {"UPDATE entries SET shift_squared = 0", "UPDATE entries SET request = x'00'",
                             "UPDATE answers SET words = zeroblob(24)"}) {
    Trio trio;
    const std::uint64_t first = trio.run({.request_id = "monday"}).answer();
    Database(trio.file(1), 1, "").run(change);
    const Outcome outcome = trio.run({.request_id = "monday"});
    EXPECT_THAT([&] { outcome.at(1); }, fails_with(ErrorKind::bad_input, "1.sqlite is damaged"));
    EXPECT_EQ(outcome.shares(), 0);

    fs::remove(trio.file(1));
    trio.reopen(1);
    EXPECT_NE(trio.run({.request_id = "monday"}).answer(), first);
    EXPECT_EQ(trio.debits(1), 2);
  }
}

TEST(Ledger, RefusesAFileThatIsDamagedOrNewerAndLeavesItAlone) {
  const test::TemporaryFolder folder;
  const std::string good = Trio().backup(0);
  std::string scribbled = good;
  scribbled.replace(4096, 64, 64, '\xff');
  for (const std::string& content : {std::string(200, 'x'), good.substr(0, 5000), scribbled}) {
    const fs::path file = folder.write("damaged", content);
    EXPECT_THAT([&] { Ledger{file}; }, fails_with(ErrorKind::bad_input, file.string() + " is damaged"));
    EXPECT_THAT([&] { Ledger{file}; }, fails_with(ErrorKind::bad_input, "move the file away"));
    EXPECT_EQ(read_file(file), content);
  }
  const fs::path newer = folder.path() / "newer";
  Database(newer, 2, "CREATE TABLE later (x)").run("INSERT INTO later VALUES (1)");
  EXPECT_THAT([&] { Ledger{newer}; }, fails_with(ErrorKind::bad_input, "has format 2"));
  EXPECT_THAT([&] { Ledger{folder.path() / "no/folder"}; },
              fails_with(ErrorKind::unavailable, "cannot create"));
}

TEST(Database, ATransactionOnAFullDiskChangesNothing) {
  const test::TemporaryFolder folder;
  Database database(folder.path() / "file", 1,
                    "CREATE TABLE things (name TEXT NOT NULL, content BLOB NOT NULL)");
  const auto insert = [&](std::string_view name, std::size_t bytes) {
    EXPECT_EQ(database.run("INSERT INTO things VALUES (?, ?)", {name, std::vector<std::byte>(bytes)}), 1);
  };
  const auto too_much = [&] {
    insert("small", 1);
    insert("large", 1 << 20);
  };
  database.transaction([&] {
    insert({}, 0);
    const auto abandoned = [&] {
      insert("inner", 1);
      fail(ErrorKind::refused, "no");
    };
    EXPECT_THAT([&] { database.transaction(abandoned); }, fails_with(ErrorKind::refused, "no"));
  });
  database.run("PRAGMA max_page_count = 8");
  EXPECT_THAT([&] { database.transaction(too_much); }, fails_with(ErrorKind::unavailable, "disk is full"));
  insert("later", 1);

  std::vector<std::string> names;
  database.run("SELECT name FROM things", {},
               [&](const Database::Row& row) { names.push_back(row.text(0)); });
  EXPECT_THAT(names, ElementsAre("", "later"));
}

TEST(Database, AStatementRunsWithinItselfAndHoldsNoLockOnceItHasFailed) {
  const test::TemporaryFolder folder;
  const char* schema = "CREATE TABLE things (n INTEGER); INSERT INTO things VALUES (1), (2)";
  Database database(folder.path() / "file", 1, schema);
  const auto each_from = [&](std::int64_t least, const std::function<void(std::int64_t)>& visit) {
    database.run("SELECT n FROM things WHERE n >= ?", {least},
                 [&](const Database::Row& row) { visit(row.integer(0)); });
  };
  EXPECT_THAT([&] { each_from(1, [](std::int64_t) { fail(ErrorKind::refused, "no"); }); },
              fails_with(ErrorKind::refused, "no"));
  Database(folder.path() / "file", 1, schema).run("INSERT INTO things VALUES (3)");

  std::vector<std::int64_t> pairs;
  each_from(2, [&](std::int64_t a) { each_from(a, [&](std::int64_t b) { pairs.push_back(10 * a + b); }); });
  EXPECT_THAT(pairs, ElementsAre(22, 23, 33));
}

}  // namespace
}  // namespace tercet::privacy
