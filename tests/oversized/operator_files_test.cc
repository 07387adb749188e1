// The files of parties, operators and clients.

#include <fcntl.h>

#include <numeric>

#include "api/config/party_config.h"
#include "api/trust/trust_roster.h"
#include "client/notes.h"
#include "core/portable.h"
#include "models/graph/usual_graph.h"
#include "party/store/model_loader.h"
#include "party/store/share_file.h"
#include "tests/oversized/capped_test.h"
#include "tests/support/gguf_builder.h"
#include "tools/input/records.h"

namespace tercet::test {
namespace {

namespace fs = std::filesystem;

using OversizedFiles = CappedTest;

TEST_F(OversizedFiles, Toml) {
  const std::string dotted = repeated("a.", 400'000);
  for (const auto& [path, message] :
       {std::pair{folder.write("key.toml", dotted + "a = 1"), "nests too deeply"},
        {folder.write("table.toml", '[' + dotted + "a]"), "nests too deeply"},
        {folder.write("list.toml", "a = " + deep.substr(0, 500'000)), "nested value depth"},
        {folder.write("inline.toml", "a = " + repeated("{a = ", 100'000)), "nested value depth"},
        {write_huge("huge.toml", "version = 1\n"), "too large"}}) {
    EXPECT_THAT([&] { load_party_config(path); }, refused(message));
    EXPECT_THAT([&] { load_client_config(path); }, refused(message));
    EXPECT_THAT([&] { load_roster(path); }, refused(message));
  }
}

TEST_F(OversizedFiles, CertificatesKeysAndNotes) {
  const fs::path huge = write_huge("huge", "");
  EXPECT_THAT([&] { rpc::load_trust(huge); }, refused("too large"));
  EXPECT_THAT([&] { rpc::load_credentials(huge, huge); }, refused("too large"));
  EXPECT_THAT([&] { read_note(huge); }, refused("too large"));
}

TEST_F(OversizedFiles, JsonInput) {
  for (const std::string& text : {deep, R"({"text": "a", "more": )" + deep}) {
    EXPECT_THAT([&] { parse_records(text, "in.jsonl", {}, [](const std::string&) {}); },
                refused("not valid JSON"));
  }
}

TEST_F(OversizedFiles, ARecordOfAShareFile) {
  const fs::path path =
      write_huge("m.shares", "TERCETSH" + GgufBuilder::bytes_of(1) + GgufBuilder::bytes_of(1 << 30));
  EXPECT_THAT([&] { ShareFile(Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)), path); },
              fails_with(ErrorKind::internal, "impossible size"));
}

TEST_F(OversizedFiles, ACardThatPromisesMoreWordsThanFollow) {
  ModelCard card = card_from_json(read_file(source_folder() / "tests/data/stored/version-1-plan.json"));
  card.config.vocabulary = 1 << 20;
  card.config.width = 1 << 15;
  card.graph = usual_graph(card);
  const TensorInfo table = list_tensors(card).front();
  ASSERT_GE(table.rows * table.columns * sizeof(std::uint64_t), kHuge);

  std::vector<v1::ModelPart> parts(1);
  parts[0].set_card(card_to_json(card));
  write_tensor({table.name, table.rows, table.columns, {Component{.words = {1, 2, 3}}}},
               [&](const v1::ModelPart& part) { parts.push_back(part); });
  parts.emplace_back().mutable_end();
  v1::ModelHeader header;
  header.set_card_digest(card_digest(parts[0].card()));
  write_protocols(std::array{Protocol::masked}, header);
  std::size_t next = 0;
  EXPECT_THAT([&] { check_parts(header, [&](v1::ModelPart& part) { part = parts.at(next++); }); },
              refused("wrong number of words"));
}

TEST_F(OversizedFiles, ATensorThatIsAsLargeAsItClaimsIsReadInSteps) {
  Component given = {.words = std::vector<std::uint64_t>((2 << 20) + 99)};
  std::iota(given.words.begin(), given.words.end(), 1);
  std::vector<v1::ModelPart> parts;
  write_tensor({"t", 1, given.words.size(), {given, Component{Key::random()}}},
               [&](const v1::ModelPart& part) { parts.push_back(part); });
  const auto read = [&](std::size_t columns) {
    parts[0].mutable_tensor()->set_columns(columns);
    std::size_t next = 0;
    return TensorReader({{"t", 1, columns}}, [&](v1::ModelPart& part) { part = parts.at(next++); }).next();
  };
  EXPECT_TRUE(read(given.words.size())->share[0].words == given.words);
  EXPECT_THAT([&] { read(given.words.size() - 1); }, refused("wrong number of words"));
}

}  // namespace
}  // namespace tercet::test
