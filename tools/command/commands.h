#pragma once

#include <functional>

#include "tools/command/command_line.h"

namespace tercet {

/// classify, embed, tag and rerank.
void add_inference_commands(Command tercet);

void add_tokenize_command(Command tercet);

/// generate, chat and perplexity.
void add_generation_commands(Command tercet);

/// cluster and model.
void add_admin_commands(Command tercet);

/// operator, client and certificate.
void add_operator_commands(Command tercet);

/// collection.
void add_collection_commands(Command tercet);

/// privacy.
void add_privacy_commands(Command tercet);

/// The whole `tercet` program, with the commands that `add_more` adds. Returns its exit code.
int run_tercet(int argc, const char* const* argv, const std::function<void(Command)>& add_more);

}  // namespace tercet
