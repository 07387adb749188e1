#include <gmock/gmock.h>

#include "core/files.h"
#include "tests/support/errors.h"
#include "tests/support/paths.h"
#include "tools/input/folder.h"

namespace tercet {

void PrintTo(const InputRecord& record, std::ostream* stream) {
  *stream << record.row << ": [" << record.text << "] [" << record.pair.value_or("no pair") << "]";
}

namespace {

using namespace std::string_view_literals;
using Records = std::vector<InputRecord>;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Input : public testing::Test {
 protected:
  Records read(const std::string& name, std::string_view bytes, const InputOptions& options = {},
               const std::string& encoding = "") {
    return parse_records(decode_text(bytes, name, {encoding, bool(options.on_bad_row)}), name, options, warn);
  }

  InputOptions skipping(InputOptions options = {}) {
    options.on_bad_row = [this](const std::string& problem) { skipped.push_back(problem); };
    return options;
  }

  void expect_refusal(const std::string& name, std::string_view bytes, const std::string& message,
                      const InputOptions& options = {}) {
    EXPECT_THAT([&] { read(name, bytes, options); }, test::fails_with(ErrorKind::bad_input, message));
  }

  std::vector<std::string> warnings;
  std::vector<std::string> skipped;
  const Warn warn = [this](const std::string& warning) { warnings.push_back(warning); };
};

TEST_F(Input, TextHasOneRecordALineAndKeepsLineNumbers) {
  for (const char* bytes : {"a, b\n\n \n\"c\"\n", "a, b\r\n\r\n \r\n\"c\"", "a, b\r\r \r\"c\"\r"}) {
    EXPECT_EQ(read("in.txt", bytes), (Records{{1, "a, b"}, {4, "\"c\""}}));
  }
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(Input, ReadsEveryUnicodeEncoding) {
  for (const std::string_view bytes :
       {"caf\xC3\xA9"sv,
        "\xEF\xBB\xBF"
        "caf\xC3\xA9"sv,
        "\xFF\xFE"
        "c\0a\0f\0\xE9\0"sv,
        "\xFE\xFF\0c\0a\0f\0\xE9"sv, "\xFF\xFE\0\0c\0\0\0a\0\0\0f\0\0\0\xE9\0\0\0"sv}) {
    EXPECT_EQ(read("in.txt", bytes), (Records{{1, "café"}}));
  }
  EXPECT_EQ(read("in.txt", "\xFF\xFE\x3D\xD8\x00\xDE"sv), (Records{{1, "😀"}}));
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(Input, ReadsOtherEncodingsOnlyWhenTold) {
  for (const auto& [bytes, encoding, text] :
       {std::tuple("a\n\x93ol\xE9\x94 \x80"sv, "windows-1252", "“olé” €"),
        {"a\n\xE4\xE0"sv, "windows-1251", "да"}}) {
    EXPECT_EQ(read("in.txt", bytes, {}, encoding), (Records{{1, "a"}, {2, text}}));
    expect_refusal("in.txt", bytes, "in.txt line 2 is not valid UTF-8");
    expect_refusal("in.txt", bytes, "--encoding");
  }
  expect_refusal("in.txt", "a\0\n\0b\0"sv, "line 1 is not valid UTF-8");
  EXPECT_EQ(read("in.txt", "a\0\n\0b\0"sv, {}, "UTF-16LE"), (Records{{1, "a"}, {2, "b"}}));
  EXPECT_EQ(read("in.txt", "\xEF\xBB\xBFol\xC3\xA9", {}, "windows-1252"), (Records{{1, "olé"}}));
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(Input, ABadByteSpoilsOnlyItsRow) {
  const Records good = {{1, "é"}, {3, "c"}};
  EXPECT_EQ(read("in.txt", "é\nb\xE9\nc", skipping()), good);
  EXPECT_EQ(read("in.txt", "\xFF\xFE\xE9\0\n\0\x00\xD8\n\0c\0"sv, skipping()), good);
  EXPECT_EQ(read("in.jsonl", "{\"text\":\"é\"}\n{\"text\":\"\xE9\"}\n{\"text\":\"c\"}", skipping()), good);
  EXPECT_EQ(read("in.json", "[{\"text\":\"é\"},{\"text\":\"\xE9\"},{\"text\":\"c\"}]", skipping()), good);
  EXPECT_EQ(read("in.csv", "id,text\n1,\"\xE9\"\n2,c", skipping()), (Records{{3, "c"}}));
  EXPECT_THAT(skipped, testing::AllOf(testing::SizeIs(5), testing::Each(HasSubstr("row 2 has a byte"))));
  expect_refusal("in.txt", "\xE4\xE0\n\xE4", "has no good row", skipping());
}

TEST_F(Input, RefusesDamagedAndBinaryFiles) {
  expect_refusal("in.txt", "déjà vu\ncaf\xC3", "in.txt line 2 is not valid UTF-8");
  expect_refusal("in.xlsx", "PK\x03\x04", "Save its content as CSV");
  expect_refusal("in.csv", "\n \n", "in.csv is empty");
  expect_refusal("in.csv", "id,text\n", "has no text");
}

TEST_F(Input, FindsTheSeparatorAndTheColumnInAnyCase) {
  for (const char* bytes :
       {"id,text\n1,\"a, b\"\n", "id;Text\n1;a, b\n", "TEXT \tid\na, b\t1\n", "text\na, b\n",
        "id, text\n1, \"a, b\"\n", "\"id\",\"text\",\n\"1\",\"a, b\",\n,,\n"}) {
    EXPECT_EQ(read("in.CSV", bytes), (Records{{2, "a, b"}})) << bytes;
  }
  EXPECT_EQ(read("in.csv", "id, text\n1, a\n"), (Records{{2, "a"}}));
  EXPECT_EQ(read("in.csv", "id,RÉSUMÉ\n1,a\n", {.column = "résumé"}), (Records{{2, "a"}}));
}

TEST_F(Input, QuotedCellsHoldLineEndsAndQuotes) {
  const Records expected = {{2, "one\ntwo"}, {3, "say \"no\""}, {4, "\"Up\" is good"}};
  EXPECT_EQ(read("in.csv", "text,n\r\n\"one\r\ntwo\",1\r\n\"say \"\"no\"\"\",2\r\n\"Up\" is good,3"),
            expected);
  EXPECT_EQ(read("in.csv", "text,n\r\"one\ntwo\",1\r\"say \"\"no\"\"\",2\r\"Up\" is good,3"), expected);
  EXPECT_EQ(read("in.tsv", "text\tn\n\"one\ntwo\"\t1\n\"say \"\"no\"\"\"\t2\n\"Up\" is good\t3"), expected);
}

TEST_F(Input, StrayQuotesInTsvDoNotJoinRows) {
  EXPECT_EQ(read("in.tsv", "text\tlabel\n\"so bad\t0\nit is good\"\t1\n"),
            (Records{{2, "\"so bad"}, {3, "it is good\""}}));
}

TEST_F(Input, StopsWhereStrayQuotesMayHaveJoinedRows) {
  for (const char* bytes :
       {"id,text\n1,\"Best film\n2,bad\n3,a 55\"\n4,good", "id,text\n1,\"Best\n2,55\"",
        "id,text\nr1,\"Best\nr2,slow, but good\n\nr3,55\"", "id, text\n1, \"Best\n2, 55\"",
        "text;label\n\"Best;pos\nbad;neg\na 55\";pos", "id,text,n\n1,\"Best,7\n2,bad,55\"",
        "id\ttext\n1\t\"Best\n2\t55\"\n3\ta\tb", "text\n\"Best\nbad\na 55\"\na 7\" disc",
        "id,text\n1,\"Best\n2,100 reasons\n3,55\"", "id,text\n1,\"Best\n2a,bad\n3,55\"",
        "id,text\n1,\"Best\n2, bad\n3, 55\"\n4, a\n5, b",
        "id,text,n\n1,\"Best,\n2,bad,\n3,a,\n4,55\",7\n5,b,8"}) {
    SCOPED_TRACE(bytes);
    expect_refusal("in.csv", bytes, "in.csv row 2 has a quoted cell of");
    expect_refusal("in.csv", bytes, "--multiline no", skipping());
  }
  const char* bytes = "id,text\n1,\"Best film\n2,55\"\n3,\"a, b\"";
  EXPECT_EQ(read("in.csv", bytes, {.multiline = false}),
            (Records{{2, "\"Best film"}, {3, "55\""}, {4, "a, b"}}));
  EXPECT_EQ(read("in.csv", bytes, {.multiline = true}), (Records{{2, "Best film\n2,55"}, {3, "a, b"}}));
}

TEST_F(Input, NotesOfSeveralLinesPass) {
  for (const std::string note :
       {"Dear Bob,\nthanks, Ann", "Seen today, stable\nPlan: rest, fluids\n\nReview, if worse",
        "Given:\n1,000 units", "Steps\n1, then rest\n2, then walk", "One\ntwo\nthree", "Hello, you\nbye",
        "Of 27,000 men\nsome 5,000 left",
        "She came home late and found the house dark,cold and empty as it had been all year\nto bed,then"}) {
    EXPECT_EQ(read("in.csv", "id,text\n1,\"" + note + "\"\n2,a"), (Records{{2, note}, {3, "a"}}));
    EXPECT_EQ(read("in.csv", "text,label\n\"" + note + "\",pos\na,"), (Records{{2, note}, {3, "a"}}));
    EXPECT_EQ(read("in.csv", "who,text,n\nAnn,\"" + note + "\",7"), (Records{{2, note}}));
  }
  EXPECT_EQ(read("in.csv", "id,text\n1,\"Labs\nNa,140\nK,4.1\""), (Records{{2, "Labs\nNa,140\nK,4.1"}}));
  EXPECT_EQ(read("in.csv", "text,label\n\"Hi,\nwe sold A,B\nand more\",pos"),
            (Records{{2, "Hi,\nwe sold A,B\nand more"}}));
  EXPECT_THAT(warnings, IsEmpty());
  EXPECT_EQ(read("in.csv", "text\n\"a, b\nc\"\nd"), (Records{{2, "a, b\nc"}, {3, "d"}}));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("row 2 is one quoted text of 2 lines")));
}

TEST_F(Input, ARowTooShortForANeededColumnIsBad) {
  expect_refusal("in.csv", "id,text\n1,a\nand so on\n", "in.csv row 3 ends before the column \"text\"");
  expect_refusal("in.csv", "text,b\na\n", "row 2 ends before the column \"b\"", {.pair_column = "b"});
  expect_refusal("in.csv", "text,id\na\n", "row 2 ends before the column \"id\"", {.id_column = "id"});
  EXPECT_EQ(read("in.csv", "id,text,n\n1\n2,a\n", skipping()), (Records{{3, "a"}}));
  EXPECT_THAT(skipped, ElementsAre(HasSubstr("row 2")));
}

// Composing these marks would take hours.
TEST_F(Input, ALongRunOfAccentsIsNeverComposed) {
  std::string marks = "a";
  for (int count = 0; count < 250'000; ++count) marks += "\u0301\u0316";
  EXPECT_EQ(read("in.txt", marks + "\nb"), (Records{{1, marks}, {2, "b"}}));
  EXPECT_EQ(read("in.csv", marks + ",Text\n1,b"), (Records{{2, "b"}}));
  EXPECT_EQ(read("in.jsonl", "{\"" + marks + "\": 1, \"Text\": \"b\"}"), (Records{{1, "b"}}));
}

TEST_F(Input, AFolderHasARecordForEachFile) {
  const test::TemporaryFolder folder;
  for (const char* name : {"b.txt", "a/z.csv", "B", ".hidden", ".git/config"}) folder.write(name, "x,\r\ny");
  folder.write("empty", " \n");
  std::filesystem::create_symlink("B", folder.path() / "link");
  std::filesystem::create_symlink(".", folder.path() / "loop");
  const auto file = [](std::size_t row, const char* id) {
    return InputRecord{.row = row, .text = "x,\r\ny", .id = id};
  };
  const Records expected = {file(1, "B"), file(2, "a/z.csv"), file(3, "b.txt"), file(5, "link")};
  EXPECT_EQ(read_folder(folder.path() / "", "", {}, warn), expected);
  EXPECT_THAT(warnings,
              ElementsAre(HasSubstr("loop, which is a link to a folder"), HasSubstr("empty for having no")));

  folder.write("picture.png", "\x89PNG");
  std::filesystem::create_symlink("nothing", folder.path() / "stale");
  EXPECT_THAT([&] { read_folder(folder.path(), "", {}, warn); },
              test::fails_with(ErrorKind::bad_input, "picture.png line 1 is not valid UTF-8"));
  EXPECT_EQ(read_folder(folder.path(), "", skipping(), warn), expected);
  EXPECT_THAT(skipped, ElementsAre(HasSubstr("picture.png"), HasSubstr("stale")));
}

TEST_F(Input, SkipsTitlesAndBlankRowsButKeepsRowNumbers) {
  EXPECT_EQ(read("in.csv", "Reviews, May\n\nid;text\n1;a\n\n;\n2;\n3;b\n"), (Records{{4, "a"}, {8, "b"}}));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("row 3 is the header"), HasSubstr("skipped row 7")));
}

TEST_F(Input, ListsTheColumnsThatItFound) {
  expect_refusal("reviews.csv", "Export\nid,review,stars\n1,good,5\n",
                 "reviews.csv has no column \"text\" (found: id, review, stars). Choose one with --column.");
  expect_refusal("in.csv", "id;review\n1;a, b, c, d\n2;e\n", "(found: id, review)");
  expect_refusal("in.csv", "id,kind,body\n1,text,a\n2,text,b\n", "(found: id, kind, body)");
  expect_refusal("in.csv", "text,b\n1,2\n", "with --pair-column", {.pair_column = "c"});
  expect_refusal("in.csv", "text,text\n1,2\n", "2 columns called");
}

TEST_F(Input, RefusesARowThatWouldLosePartOfItsText) {
  expect_refusal("in.csv", "id,text\n1,good\n2,slow, but good\n", "in.csv row 3 has 3 cells");
}

TEST_F(Input, ReadsPairs) {
  const InputOptions options = {.column = "a", .pair_column = "b"};
  EXPECT_EQ(read("in.csv", "b,a\ny,x\n", options), (Records{{2, "x", "y"}}));
  EXPECT_EQ(read("in.jsonl", R"({"a": "x", "B": "y"})", options), (Records{{1, "x", "y"}}));
}

TEST_F(Input, ReadsIdsAndSubjects) {
  const InputOptions options = {.id_column = "id", .subject_column = "who"};
  const Records expected = {{.row = 2, .text = "a", .id = "7", .subject = "12"}};
  EXPECT_EQ(read("stdin", "ID;text;Who\n 7 ;a;12\n", options), expected);
  EXPECT_EQ(read("in.jsonl",
                 "\n"
                 R"({"id": 7, "text": "a", "who": 12.0})",
                 options),
            expected);
  expect_refusal("in.jsonl", R"({"id": 123456789012345678901234, "text": "a", "who": 1})", "in quotes",
                 options);
  expect_refusal("in.csv", "key,text,who\n7,a,12\n", "--id-column", options);
  EXPECT_EQ(read("in.csv", "id\n007\n", {.id_column = "id", .ids_only = true}),
            (Records{{.row = 2, .id = "007"}}));
}

TEST_F(Input, ReadsJsonLinesAndArrays) {
  EXPECT_EQ(read("in.jsonl", "{\"text\": \"a\\nb\"}\n\n{\"text\": null}\n{\"Text\": \"\\u00e9\"}\n"),
            (Records{{1, "a\nb"}, {4, "é"}}));
  EXPECT_EQ(read("in.json", "[\n{\"text\": \"a\"},\n{\"text\": \"b\"}]"), (Records{{1, "a"}, {2, "b"}}));
  expect_refusal("in.jsonl", "{\"text\": \"a\"}\n{\"text\": \"b", "in.jsonl row 2 is not valid JSON");
  expect_refusal("in.jsonl", R"({"body": "a", "id": 1})", "row 1 has no column \"text\" (found: body, id)");
  expect_refusal("in.jsonl", R"({"text": ["a"]})", "must be a string");
}

TEST_F(Input, RecognisesFormatsWithoutAnExtension) {
  EXPECT_EQ(read("stdin", "{\"text\": \"a\"}\n"), (Records{{1, "a"}}));
  EXPECT_EQ(read("stdin", "text\tlabel\na\t1\n"), (Records{{2, "a"}}));
  EXPECT_EQ(read("stdin", "body\na\n", {.column = "body"}), (Records{{2, "a"}}));
  EXPECT_EQ(read("stdin", "sound, text, video\nfine\n"), (Records{{1, "sound, text, video"}, {2, "fine"}}));
  EXPECT_EQ(read("stdin", "sound, text, video\n"), (Records{{1, "sound, text, video"}}));
  EXPECT_EQ(read("in.csv", "text,n\n", {.format = InputFormat::text}), (Records{{1, "text,n"}}));
}

TEST_F(Input, ReadsAllOfSst2) {
  const std::filesystem::path file = test::data_folder() / "sst2-dev.tsv";
  if (!std::filesystem::exists(file)) GTEST_SKIP() << file << " is absent";
  const Records records = read(file, read_file(file));
  ASSERT_EQ(records.size(), 872);
  EXPECT_EQ(records.back().row, 873);
  EXPECT_THAT(warnings, IsEmpty());
}

}  // namespace
}  // namespace tercet
