#pragma once

#include "models/card.h"

namespace tercet {

/// The graph that a card's sizes and flags describe: BERT's for an encoder, and GPT-2's or Llama's for a
/// decoder. Cards before version 4 stood for this one, so it must never change.
std::shared_ptr<const Graph> usual_graph(const ModelCard& card);

}  // namespace tercet
