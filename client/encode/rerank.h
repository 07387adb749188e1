#pragma once

#include "client/encode/pipeline.h"

namespace tercet::sdk {

/// Model::rerank(), but each result goes to `sink` as `options` says, without its rank.
Cost score_documents(const Pipeline& model, const std::string& query, const std::vector<Record>& documents,
                     const Sink<Relevance>& sink, const RunOptions& options);

/// Gives each its rank among them.
void rank(std::vector<Relevance>& documents);

}  // namespace tercet::sdk
