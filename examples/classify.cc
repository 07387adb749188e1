// Classifies sentences on three local parties.
// Usage: example-classify MODEL SENTENCE...

#include <tercet/client.h>

#include <iostream>

int main(int argc, char** argv) {
  if (argc < 3) {
    std::cerr << "usage: example-classify MODEL SENTENCE...\n";
    return 2;
  }
  try {
    // For parties that others run: tercet::sdk::Client::connect("client.toml").
    const auto client = tercet::sdk::Client::local();
    const tercet::sdk::Model model = client.open(argv[1]);

    const std::vector<tercet::sdk::Record> sentences(argv + 2, argv + argc);
    const auto results = model.classify(sentences, {.truncate = true});

    for (const tercet::sdk::Classification& result : results.records) {
      std::cout << result.label << ' ' << result.score << '\n';
    }
    std::cout << results.cost.bytes << " bytes in " << results.cost.rounds << " rounds\n";
  } catch (const tercet::Error& error) {
    std::cerr << "error: " << error.what() << '\n';
    return static_cast<int>(error.kind());
  }
}
