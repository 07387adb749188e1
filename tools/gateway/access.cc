#include "tools/gateway/access.h"

#include <arpa/inet.h>
#include <openssl/crypto.h>
#include <strings.h>

#include <algorithm>

#include "core/digest.h"
#include "core/error.h"
#include "tools/command/text.h"
#include "tools/gateway/problem.h"

namespace tercet::gateway {
namespace {

/// Its time depends on neither the key nor its length.
bool is_same_key(std::string_view given, std::string_view key) {
  const Digest left = Sha256().add(given).finish();
  const Digest right = Sha256().add(key).finish();
  return CRYPTO_memcmp(left.data(), right.data(), left.size()) == 0;
}

bool is_same_host(const std::string& left, const std::string& right) {
  return strcasecmp(left.c_str(), right.c_str()) == 0;
}

std::string without_port(const std::string& host) {
  return host.substr(0, host.find(':', host.starts_with('[') ? host.find(']') : 0));
}

/// Nothing is looked up, since a page's owner decides what its name resolves to.
bool names_loopback(const std::string& host) {
  in_addr address = {};
  if (inet_pton(AF_INET, host.c_str(), &address) == 1) return ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET;
  return host == "[::1]" || is_same_host(host, "localhost");
}

}  // namespace

/// Any web page can make a browser call loopback. The browser then names the page in Origin, or in Host if
/// the page has made its own name resolve to loopback.
void Access::refuse_web_pages(const http::Exchange& exchange) const {
  if (!api_key.empty()) return;
  const std::string site =
      exchange.header("Sec-Fetch-Site");  // It comes with an image too, which has no Origin.
  if (!exchange.header("Origin").empty() || (!site.empty() && site != "none"))
    throw Problem(Cause::forbidden,
                  "the gateway serves no web page. Call it from your application's server.");
  const std::string host = without_port(exchange.header("Host"));
  const auto is_it = [&](const std::string& each) { return is_same_host(without_port(each), host); };
  if (host.empty() || names_loopback(host) || std::ranges::any_of(hosts, is_it)) return;
  throw Problem(
      Cause::forbidden,
      concat("this gateway has no API key, so it does not answer to the name \"", printable(host, 200),
             "\". Call it as 127.0.0.1, or start it with a key or with --allow-host NAME."));
}

void Access::require_key(const http::Exchange& exchange) const {
  if (api_key.empty()) return;
  constexpr std::string_view kScheme = "Bearer ";
  const std::string given = exchange.header("Authorization");
  if (strncasecmp(given.c_str(), kScheme.data(), kScheme.size()) != 0)
    throw Problem(Cause::no_key,
                  "this gateway needs its API key, in the header \"Authorization: Bearer KEY\"");
  if (!is_same_key(std::string_view(given).substr(kScheme.size()), api_key))
    throw Problem(Cause::no_key, "that is not this gateway's API key");
}

}  // namespace tercet::gateway
