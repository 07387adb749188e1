#include "protocols/exact/proof.h"

#include <cstring>

#include "core/cpu_device.h"
#include "core/error.h"
#include "sharing/launch.h"

namespace tercet::exact {
namespace {

constexpr std::size_t kSeedWords = 4;
constexpr std::size_t kTallies = kSortings * kBuckets;

/// A fold costs each pair of factors as many products as it is wide, so the first ones are narrow.
std::size_t fold_width(std::size_t count) {
  std::size_t width = 32;
  while (width > 4 && count * width > (std::size_t{1} << 21)) width /= 2;
  return std::min(width, count);
}

template <class Thing>
constexpr std::size_t kWordsOf = sizeof(Thing) / sizeof(Word);

template <class To, class Range>
std::vector<To> recast(const Range& from) {
  std::vector<To> to(from.size() * sizeof from[0] / sizeof(To));
  std::memcpy(static_cast<void*>(to.data()), from.data(), to.size() * sizeof(To));
  return to;
}

template <class Thing>
Thing* things_in(const Buffer& buffer) {
  return reinterpret_cast<Thing*>(buffer.data());
}

Neighbours<Indices> draw_on_host(Session& session, std::size_t words) {
  const auto [previous, next] = session.draw(words, words, Place::host);
  Device& host = session.device(Place::host);
  return {host.download_words(previous), host.download_words(next)};
}

Indices digest_of(const Indices& seed) {
  const Digest digest = Sha256().add("tercet seed 1").add(std::as_bytes(std::span(seed))).finish();
  return recast<Word>(std::vector{digest});
}

[[noreturn]] void report_disagreement(const Session& session, const char* what) {
  fail(ErrorKind::cheating, "a party is cheating: parties ", previous_party(session.party()), " and ",
       next_party(session.party()), " gave different accounts of ", what);
}

template <class Domain>
class Proof {
 public:
  Proof(Session& session, Domain domain) : session_(session), device_(session.device()), domain_(domain) {}

  void run(std::span<const PendingClaims> pending) {
    const Key coin = toss(session_);
    std::vector<Claims> claims;
    std::size_t count = 0;
    for (const PendingClaims& each : pending) {
      claims.push_back(each.make(coin, 1 + 2 * claims.size()));
      count += claims.back().z.size() * Domain::kPieces;
    }
    const Buffer coins = device_.keystream(coin, 0, count);
    weigh(claims, coins, share_buckets(claims, coins));
    claims.clear();
    finish(fold_all<FirstFactors>());
  }

 private:
  using Element = typename Domain::Element;
  using Elements = std::vector<Element>;
  using Shared = std::array<Element, 2>;

  [[nodiscard]] Element multiply(const Element& a, const Element& b) const {
    typename Domain::Sum product;
    domain_.add_product(product, a, b);
    return Domain::finish(product);
  }

  void add_multiple(Shared& sum, const Element& factor, const Shared& x) const {
    for (int part = 0; part < 2; ++part) sum[part] = Domain::add(sum[part], multiply(factor, x[part]));
  }

  static Shared subtract(const Shared& a, const Shared& b) {
    return {Domain::subtract(a[0], b[0]), Domain::subtract(a[1], b[1])};
  }

  static ClaimReader reader(const Claims& claims) {
    return {claims.x.source(),         claims.y.source(),          claims.z.source(), claims.layout,
            claims.term_starts.data(), claims.gate_of_term.data(), 64 - claims.ring};
  }

  Elements challenges(std::size_t count) {
    Indices words(count * kWordsOf<Element>);
    fill_keystream(toss(session_), 0, 0, words);
    return recast<Element>(words);
  }

  static Element* elements_in(const Buffer& buffer) { return things_in<Element>(buffer); }
  Buffer allocate_elements(std::size_t count) { return device_.allocate(count * kWordsOf<Element>); }

