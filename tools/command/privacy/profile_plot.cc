#include "tools/command/privacy/profile_plot.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "tools/command/text.h"

namespace tercet {
namespace {

// In pixels.
constexpr double kLeft = 70;
constexpr double kRight = 20;
constexpr double kTop = 100;
constexpr double kLeastWidth = 860;
constexpr double kLeastSlot = 7;
constexpr double kPanelHeight = 150;
constexpr double kPanelGap = 46;

constexpr const char* kMedianColour = "#14416b";
constexpr const char* kHighColour = "#7fb0d9";
constexpr const char* kMostColour = "#c8501e";

std::string escaped(const std::string& text) {
  std::string safe;
  for (const char each : printable(text, 110)) {
    const bool is_markup = each == '&' || each == '<' || each == '>';
    safe += is_markup ? concat("&#", static_cast<int>(each), ';') : std::string(1, each);
  }
  return safe;
}

std::string label(double x, double y, const std::string& text, const char* style = "") {
  return concat("<text x='", x, "' y='", y, "' ", style, '>', escaped(text), "</text>\n");
}

std::string box(double x, double y, double width, double height, const char* colour) {
  return concat("<rect x='", x, "' y='", y, "' width='", width, "' height='", height, "' fill='", colour,
                "'/>\n");
}

std::string dot(double x, double y) {
  return concat("<circle cx='", x, "' cy='", y, "' r='2.6' fill='", kMedianColour, "'/>\n");
}

/// 1, 2 or 5 times a power of ten, of which at most six reach `most`.
double tick_step(double most) {
  const double power = std::pow(10, std::floor(std::log10(most / 6)));
  for (const double step : {power, 2 * power, 5 * power}) {
    if (6 * step >= most) return step;
  }
  return 10 * power;
}

/// Each layer takes a slot for each head, and one more as a gap.
struct Columns {
  int layers = 0;
  int heads = 0;

  [[nodiscard]] double slot() const { return std::max(kLeastSlot, kLeastWidth / (layers * (heads + 1))); }
  [[nodiscard]] double x(int layer, double place) const {
    return kLeft + (layer * (heads + 1) + place) * slot();
  }
  [[nodiscard]] double width() const { return x(layers, 0) - kLeft; }
};

std::string panel(const std::vector<HeadNorms>& heads, std::size_t part, const Columns& columns) {
  double most = 1e-6;
  for (const HeadNorms& head : heads) most = std::max(most, head.parts.at(part).most);
  const double step = tick_step(most);
  const int ticks = static_cast<int>(std::ceil(most / step));
  const double top = kTop + static_cast<double>(part) * (kPanelHeight + kPanelGap);
  const auto y = [&](double length) { return top + kPanelHeight * (1 - length / (ticks * step)); };

  std::string svg = label(kLeft, top - 8, concat("length of ", kHeadParts.at(part)), "font-weight='bold'");
  for (int layer = 0; layer < columns.layers; ++layer) {
    if (layer % 2 == 0)
      svg += box(columns.x(layer, 0), top, columns.width() / columns.layers, kPanelHeight, "#f2f2f2");
    svg +=
        label(columns.x(layer, (columns.heads + 1) / 2.0), y(0) + 15,
              concat(columns.width() / columns.layers < 60 ? "" : "layer ", layer), "text-anchor='middle'");
  }
  for (int tick = 0; tick <= ticks; ++tick) {
    svg += box(kLeft, y(tick * step) - 0.5, columns.width(), 1, tick == 0 ? "#555" : "#ddd");
    svg += label(kLeft - 8, y(tick * step) + 4, concat(tick * step), "text-anchor='end'");
  }
  for (const HeadNorms& head : heads) {
    const NormSummary& norms = head.parts.at(part);
    const double x = columns.x(head.layer, head.head + 1);
    svg += concat("<g><title>layer ", head.layer, ", head ", head.head, "</title>\n",
                  box(x - 2, y(norms.high), 4, y(norms.median) - y(norms.high), kHighColour),
                  box(x - 3, y(norms.most) - 1, 6, 2, kMostColour), dot(x, y(norms.median)), "</g>\n");
  }
  return svg;
}

std::string legend() {
  return dot(kLeft + 3, 62) + label(kLeft + 12, 66, "median") + box(kLeft + 80, 55, 4, 14, kHighColour) +
         label(kLeft + 91, 66, "up to the 99th percentile") + box(kLeft + 265, 61, 6, 2, kMostColour) +
         label(kLeft + 278, 66, "the most seen, which is no bound");
}

}  // namespace

std::string plot_norms(const std::vector<HeadNorms>& heads, const std::string& title) {
  const Columns columns = {heads.back().layer + 1, heads.back().head + 1};
  const double width = kLeft + columns.width() + kRight;
  const double height = kTop + kHeadParts.size() * (kPanelHeight + kPanelGap) - 16;
  std::string svg =
      concat("<svg xmlns='http://www.w3.org/2000/svg' width='", width, "' height='", height,
             "' viewBox='0 0 ", width, ' ', height, "' font-family='sans-serif' font-size='12'>\n");
  svg += box(0, 0, width, height, "white") + label(kLeft, 24, title, "font-size='14' font-weight='bold'");
  svg += label(kLeft, 44,
               concat("Euclidean lengths over all tokens. Each layer shows heads 0 to ", columns.heads - 1,
                      " from left to right."));
  svg += legend();
  for (std::size_t part = 0; part < kHeadParts.size(); ++part) svg += panel(heads, part, columns);
  return svg + "</svg>\n";
}

}  // namespace tercet
