#include "bench/bench_commands.h"
#include "client/command/commands.h"
#include "client/gateway/gateway_command.h"

int main(int argc, char** argv) {
  return tercet::run_tercet(argc, argv, [](tercet::Command command) {
    tercet::gateway::add_gateway_command(command);
    tercet::add_bench_commands(command);
  });
}