  std::vector<Shared> reshare(const Buffer& terms, Place place = Place::device) {
    Device& device = session_.device(place);
    const auto [previous, next] = session_.draw(terms.size(), terms.size(), place);
    const Buffer hidden = device.allocate(terms.size());
    std::vector<Shared> shared(terms.size() / kWordsOf<Element>);
    launch(device,
           HideElements<Domain>{elements_in(terms), elements_in(previous), elements_in(next),
                                elements_in(hidden)},
           shared.size(), 4 * kWordsOf<Element>);
    const std::array<Indices, 2> words = session_.pass_to_host(hidden, place);
    const std::array components = {recast<Element>(words[0]), recast<Element>(words[1])};
    for (std::size_t i = 0; i < shared.size(); ++i) shared[i] = {components[0][i], components[1][i]};
    return shared;
  }

  /// Adds up all the rows, each as long as `sum`.
  void add_rows(const Buffer& rows, const Buffer& sum) {
    const std::size_t count = rows.size() / sum.size();
    const bool is_last = count <= kRowsPerCall;
    const Buffer sums = is_last ? sum : device_.allocate(divide_up(count, kRowsPerCall) * sum.size());
    launch(device_,
           AddRows<Domain>{elements_in(rows), count, sum.size() / kWordsOf<Element>, elements_in(sums)},
           sums.size() / kWordsOf<Element>, kWordsOf<Element> * std::min(count, kRowsPerCall));
    if (!is_last) add_rows(sums, sum);
  }

  void tally(const Claims& claims, const Buffer& out) {
    const std::size_t rows =
        claims.term_starts.size() > 0 ? 1 : divide_up(claims.layout.terms, kTermsPerCall);
    const Buffer partial = rows == 1 ? out : device_.allocate(rows * out.size());
    const std::size_t calls = rows * claims.z.size();
    launch(device_, TallyClaims<Domain>{reader(claims), things_in<Tally<Domain>>(partial)}, calls,
           8 * Domain::kPieces * divide_up(claims.layout.terms * claims.layout.sums, calls));
    if (rows > 1) add_rows(partial, out);
  }

  /// Shares each bucket's sum of lifted products, which should agree with the sum of its claims.
  std::vector<Shared> share_buckets(const std::vector<Claims>& claims, const Buffer& coins) {
    const Buffer tallies = device_.allocate(coins.size() * kWordsOf<Tally<Domain>>);
    std::size_t next = 0;
    for (const Claims& each : claims) {
      const std::size_t words = each.z.size() * Domain::kPieces * kWordsOf<Tally<Domain>>;
      tally(each, tallies.slice(next, words));
      next += words;
    }
    const std::size_t calls = divide_up(coins.size(), kClaimsPerCall) * SortTallies<Domain>::kCallsPerStretch;
    const Buffer sorted = allocate_elements(calls * kBuckets);
    launch(device_,
           SortTallies<Domain>{elements_in(tallies), coins.data(), coins.size(), elements_in(sorted)}, calls,
           2 * kClaimsPerCall);
    constexpr std::size_t kWords = kTallies * kWordsOf<Element>;
    const Buffer sums = device_.allocate(Tally<Domain>::kElements * kWords);
    add_rows(sorted, sums);

    const SharedBytes download = device_.download(sums.slice(kWords, kWords), kWords * sizeof(Word));
    std::vector<Shared> buckets = reshare(sums.slice(0, kWords));
    const Elements claimed = recast<Element>(download.view());
    for (std::size_t i = 0; i < kTallies; ++i) {
      const Shared gap = subtract(buckets[i], {Element{{Domain::unpack_claimed(claimed[i], 0)}},
                                               Element{{Domain::unpack_claimed(claimed[i], 1)}}});
      projected_.push_back({Element{{Domain::project(gap[0])}}, Element{{Domain::project(gap[1])}}});
    }
    return buckets;
  }

