#include "party/collection/answers.h"

#include <algorithm>
#include <sstream>

#include "core/portable.h"
#include "party/collection/agreement.h"
#include "party/collection/resharing.h"
#include "privacy/ledger/entries.h"

namespace tercet::collection {
namespace {

Digest from_hex(const std::string& digits) {
  Digest digest{};
  for (std::size_t i = 0; i < digest.size(); ++i)
    digest.at(i) = static_cast<std::byte>(std::stoi(digits.substr(2 * i, 2), nullptr, 16));
  return digest;
}

/// What is public about an answer, as its record's subject.
std::string describe(const privacy::StoredAnswer& answer) {
  return concat(to_hex(answer.debit), ' ', to_hex(answer.agreement), ' ', answer.records, ' ',
                answer.share.bits, ' ', answer.share.fraction);
}

privacy::StoredAnswer read_description(const std::string& subject) {
  std::istringstream fields(subject);
  std::string debit;
  std::string agreement;
  privacy::StoredAnswer answer;
  fields >> debit >> agreement >> answer.records >> answer.share.bits >> answer.share.fraction;
  ensure(fields && debit.size() == 2 * sizeof(Digest) && agreement.size() == debit.size(),
         "a stored answer has no description");
  answer.debit = from_hex(debit);
  answer.agreement = from_hex(agreement);
  return answer;
}

}  // namespace

std::optional<privacy::StoredAnswer> Answers::find(const Digest& request) {
  const CollectionLock locked(joint_, store_, collection_);
  std::optional<std::int64_t> row;
  std::string mark;
  store_.each_with_id(shelf_, to_hex(request), [&](std::int64_t number, const Record& record) {
    row = number;
    mark = to_hex(record.mark());
  });
  const std::array<std::string, kParties> marks = joint_.exchange(mark);
  const auto holders = std::ranges::count(marks, mark);
  if (row && holders == kParties - 1) {
    fail(ErrorKind::refused,
         "a party has lost its share of the answer to this request id, so nothing was charged. ",
         "Rebuild it with `tercet cluster recover`.");
  }
  if (!row || holders != kParties) return std::nullopt;

  const HeldRecord held = store_.read(shelf_, *row);
  privacy::StoredAnswer answer = read_description(held.record.subject);
  answer.share.words = result_words(held.components, answer.share.bits, joint_.protocol());
  return answer;
}

/// Each party passes its summand to the one before it, under a pad that only the third shares.
RecordShares Answers::replicate(const ResultShare& share) const {
  RecordShares shares = components_of(share, joint_.protocol());
  const std::size_t size = shares[0].size();
  if (!shares[1].empty()) return shares;

  const PairKeys keys = joint_.confirm("replicate an answer");
  const std::vector<Word> added = expand({.seed = keys.next}, size);
  const std::vector<Word> taken = expand({.seed = keys.previous}, size);
  for (std::size_t i = 0; i < size; ++i) shares[0][i] += added[i] - taken[i];
  Peers& peers = joint_.peers();
  peers.send(previous_party(peers.self()), SharedBytes::copy_of(std::as_bytes(std::span(shares[0]))),
             Phase::online);
  shares[1].resize(size);
  peers.receive(next_party(peers.self()), std::as_writable_bytes(std::span(shares[1])));
  return shares;
}

void Answers::keep(const Digest& request, const privacy::StoredAnswer& answer) {
  const Record record = {.id = to_hex(request), .subject = describe(answer), .tag = draw_id(joint_)};
  HeldRecord held = {record, replicate(answer.share)};
  put_together(joint_, store_, shelf_, std::span(&held, 1));
}

std::uint64_t Answers::bytes(const Digest& request) {
  return store_.bytes_except(shelf_, to_hex(request));
}

}  // namespace tercet::collection
