// The one list of backends, with what each declares.

#include "protocols/exact/backend.h"
#include "protocols/masked/backend.h"

namespace tercet {

const Backend& backend_of(Protocol protocol) {
  using enum Protocol;
  // In the order of the enum. The exact backends have five times masked's rounds for twice its bytes.
  static const std::array<std::unique_ptr<const Backend>, kProtocols.size()> kBackends = {
      masked::make_backend({.name = "masked"}),
      exact::make_backend(replicated, {.name = "replicated", .share_words = 2, .pace = 2, .is_exact = true}),
      exact::make_backend(aby3, {.name = "aby3",
                                 .share_words = 2,
                                 .pace = 2,
                                 .is_exact = true,
                                 .detects_cheating = true,
                                 .searches_under = aby3}),
      exact::make_backend(bgw, {.name = "bgw", .modulus = Modulus::mersenne, .pace = 2, .is_exact = true})};
  return *kBackends.at(static_cast<std::size_t>(protocol));
}

const Backend& clear_backend() {
  static const auto kClear =
      exact::make_backend(std::nullopt, {.name = "clear", .parties = 1, .is_exact = true});
  return *kClear;
}

const ProtocolTraits& traits_of(Protocol protocol) {
  return backend_of(protocol).traits();
}

std::string request_under(Protocol protocol, std::string_view request) {
  const ProtocolTraits& traits = traits_of(protocol);
  // Ledgers hold hashes of requests, in which version 1 is not spelled out.
  return concat(traits.name, traits.version > 1 ? concat('/', traits.version) : "", ' ', request);
}

}  // namespace tercet