  /// Turns all the buckets into one claim, about one long sum of products.
  void weigh(const std::vector<Claims>& claims, const Buffer& coins, const std::vector<Shared>& buckets) {
    const Elements weights = challenges(kTallies);
    for (std::size_t i = 0; i < kTallies; ++i) add_multiple(claim_, weights[i], buckets[i]);
    Elements by_byte;
    for (std::size_t low = 0; low < kTallies; low += 2 * kBuckets) {
      for (std::size_t byte = 0; byte < 256; ++byte)
        by_byte.push_back(
            Domain::add(weights[low + byte % kBuckets], weights[low + kBuckets + byte / kBuckets]));
    }
    const Buffer table = device_.upload_words(recast<Word>(by_byte));

    for (const Claims& each : claims) count_ += each.layout.terms * each.layout.sums * Domain::kPieces;
    factors_ = device_.allocate(count_ * kWordsOf<FirstFactors<Domain>>);
    auto* next = things_in<FirstFactors<Domain>>(factors_);
    const Word* coin = coins.data();
    const bool by_piece = !is_cpu(device_);
    for (const Claims& each : claims) {
      const std::size_t products = each.layout.terms * each.layout.sums;
      launch(device_, WeighFactors<Domain>{domain_, reader(each), coin, elements_in(table), by_piece, next},
             products * (by_piece ? Domain::kPieces : 1), 32 * Domain::kPieces);
      next += products * Domain::kPieces;
      coin += each.z.size() * Domain::kPieces;
    }
  }

  /// Folds until one product is left, and gives its factors.
  template <template <class> class Stored>
  Factors<Domain> fold_all() {
    if (count_ == 1) return recast<Stored<Domain>>(device_.download_words(factors_)).front().whole();
    fold<Stored>();
    return fold_all<Factors>();
  }

  /// Replaces the claim by one about a sum that is several times shorter.
  template <template <class> class Stored>
  void fold() {
    const std::size_t width = fold_width(count_);
    const std::size_t rows = divide_up(count_, width);
    const std::size_t calls = divide_up(rows, kRowsPerCall) * width * width;
    const auto* factors = things_in<Stored<Domain>>(factors_);
    const Buffer partial = allocate_elements(calls);
    launch(device_,
           CrossColumns<Domain, Stored>{domain_, factors, count_, static_cast<std::uint32_t>(width),
                                        elements_in(partial)},
           calls, 16 * kRowsPerCall);
    const Buffer terms = allocate_elements(width * width);
    add_rows(partial, terms);
    const std::vector<Shared> cross = reshare(terms);
    for (std::size_t a = 0; a < width; ++a) claim_ = subtract(claim_, cross[a * width + a]);
    zeros_.push_back(std::exchange(claim_, {}));

    const Elements coefficients = challenges(2 * width);
    for (std::size_t i = 0; i < cross.size(); ++i)
      add_multiple(claim_, multiply(coefficients[i / width], coefficients[width + i % width]), cross[i]);
    const Buffer table = device_.upload_words(recast<Word>(coefficients));
    const Buffer folded = device_.allocate(rows * kWordsOf<Factors<Domain>>);
    launch(device_,
           FoldColumns<Domain, Stored>{domain_, factors, count_, width, elements_in(table),
                                       things_in<Factors<Domain>>(folded)},
           rows, 32 * width);
    factors_ = folded;
    count_ = rows;
  }

  /// Folds the last product with a random one, which hides its factors, and opens it with all the zeros.
  void finish(const Factors<Domain>& last) {
    const auto [previous, next] = draw_on_host(session_, 2 * kWordsOf<Element>);
    const std::array random = {recast<Element>(previous), recast<Element>(next)};
    const Factors<Domain> mask = {{random[0][0], random[1][0]}, {random[0][1], random[1][1]}};
    const auto term = [&](const Factors<Domain>& a, const Factors<Domain>& b) {
      typename Domain::Sum sum;
      add_term(domain_, sum, a, b);
      return Domain::finish(sum);
    };
    const Indices terms = recast<Word>(std::array{term(mask, mask), term(last, mask), term(mask, last)});
    const std::vector<Shared> cross = reshare(session_.device(Place::host).upload_words(terms), Place::host);

    const Elements coefficients = challenges(2);
    Shared x = {mask.x[0], mask.x[1]};
    Shared y = {mask.y[0], mask.y[1]};
    Shared z = cross[0];
    add_multiple(x, coefficients[0], {last.x[0], last.x[1]});
    add_multiple(y, coefficients[1], {last.y[0], last.y[1]});
    add_multiple(z, coefficients[0], cross[1]);
    add_multiple(z, coefficients[1], cross[2]);
    add_multiple(z, multiply(coefficients[0], coefficients[1]), claim_);

    std::vector<Shared> all = {x, y, z};
    all.insert(all.end(), zeros_.begin(), zeros_.end());
    all.insert(all.end(), projected_.begin(), projected_.end());
    const Elements opened = open(all);
    bool holds = multiply(opened[0], opened[1]) == opened[2];
    for (std::size_t i = 3; i < opened.size(); ++i)
      holds = holds && (i < 3 + zeros_.size() ? opened[i] == Element{} : Domain::project(opened[i]) == 0);
    if (!holds) fail(ErrorKind::cheating, "a party is cheating: the proof of the parties' products failed");
  }

