#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <set>
#include <sstream>

#include "core/error.h"
#include "core/files.h"
#include "tests/support/paths.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::IsEmpty;

// Each may include from itself and from those before it.
constexpr std::array<std::string_view, 16> kLayers = {
    "include", "core", "sharing", "gpu",    "net",   "protocols", "models", "privacy",
    "runtime", "api",  "party",   "client", "tools", "examples",  "tests",  "fuzz"};

bool is_source(const fs::path& file) {
  const fs::path extension = file.extension();
  return extension == ".h" || extension == ".cc" || extension == ".cu" || extension == ".cuh";
}

std::vector<fs::path> sources_in(const fs::path& root, std::string_view folder) {
  std::vector<fs::path> files;
  if (!fs::exists(root / folder)) return files;
  for (const auto& entry : fs::recursive_directory_iterator(root / folder)) {
    if (is_source(entry.path())) files.push_back(entry.path().lexically_relative(root));
  }
  return files;
}

std::vector<std::string> includes_of(const fs::path& file) {
  std::vector<std::string> headers;
  std::istringstream lines(read_file(file));
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("#include")) continue;
    const std::size_t start = line.find_first_of("\"<") + 1;
    headers.push_back(line.substr(start, line.find_first_of("\">", start) - start));
  }
  return headers;
}

std::vector<std::string> upward_includes(const fs::path& root) {
  std::vector<std::string> found;
  for (const auto* layer = kLayers.begin(); layer != kLayers.end(); ++layer) {
    for (const fs::path& file : sources_in(root, *layer)) {
      for (const std::string& header : includes_of(root / file)) {
        const std::string folder = header.substr(0, header.find('/'));
        if (folder == ".." || std::find(layer + 1, kLayers.end(), folder) != kLayers.end()) {
          found.push_back(concat(file.string(), " includes ", header));
        }
      }
    }
  }
  return found;
}

bool is_transport_or_cuda(const std::string& header) {
  return header.starts_with("grpc") || header.starts_with("google/protobuf") || header.ends_with(".pb.h") ||
         header.starts_with("cuda") || header.starts_with("cublas") || header.ends_with(".cuh");
}

// Follows the project's own headers, so that one reached through another is found too.
std::vector<std::string> includes_reaching(const fs::path& root, std::string_view folder,
                                           bool (*is_barred)(const std::string&)) {
  std::vector<std::string> found;
  std::vector<fs::path> pending = sources_in(root, folder);
  std::set<fs::path> seen(pending.begin(), pending.end());
  while (!pending.empty()) {
    const fs::path file = pending.back();
    pending.pop_back();
    for (const std::string& header : includes_of(root / file)) {
      if (is_barred(header)) found.push_back(concat(file.string(), " includes ", header));
      if (fs::is_regular_file(root / header) && seen.insert(header).second) pending.emplace_back(header);
    }
  }
  return found;
}

bool is_of_a_backend(const std::string& header) {
  return header.find("/masked/") != std::string::npos || header.find("/exact/") != std::string::npos;
}

// A forward declaration or a branch on the enum needs no include.
std::vector<std::string> backends_named(const fs::path& root, std::string_view folder) {
  std::vector<std::string> found;
  for (const fs::path& file : sources_in(root, folder)) {
    std::string text = read_file(root / file);
    // The protocol of a caller that names none.
    constexpr std::string_view kDefault = "Protocol protocol = Protocol::masked)";
    while (text.find(kDefault) != std::string::npos) text.erase(text.find(kDefault), kDefault.size());
    for (const char* name : {"masked::", "exact::", "namespace masked", "namespace exact", "Protocol::"}) {
      if (text.find(name) != std::string::npos) found.push_back(concat(file.string(), " names ", name));
    }
  }
  return found;
}

TEST(Layout, FoldersIncludeOnlyFromThoseBeforeThem) {
  ASSERT_FALSE(sources_in(test::source_folder(), "core").empty());
  EXPECT_THAT(upward_includes(test::source_folder()), IsEmpty());
}

TEST(Layout, ProtocolsKnowNeitherGrpcNorCuda) {
  EXPECT_THAT(includes_reaching(test::source_folder(), "protocols", is_transport_or_cuda), IsEmpty());
}

TEST(Layout, ModelsKnowNothingOfSharesNetworksOrPrivacy) {
  const auto is_barred = [](const std::string& header) {
    return header.starts_with("sharing/") || header.starts_with("net/") || header.starts_with("privacy/");
  };
  EXPECT_THAT(includes_reaching(test::source_folder(), "models", is_barred), IsEmpty());
}

TEST(Layout, TheRuntimeNamesNoConcreteBackend) {
  ASSERT_FALSE(sources_in(test::source_folder(), "runtime").empty());
  EXPECT_THAT(includes_reaching(test::source_folder(), "runtime", is_of_a_backend), IsEmpty());
  EXPECT_THAT(backends_named(test::source_folder(), "runtime"), IsEmpty());
}

TEST(Layout, TheClientKnowsNothingOfTheServer) {
  const auto is_barred = [](const std::string& header) { return header.starts_with("party/"); };
  EXPECT_THAT(includes_reaching(test::source_folder(), "client", is_barred), IsEmpty());
}

TEST(Layout, ExamplesUseOnlyThePublicHeaders) {
  for (const fs::path& file : sources_in(test::source_folder(), "examples")) {
    for (const std::string& header : includes_of(test::source_folder() / file)) {
      EXPECT_FALSE(fs::is_regular_file(test::source_folder() / header)) << file << " includes " << header;
    }
  }
}

TEST(Layout, ChecksNoticeViolations) {
  const test::TemporaryFolder root;
  root.write("core/low.h", "#include \"models/high.h\"\n");
  root.write("net/link.h", "#include <grpcpp/grpcpp.h>\n#include \"core/low.h\"\n");
  root.write("protocols/step.cc", "#include \"net/link.h\"\n");
  EXPECT_THAT(upward_includes(root.path()), ElementsAre("core/low.h includes models/high.h"));
  EXPECT_THAT(includes_reaching(root.path(), "protocols", is_transport_or_cuda),
              ElementsAre("net/link.h includes grpcpp/grpcpp.h"));
  root.write("privacy/between.h", "#include \"protocols/exact/scheme.h\"\n");
  root.write("runtime/flow.cc", "#include \"privacy/between.h\"\nbool b = p == Protocol::aby3;\n");
  EXPECT_THAT(includes_reaching(root.path(), "runtime", is_of_a_backend),
              ElementsAre("privacy/between.h includes protocols/exact/scheme.h"));
  EXPECT_THAT(backends_named(root.path(), "runtime"), ElementsAre("runtime/flow.cc names Protocol::"));
}

}  // namespace
}  // namespace tercet
