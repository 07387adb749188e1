#include "bench/bench_commands.h"
#include "client/command/commands.h"

int main(int argc, char** argv) {
  return tercet::run_tercet(argc, argv, tercet::add_bench_commands);
}
