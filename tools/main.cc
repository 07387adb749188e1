#include "tools/bench/bench_commands.h"
#include "tools/command/commands.h"
#include "tools/gateway/gateway_command.h"

int main(int argc, char** argv) {
  return tercet::run_tercet(argc, argv, [](tercet::Command command) {
    tercet::gateway::add_gateway_command(command);
    tercet::add_bench_commands(command);
  });
}