  /// The only place where aby3 opens anything. Both holders of the missing component send it.
  Elements open(const std::vector<Shared>& shared) {
    std::array<Elements, 2> own;
    for (const Shared& each : shared) {
      for (int part = 0; part < 2; ++part) own.at(part).push_back(each.at(part));
    }
    // If the two copies of a component differed, their difference would depend on secrets.
    session_.agree("opening", {recast<Word>(own[0]), recast<Word>(own[1])});
    const auto [previous, next] = session_.exchange({recast<Word>(own[1]), recast<Word>(own[0])});
    if (previous != next) report_disagreement(session_, "a share in a proof");
    Elements opened = recast<Element>(next);
    for (std::size_t i = 0; i < opened.size(); ++i)
      opened[i] = Domain::add(opened[i], Domain::add(own[0][i], own[1][i]));
    return opened;
  }

  Session& session_;
  Device& device_;
  Domain domain_;

  Buffer factors_;  // The claim is that their products add up to `claim_`.
  std::size_t count_ = 0;
  Shared claim_{};

  // What is zero unless a party has cheated: wholly, or in its projection, which is all that was kept of it.
  std::vector<Shared> zeros_;
  std::vector<Shared> projected_;
};

template <class Domain>
Cost proof_cost(std::size_t count) {
  constexpr std::size_t kBits = 8 * sizeof(typename Domain::Element);
  constexpr Cost kToss = {.online_bits = kSeedWords * 64 * 2 * kParties, .rounds = 1};
  const auto reshare = [](std::size_t elements) { return Cost{kParties * kBits * elements, 0, 1}; };
  Cost cost = kToss + reshare(kTallies) + kToss;
  std::size_t opened = kTallies + 3;
  for (; count > 1; count = divide_up(count, fold_width(count)), ++opened)
    cost = cost + reshare(fold_width(count) * fold_width(count)) + kToss;
  constexpr Cost kAgreement = {.online_bits = 8 * sizeof(Digest) * 2 * kParties, .rounds = 1};
  return cost + reshare(3) + kToss + kAgreement + reshare(2 * opened);
}

}  // namespace

Key toss(Session& session) {
  // A party lacks the seed of its neighbours' key. The next party commits to it. The previous one reveals it,
  // and has by then received this party's every message.
  const auto [previous, next] = draw_on_host(session, kSeedWords);
  const auto [missing, commitment] = session.exchange({digest_of(next), previous});
  if (digest_of(missing) != commitment) report_disagreement(session, "a coin");
  const std::array seeds = {&next, &missing, &previous};
  Sha256 hash;
  hash.add("tercet coin 1");
  for (int key = 0; key < kParties; ++key)
    hash.add(std::as_bytes(std::span(*seeds.at((key + kParties - session.party()) % kParties))));
  return Key(hash.finish());
}

void prove_integers(Session& session, std::span<const PendingClaims> pending) {
  Proof(session, IntegerDomain{}).run(pending);
}

void prove_bits(Session& session, std::span<const PendingClaims> pending) {
  // Every processor with AVX2 has the instruction. A GPU does not look at the flag.
  Proof(session, BitDomain{best_instruction_set() != InstructionSet::baseline}).run(pending);
}

Cost prove_integers_cost(std::size_t terms) {
  return proof_cost<IntegerDomain>(terms);
}

Cost prove_bits_cost(std::size_t terms) {
  return proof_cost<BitDomain>(terms);
}

}  // namespace tercet::exact
