#pragma once

#include "party/collection/store.h"
#include "party/serve/joint_call.h"
#include "privacy/release.h"

namespace tercet::collection {

/// A collection's stored answers, kept as records are, so that they are sealed, recovered and refreshed
/// alike. find() takes the collection's CollectionLock for a moment, and the caller of keep() holds it.
class Answers final : public privacy::AnswerShelf {
 public:
  Answers(JointCall& joint, Store& store, const Settings& collection)
      : joint_(joint), store_(store), collection_(collection), shelf_(collection.answers()) {}

  std::optional<privacy::StoredAnswer> find(const Digest& request) override;
  void keep(const Digest& request, const privacy::StoredAnswer& answer) override;
  std::uint64_t bytes(const Digest& request) override;

 private:
  [[nodiscard]] RecordShares replicate(const ResultShare& share) const;

  JointCall& joint_;
  Store& store_;
  const Settings& collection_;
  const Settings shelf_;
};

}  // namespace tercet::collection
