#pragma once

// The readings that a scrape takes. Each function appends its own.

#include <filesystem>

#include "core/gpu_card.h"
#include "party/monitor/metrics.h"

namespace tercet {
namespace collection {
class Store;
}
namespace privacy {
class Ledger;
}

using Gauges = std::vector<Gauge>;

void read_process(const std::filesystem::path& data_folder, Gauges& gauges);
void read_gpus(const Devices& devices, Gauges& gauges);

/// Of collections only: the other accounts belong to clients, whose names and spending are their own.
void read_budgets(collection::Store& collections, const privacy::Ledger& ledger, Gauges& gauges);

}  // namespace tercet
