#pragma once

#include "net/http/exchange.h"
#include "tools/gateway/followers.h"
#include "tools/gateway/metrics.h"
#include "tools/gateway/models.h"
#include "tools/gateway/parameters.h"

namespace tercet::gateway {

/// What the gateway's flags say of every request to a model.
struct Defaults {
  int max_tokens = 256;  ///< Of a chat reply whose request names no limit.
  std::optional<int> pad_to{};
};

/// A request to a route that runs a model. The route answers it, or throws.
struct Call {
  http::Exchange& exchange;
  Parameters parameters;
  const Models& models;
  const Defaults& defaults;
  Followers& followers;
  Usage usage{};

  /// The model that the parameter `model` names, or else the first that suits.
  NamedModel model(Use use) { return models.find(parameters.text("model"), use); }
};

// OpenAI's.
void complete(Call& call);
void chat(Call& call);
void create_embeddings(Call& call);

// Those of text-embeddings-inference.
void predict(Call& call);
void embed(Call& call);
void rerank(Call& call);

/// Whatever the named model is made for, or else the first.
void run_main_task(Call& call);

}  // namespace tercet::gateway
