#pragma once

// How noised results, policies and collections are printed. Their JSON has doubles, since a bound that was
// rounded to a float might be too small.

#include "tercet/privacy.h"

namespace tercet {

/// In the order of sdk::Statistic.
std::vector<std::string> statistic_names();

/// Such as "epsilon 1, delta 1e-05".
std::string describe(const sdk::Promise& promise);
std::string describe(const sdk::Privacy& privacy);
std::string describe(const sdk::Budget& budget);

std::string to_table(const std::string& model, const sdk::PolicyInfo& info);
std::string to_table(const sdk::CollectionInfo& collection);
std::string to_table(const std::vector<sdk::CollectionInfo>& collections, bool with_clusters);

/// The result's values go under `field`.
std::string json_line(const sdk::Noised& result, const std::string& field, std::size_t row,
                      const std::optional<std::string>& id);
std::string json_line(const std::string& model, const sdk::PolicyInfo& info);
std::string json_line(const sdk::CollectionInfo& collection);
std::string json_line(sdk::Statistic statistic, const sdk::Release& release);

/// What became of a record.
std::string status_line(const std::string& id, std::string_view status,
                        std::optional<std::size_t> row = std::nullopt,
                        const std::optional<std::string>& file = std::nullopt);

}  // namespace tercet
