#include "tools/bench/operators/kernel_command.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "core/error.h"
#include "core/mersenne.h"
#include "tools/bench/operators/kernel_bench.h"
#include "tools/command/json.h"
#include "tools/command/terminal.h"
#include "tools/command/text.h"

namespace tercet {
namespace {

constexpr std::size_t kMostWords = std::size_t{1} << 27;

ProductShape parse_shape(const std::string& text) {
  std::array<std::size_t, 3> sizes = {};
  std::string_view rest = text;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const std::string_view part = rest.substr(0, rest.find_first_of("xX"));
    const auto [end, error] = std::from_chars(part.begin(), part.end(), sizes[i]);
    const bool is_last = part.size() == rest.size();
    if (error != std::errc{} || end != part.end() || sizes[i] == 0 || is_last != (i == 2)) {
      fail(ErrorKind::bad_input, "--shape \"", printable(text, 40),
           "\" is not three sizes from 1. Write rows, depth and columns, such as 128x768x3072.");
    }
    if (!is_last) rest.remove_prefix(part.size() + 1);
  }
  const auto [rows, depth, columns] = sizes;
  if (std::max(rows, columns) > kMostWords / depth || rows > kMostWords / columns) {
    fail(ErrorKind::bad_input, "--shape ", text, " has a matrix of more than ", kMostWords,
         " words. Choose smaller sizes.");
  }
  return {rows, depth, columns};
}

std::vector<ProductShape> default_shapes(bool on_cpu) {
  std::vector<ProductShape> shapes = {{128, 768, 3072}, {128, 3072, 768}, {1, 4096, 11008}};
  if (!on_cpu) shapes.insert(shapes.end(), {{128, 4096, 11008}, {1024, 768, 3072}, {4096, 4096, 4096}});
  return shapes;
}

/// A product's figures, as the table and the JSON both give them.
struct Figures {
  const KernelReport& report;
  const ProductTiming& timing;
  std::string shape = concat(timing.shape.rows, "x", timing.shape.depth, "x", timing.shape.columns);
  double products_per_second =
      timing.shape.rows * timing.shape.depth * timing.shape.columns / timing.seconds.median;
  double bytes_per_second = timing.bytes / timing.seconds.median;

  [[nodiscard]] Json json() const {
    Json object = {{"shape", shape},
                   {"seconds", timing.seconds.median},
                   {"min_seconds", timing.seconds.least},
                   {"max_seconds", timing.seconds.most},
                   {"repeat", KernelReport::kSamples},
                   {"products_per_second", products_per_second},
                   {"bytes_per_second", bytes_per_second},
                   {"copy_bytes_per_second", report.copy_bytes_per_second}};
    if (timing.cublas_seconds) object["cublas_seconds"] = timing.cublas_seconds->median;
    if (report.multiply_limit) object["limit_products_per_second"] = *report.multiply_limit;
    return object;
  }

  [[nodiscard]] std::vector<std::string> row() const {
    const auto percent = [](double part) { return decimal(100 * part, 0) + "%"; };
    std::vector<std::string> cells = {shape, decimal(1000 * timing.seconds.median, 4),
                                      decimal(products_per_second / 1e9, 1),
                                      percent(bytes_per_second / report.copy_bytes_per_second)};
    if (timing.cublas_seconds) {
      cells.push_back(decimal(1000 * timing.cublas_seconds->median, 4));
      cells.push_back(decimal(timing.cublas_seconds->median / timing.seconds.median, 2));
    }
    if (report.multiply_limit) cells.push_back(percent(products_per_second / *report.multiply_limit));
    return cells;
  }
};

std::string to_table(const KernelReport& report) {
  std::vector<std::vector<std::string>> table = {{"shape", "ms", "G products/s", "of copy bandwidth"}};
  std::string limits = concat("Copy bandwidth: ", decimal(report.copy_bytes_per_second / 1e9, 1), " GB/s.");
  if (report.multiply_limit) {
    table[0].emplace_back("of multiply limit");
    limits += concat(" Multiply limit: ", decimal(*report.multiply_limit / 1e9, 1), " G products/s.");
  } else if (report.products.front().cublas_seconds) {
    table[0].insert(table[0].end(), {"cuBLAS ms", "times faster"});
  }
  for (const ProductTiming& timing : report.products) table.push_back(Figures{report, timing}.row());
  return concat(format_table(table), limits, "\n");
}

struct BenchKernel {
  std::optional<std::string> device_choice;
  std::vector<std::string> shape_texts;
  std::optional<int> bits;
  bool field = false;
  bool json = false;

  void declare(Command command) {
    command.choice("--device", device_choice, {"auto", "cpu", "cuda"}, "What multiplies (default: auto)");
    command.repeated("--shape MxKxN", shape_texts,
                     "Rows, depth and columns; may be repeated (default: layers of BERT and Llama)");
    command.count("--bits N", bits, "The ring's width, up to 64 (default: 64)");
    command.flag("--field", field, "Multiply modulo 2^61 - 1, as bgw does, and not in a ring");
    command.flag("--json", json, "Print a JSON object for each shape");
  }

  void run() const {
    const int ring = bits.value_or(64);
    if (ring > 64) fail(ErrorKind::bad_input, "--bits ", ring, " is wider than a word. Choose 1 to 64.");
    if (field && bits)
      fail(ErrorKind::bad_input, "--bits is the width of a ring. Leave it out with --field.");
    std::vector<ProductShape> shapes(shape_texts.size());
    std::ranges::transform(shape_texts, shapes.begin(), parse_shape);
    const std::unique_ptr<Device> device = open_device(parse_device_choice(device_choice.value_or("auto")));
    if (shapes.empty()) shapes = default_shapes(device->name() == "cpu");

    const KernelReport report = bench_kernel(*device, shapes, field ? std::nullopt : std::optional(ring));
    if (!json) {
      print(concat(to_table(report), "Medians of ", KernelReport::kSamples, " samples ",
                   field ? "modulo 2^61 - 1" : "at " + counted(ring, "bit"), ", on ", device->name(),
                   ". Each product was checked.\n"));
      return;
    }
    for (const ProductTiming& timing : report.products) {
      Json object = Figures{report, timing}.json();
      object.update(Json{{"bits", field ? mersenne::kBits : ring}, {"device", device->name()}});
      if (field) object["field"] = true;
      print(json_line(object));
    }
  }
};

}  // namespace

void add_kernel_command(Command bench) {
  bench.add<BenchKernel>("kernel", "Time a GEMM, beside cuBLAS and the device's limits",
                         "tercet bench kernel --shape 128x768x3072 --bits 48");
}

}  // namespace tercet
