#include "party/store/store.h"

#include <algorithm>
#include <numeric>

#include "core/files.h"
#include "tests/support/errors.h"
#include "tests/support/paths.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;
using test::fails_with;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr std::string_view kCard = "any text";

v1::ModelHeader header_for(const std::string& name) {
  v1::ModelHeader header;
  header.set_name(name);
  header.set_scheme(kReplicatedScheme);
  header.set_party(1);
  header.set_sharing(random_id());
  header.set_card_digest(card_digest(kCard));
  return header;
}

TensorShare counting_tensor(std::size_t rows, std::size_t columns) {
  std::vector<std::uint64_t> words(rows * columns);
  std::iota(words.begin(), words.end(), 1);
  return {"weight", rows, columns, {{{.words = words}, {.seed = Key::random()}}}};
}

std::unique_ptr<ShareDraft> draft(const Store& store, const v1::ModelHeader& header,
                                  const TensorShare& tensor) {
  std::unique_ptr<ShareDraft> draft = store.begin(header);
  v1::ModelPart part;
  part.set_card(std::string(kCard));
  draft->append(part);
  write_tensor(tensor, [&](const v1::ModelPart& next) { draft->append(next); });
  part.mutable_end();
  draft->append(part);
  return draft;
}

/// Reads the whole of model "m", as a party that has just started would.
TensorShare load(const fs::path& folder, std::size_t rows, std::size_t columns, int party = 1) {
  const std::shared_ptr<const ShareFile> file = Store(folder, party).find("m");
  const PartSource parts = file->parts();
  EXPECT_EQ(read_card_json(file->header(), parts), kCard);
  TensorReader reader({{"weight", rows, columns}}, parts);
  TensorShare tensor = reader.next().value_or(TensorShare());
  EXPECT_FALSE(reader.next());
  return tensor;
}

class StoreTest : public testing::Test {
 protected:
  [[nodiscard]] std::vector<std::string> files() const {
    std::vector<std::string> names;
    for (const auto& entry : fs::directory_iterator(folder.path() / kReplicatedScheme)) {
      names.push_back(entry.path().filename());
    }
    return names;
  }

  const test::TemporaryFolder folder;
  const fs::path file = fs::path(kReplicatedScheme) / "m.shares";
  Store store{folder.path(), 1};
};

TEST_F(StoreTest, KeepsATensorOfSeveralParts) {
  const TensorShare tensor = counting_tensor(989, 333);
  store.commit(*draft(store, header_for("m"), tensor));
  const TensorShare loaded = load(folder.path(), 989, 333);
  EXPECT_TRUE(loaded.share[0].words == tensor.share[0].words);
  EXPECT_EQ(expand(loaded.share[1], 4), expand(tensor.share[1], 4));
  EXPECT_EQ(fs::status(folder.path() / file).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_THAT([&] { load(folder.path(), 333, 989); }, fails_with(ErrorKind::bad_input, "of 333 by 989"));
  EXPECT_THAT([&] { load(folder.path(), 989, 333, 2); }, fails_with(ErrorKind::internal, "it is party 1's"));
}

TEST_F(StoreTest, FindsEveryFlippedBitAndEveryCut) {
  store.commit(*draft(store, header_for("m"), counting_tensor(2, 3)));
  const std::string whole = read_file(folder.path() / file);
  const auto expect_named = [&](const std::string& content) {
    const fs::path path = folder.write(file, content);
    EXPECT_THAT([&] { load(folder.path(), 2, 3); }, fails_with(ErrorKind::internal, path.string()));
  };
  for (std::size_t index = 0; index < whole.size(); ++index) {
    std::string flipped = whole;
    flipped[index] ^= static_cast<char>(1 << index % 8);
    expect_named(flipped);
    expect_named(whole.substr(0, index));
  }
  expect_named(whole + "x");
}

TEST_F(StoreTest, AnUncommittedUploadChangesNothing) {
  store.commit(*draft(store, header_for("m"), counting_tensor(2, 3)));
  const std::string before = read_file(folder.path() / file);
  draft(store, header_for("m"), counting_tensor(4, 4));
  EXPECT_EQ(read_file(folder.path() / file), before);
  EXPECT_THAT(files(), ElementsAre("m.shares"));
}

TEST_F(StoreTest, StartingRemovesLeftoversButNotAnUploadInProgress) {
  folder.write(fs::path(kReplicatedScheme) / ".upload-leftover", "half a model");
  const auto in_progress = draft(store, header_for("m"), counting_tensor(2, 3));
  EXPECT_THAT(Store(folder.path(), 1).names(), IsEmpty());
  store.commit(*in_progress);
  EXPECT_THAT(files(), ElementsAre("m.shares"));
}

TEST_F(StoreTest, KeepsItsViewWhenAnotherProcessReplacesAModel) {
  const v1::ModelHeader first = header_for("m");
  store.commit(*draft(store, first, counting_tensor(2, 3)));
  Store other(folder.path(), 1);
  other.commit(*draft(other, header_for("m"), counting_tensor(2, 3)));
  EXPECT_EQ(store.find("m")->header().sharing(), first.sharing());
  EXPECT_NE(other.find("m")->header().sharing(), first.sharing());
}

TEST_F(StoreTest, NamesCannotLeaveTheFolder) {
  for (const std::string& name :
       std::vector<std::string>{"", "..", "../m", "/m", "a/../m", "a/", ".upload-m", "a b", "a+b",
                                std::string("a\0b", 3), std::string(201, 'a')}) {
    EXPECT_THAT([&] { return store.begin(header_for(name)); },
                fails_with(ErrorKind::bad_input, "cannot name"));
  }
  store.commit(*draft(store, header_for("org/model-1.5"), counting_tensor(1, 1)));
  EXPECT_THAT(Store(folder.path(), 1).names(), ElementsAre("org/model-1.5"));
  EXPECT_TRUE(store.remove("org/model-1.5"));
  EXPECT_FALSE(store.remove("org/model-1.5"));
  EXPECT_THAT(files(), IsEmpty());
}

TEST_F(StoreTest, OpensAFileOfVersionOne) {
  fs::copy_file(test::source_folder() / "tests/data/stored/version-1.shares", folder.path() / file);
  const TensorShare tensor = load(folder.path(), 2, 3);
  EXPECT_THAT(tensor.share[0].words, ElementsAre(1, 2, 3, 4, 5, 6));
  const Key seed = tensor.share[1].seed.value_or(Key::random());
  EXPECT_EQ(std::ranges::count(seed.expose_secret(), std::byte{7}), Key::kBytes);
}

}  // namespace
}  // namespace tercet
