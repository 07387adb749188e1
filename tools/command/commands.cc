#include "tools/command/commands.h"

#include <csignal>
#include <new>

#include "tools/command/interrupt.h"
#include "tools/command/terminal.h"

namespace tercet {
namespace {

int report(ErrorKind kind, std::string_view message) {
  Terminal().say("error", message);
  return static_cast<int>(kind);
}

}  // namespace

int run_tercet(int argc, const char* const* argv, const std::function<void(Command)>& add_more) try {
  // A closed pipe should unwind the stack, which stops local parties in good order.
  std::signal(SIGPIPE, SIG_IGN);
  run_command_line(argc, argv, [&](Command tercet) {
    add_inference_commands(tercet);
    add_tokenize_command(tercet);
    add_generation_commands(tercet);
    add_admin_commands(tercet);
    add_operator_commands(tercet);
    add_collection_commands(tercet);
    add_privacy_commands(tercet);
    add_more(tercet);
  });
  return 0;
} catch (const OutputClosed&) {
  return 0;
} catch (const Interrupted&) {
  // Ending by the signal tells a shell to stop the script that ran this, too.
  std::raise(SIGINT);
  return 128 + SIGINT;
} catch (const Error& error) {
  return report(error.kind(), error.what());
} catch (const std::bad_alloc&) {
  return report(ErrorKind::internal, "out of memory");
} catch (const std::exception& error) {
  return report(ErrorKind::internal, error.what());
}

}  // namespace tercet
