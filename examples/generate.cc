// Continues a prompt on three local parties, and prints the text as it comes.
// Usage: example-generate MODEL PROMPT

#include <tercet/client.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "usage: example-generate MODEL PROMPT\n";
    return 2;
  }
  const tercet::sdk::Model model = tercet::sdk::Client::local().open(argv[1]);

  const auto show = [](const tercet::sdk::Piece& piece) {
    std::cout << piece.text << std::flush;
    return true;  // False would cancel the reply.
  };
  const tercet::sdk::Generation reply =
      model.generate(argv[2], {.max_tokens = 24, .stop = {"\n\n"}, .on_token = show});

  std::cout << '\n' << reply.ids.size() << " tokens for " << reply.cost.bytes << " bytes\n";
} catch (const tercet::Error& error) {
  std::cerr << "error: " << error.what() << '\n';
  return static_cast<int>(error.kind());
}
