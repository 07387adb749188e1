#include "party/serve/client_load.h"

#include <algorithm>

#include "core/error.h"

namespace tercet {

ClientLoad::Clock::duration ClientLoad::price() const {
  return Clock::duration(std::chrono::seconds(1)) / limits_.failures_a_second;
}

ClientLoad::Share::Share(ClientLoad& load, std::string client) : load_(load), client_(std::move(client)) {
  const Clock::time_point now = Clock::now();
  const std::lock_guard lock(load_.mutex_);
  std::erase_if(load_.clients_,
                [&](const auto& each) { return each.second.requests == 0 && each.second.paid_off <= now; });
  Client& own = load_.clients_[client_];
  if (own.paid_off > now + load_.price() * load_.limits_.failures_at_once) {
    load_.on_refusal_("client_failures");
    fail(Reason::overloaded, "more than ", load_.limits_.failures_a_second,
         " of this client's requests fail each second. Try again later.");
  }
  ++own.requests;
}

ClientLoad::Share::~Share() {
  const std::lock_guard lock(load_.mutex_);
  Client& own = load_.clients_.at(client_);
  --own.requests;
  own.bytes -= bytes_;
}

void ClientLoad::Share::hold(std::uint64_t bytes) {
  const std::lock_guard lock(load_.mutex_);
  Client& own = load_.clients_.at(client_);
  if (own.bytes + bytes > load_.limits_.bytes) {
    load_.on_refusal_("client_bytes");
    fail(Reason::overloaded, "this client's open requests would come to more than ",
         load_.limits_.bytes >> 20, " MiB. Try again later.");
  }
  own.bytes += bytes;
  bytes_ += bytes;
}

void ClientLoad::Share::count_failure() {
  const std::lock_guard lock(load_.mutex_);
  Client& own = load_.clients_.at(client_);
  own.paid_off = std::max(own.paid_off, Clock::now()) + load_.price();
}

}  // namespace tercet
