#include "privacy/curator.h"

#include "privacy/exact/curator.h"
#include "privacy/masked/curator.h"
#include "protocols/exact/engine.h"
#include "protocols/masked/masked_engine.h"

namespace tercet::privacy {
namespace {

using exact::ExactEngine;
using exact::Number;
using masked::MaskedEngine;
using masked::Terms;

template <class Share>
Columns<Share> as(const RecordColumns& x) {
  return {x.count, x.vectors.as<Share>(), x.ids.as<Share>(), x.lengths.as<Share>(), x.query.as<Share>()};
}

class OnMasked final : public Curator {
 public:
  OnMasked(MaskedEngine& engine, const ReleaseKeys& keys, const ReleasePlan& plan)
      : engine_(engine), curator_(engine.session(), keys, plan), fraction_(plan.source().format.fraction) {}

  SharedWords sums(const RecordColumns& x, std::size_t groups) override {
    Records records = as<Terms>(x);
    records.vectors.fraction = records.query.fraction = fraction_;
    return SharedWords::of(curator_.sums(records, groups));
  }

  ResultShare noised(const SharedWords& sums) override { return curator_.noised(sums.as<Terms>()); }

  Value cut(const Value& state) override {
    return engine_.replace(state, [&](const masked::Operand& rows) { return curator_.cut(rows); });
  }

 private:
  MaskedEngine& engine_;
  MaskedCurator curator_;
  int fraction_;
};

class OnExact final : public Curator {
 public:
  OnExact(ExactEngine& engine, const ReleaseKeys& keys, const ReleasePlan& plan)
      : curator_(engine.scheme(), keys, plan), ring_(engine.operand_ring()) {}

  SharedWords sums(const RecordColumns& x, std::size_t groups) override {
    return SharedWords::of(curator_.sums(as<Number>(x), groups));
  }

  ResultShare noised(const SharedWords& sums) override { return curator_.noised(sums.as<Number>()); }

  Value cut(const Value& state) override {
    return ExactEngine::wrap(state.shape(), curator_.cut(ExactEngine::content(state), ring_));
  }

 private:
  ExactCurator curator_;
  int ring_;
};

}  // namespace

std::unique_ptr<Curator> make_curator(BackendRun& run, const ReleaseKeys& keys, const ReleasePlan& plan) {
  if (auto* engine = dynamic_cast<MaskedEngine*>(&run.engine()))
    return std::make_unique<OnMasked>(*engine, keys, plan);
  if (auto* engine = dynamic_cast<ExactEngine*>(&run.engine()))
    return std::make_unique<OnExact>(*engine, keys, plan);
  fail(ErrorKind::refused, "this protocol cannot add noise. Choose another.");
}

}  // namespace tercet::privacy
