#include "protocols/masked/session.h"

#include <algorithm>

#include "core/error.h"
#include "core/strands.h"

namespace tercet::masked {

struct Session::Strand : tercet::Strand {
  using tercet::Strand::Strand;
};

/// Some neighbouring elements of a job, with keystreams and messages of their own.
struct Session::Tile {
  const Job& job;
  std::size_t count;
  Roles roles;
  std::uint64_t first_stream;
  Strand* strand = nullptr;  // That waits for the job, if this is its last tile.
  int round = 0;             // How many have been exchanged, and so the number of its next pass.
  Wires wires;
  std::array<Buffer, kMaxRounds + 1> sent;
  std::vector<Buffer> kept;

  // Each round has a keystream for what is dealt and another for its pads.
  [[nodiscard]] std::uint64_t dealt_stream(int round) const { return first_stream + 2 * round; }
  [[nodiscard]] std::uint64_t pad_stream(int round) const { return dealt_stream(round) + 1; }

  /// The bits of all the elements in a round.
  [[nodiscard]] RoundLayout total(int round) const {
    const RoundLayout& each = job.layout.at(round);
    return {each.dealt * count, each.pad * count, each.opened * count};
  }

  /// How many of those come from the first evaluator's keystream.
  [[nodiscard]] std::size_t drawn_dealt(int round) const { return job.shows ? 0 : total(round).dealt; }
  [[nodiscard]] bool is_sent_dealt() const { return job.shows || !wires.is_first; }

  [[nodiscard]] bool is_whole_job() const { return count == job.count; }
  /// A job of many tiles draws each pass's pads just before it, which costs launches and saves memory.
  [[nodiscard]] bool draws_pads_late() const { return job.count > 4 * count; }

  [[nodiscard]] bool has_ended() const { return round == job.rounds; }
  [[nodiscard]] std::size_t message_bytes() const { return divide_up(total(round).opened, 8); }
  [[nodiscard]] int other_evaluator() const { return wires.is_first ? roles.second : roles.first; }

  Word* keep(const Buffer& buffer) { return kept.emplace_back(buffer).data(); }
};

namespace {

/// A helper first holds back little, so that the evaluators can start, and then a quarter more each time.
constexpr std::size_t kLeastBulk = 32 << 10;
constexpr std::size_t kMostBulk = 4 << 20;

/// An evaluator waits for its device within a round once it has this fraction of a tile's bytes to send.
/// That much keeps the link busy for longer than the next wait lasts.
constexpr std::size_t kSendsInTile = 8;

/// Tiles are equally long, and a multiple of 8 elements so that none wastes bits of a message's last byte.
std::size_t tile_length(const Job& job, std::size_t tile_bytes) {
  std::size_t bits = 0;
  for (const RoundLayout& each : job.layout) bits += each.dealt + each.pad + each.opened;
  return round_up(divide_up(job.count, std::max<std::size_t>(divide_up(job.count * bits / 8, tile_bytes), 1)),
                  8);
}

Fill zeros(std::size_t bits) {
  return {.words = divide_up(bits, 64)};
}

}  // namespace

Session::Session(Peers& peers, Places places, PairKeys keys, LinkKind link, std::size_t tile_bytes)
    : peers_(peers), places_(places), keys_(std::move(keys)), link_(link), tile_bytes_(tile_bytes) {}

Session::~Session() = default;

void Session::run(const Job& job) {
  const std::size_t length = tile_length(job, tile_bytes_);
  for (std::size_t first = 0; first < job.count; first += length)
    add_tile(job, first, std::min(length, job.count - first));
  starting_.back().strand = current_;
  await();
}

void Session::together(const std::vector<std::function<void()>>& strands) {
  run_strands(stacks_, current_, ready_, strands, [this] { await(); });
}

void Session::for_each(std::size_t count, const std::function<void(std::size_t)>& strand) {
  std::vector<std::function<void()>> strands;
  strands.reserve(count);
  for (std::size_t i = 0; i < count; ++i) strands.emplace_back([&strand, i] { strand(i); });
  together(strands);
}

void Session::in_bulk(const std::function<void()>& body) {
  dealt_bits_ = {};  // So that the same evaluator waits for the first dealing, whatever came before.
  bulk_bytes_ = kLeastBulk;
  body();
  send_dealt();
  bulk_bytes_ = 0;
}

Terms Session::zero_terms(std::size_t count, int fraction) {
  const std::uint64_t number = next_stream_++;
  const auto shared_with = [&](int other) { return Terms{draw(other, number, count), kFullRing, fraction}; };
  return local().subtract(shared_with(next_party(party())), shared_with(previous_party(party())));
}

Terms Session::random_terms(std::size_t count) {
  return {draw(next_party(party()), next_stream_++, count), kFullRing};
}

std::array<std::vector<Word>, 2> Session::replicate(const Terms& x) {
  ensure(current_ == nullptr && x.ring == kFullRing, "only a whole share in the full ring can be replicated");
  send_dealt();
  std::array<std::vector<Word>, 2> components = {
      device().download_words(local().add(x, zero_terms(x.size(), x.fraction)).words),
      std::vector<Word>(x.size())};
  peers_.send(previous_party(party()), SharedBytes::copy_of(std::as_bytes(std::span(components[0]))),
              Phase::online);
  peers_.receive(next_party(party()), std::as_writable_bytes(std::span(components[1])));
  return components;
}

/// A strand pauses until what it began has ended. The caller outside all strands does the work.
void Session::await() {
  if (current_ != nullptr) return current_->fiber.pause();
  while (!ready_.empty() || !starting_.empty() || !running_.empty()) {
    resume_ready();
    start_tiles();
    // Whatever can still join the coming round does so first.
    if (!finish_jobs()) exchange_round();
  }
}

void Session::resume_ready() {
  resume_strands(current_, ready_);
}

void Session::add_tile(const Job& job, std::size_t first, std::size_t count) {
  // Dealing to whichever evaluator has been sent less uses both of the helper's links.
  const Roles roles =
      job.roles.value_or(dealt_bits_[1] <= dealt_bits_[0] ? Roles{kHelper, 0, 1} : Roles{kHelper, 1, 0});
  starting_.push_back({job, count, roles, next_stream_});
  Tile& tile = starting_.back();
  next_stream_ = tile.dealt_stream(kMaxRounds + 1);
  tile.wires.first_element = first;
  tile.wires.is_first = party() == roles.first;
  tile.wires.first_is_a = roles.first == 0;
  for (int round = 0; round <= kMaxRounds; ++round) {
    tile.wires.rounds[round].layout = job.layout.at(round);
    if (roles.helper == kHelper) dealt_bits_.at(roles.second) += tile.drawn_dealt(round);
  }
}

void Session::start_tiles() {
  const auto helps = [&](const Tile& tile) { return tile.roles.helper == party(); };
  // Helpers that waited for each other to read, half-way through dealing, would wait for ever.
  const bool only_helps = std::ranges::all_of(starting_, helps);
  for (Tile& tile : starting_) {
    if (!helps(tile)) continue;
    help(tile);
    if (only_helps && !tile.is_whole_job() && dealt_bytes_ >= bulk_bytes_) send_dealt();
  }
  // A party that helps in one job and evaluates another must not wait with messages in hand.
  if (!only_helps || dealt_bytes_ >= bulk_bytes_) send_dealt();
  const bool may_send = no_job_ends();
  for (Tile& tile : starting_) {
    if (helps(tile)) continue;
    if (tile.is_sent_dealt()) receive_dealt(tile);
    make_due(tile, may_send);
  }
  running_.splice(running_.end(), starting_);
}

void Session::help(Tile& tile) {
  const auto [helper, first, second] = tile.roles;
  std::vector<Fill> fills;
  for (int round = 0; round <= tile.job.rounds; ++round) {
    const RoundLayout bits = tile.total(round);
    fills.insert(
        fills.end(),
        {stream(first, tile.pad_stream(round), bits.pad), stream(second, tile.pad_stream(round), bits.pad),
         stream(first, tile.dealt_stream(round), tile.drawn_dealt(round)), zeros(bits.dealt)});
  }
  const std::vector<Buffer> buffers = device().fill(fills);
  for (int round = 0; round <= tile.job.rounds; ++round) {
    const Buffer* own = &buffers.at(4 * round);
    tile.wires.rounds[round] = {tile.job.layout.at(round), own[2].data(), own[0].data(), own[1].data(),
                                own[3].data()};
  }
  tile.job.launch(device(), kHelperPass, tile.wires, tile.count);
  for (int round = 0; round <= tile.job.rounds; ++round) {
    const std::size_t bytes = divide_up(tile.total(round).dealt, 8);
    if (bytes == 0) continue;
    dealt_.push_back({second, device().download(buffers.at(4 * round + 3), bytes)});
    if (tile.job.shows) dealt_.push_back({first, dealt_.back().message});
    dealt_bytes_ += bytes;
    dealt_on_device_ = dealt_on_device_ || !places_.on_host();
  }
}

void Session::send_dealt() {
  if (dealt_.empty()) return;
  const bool waits = std::exchange(dealt_on_device_, false);
  if (waits) places_.device().wait();
  // Every wait comes before any send, so that it is only ever on messages of finished steps.
  for (const Outgoing& each : dealt_) peers_.throttle(each.to);
  send_all(dealt_, Phase::offline);
  dealt_bytes_ = 0;
  bulk_bytes_ =
      waits ? std::min(bulk_bytes_ + bulk_bytes_ / 4, kMostBulk) : std::min(bulk_bytes_, kLeastBulk);
}

void Session::send_all(std::vector<Outgoing>& messages, Phase phase) {
  peers_.bundle([&] {
    for (Outgoing& each : messages) peers_.send(each.to, std::move(each.message), phase);
  });
  messages.clear();
}

/// The messages of all the rounds cross to the device together, each from the start of a word.
void Session::receive_dealt(Tile& tile) {
  std::array<std::size_t, kMaxRounds + 2> starts{};
  for (int round = 0; round <= kMaxRounds; ++round)
    starts.at(round + 1) = starts.at(round) + divide_up(tile.total(round).dealt, 64);
  if (starts.back() == 0) return;
  const Word* words =
      tile.keep(device().upload(starts.back() * sizeof(Word), [&](std::span<std::byte> bytes) {
        for (int round = 0; round <= kMaxRounds; ++round) {
          const std::size_t size = divide_up(tile.total(round).dealt, 8);
          if (size == 0) continue;
          std::ranges::fill(bytes.first(starts.at(round + 1) * sizeof(Word)).last(sizeof(Word)),
                            std::byte{0});
          peers_.receive(tile.roles.helper, bytes.subspan(starts.at(round) * sizeof(Word), size));
        }
      }));
  for (int round = 0; round <= kMaxRounds; ++round) tile.wires.rounds[round].dealt = words + starts.at(round);
}

/// If so, nothing else starts before the coming round, so no dealing is to be read before its messages.
bool Session::no_job_ends() const {
  return std::ranges::none_of(starting_, &Tile::has_ended) &&
         std::ranges::none_of(running_, &Tile::has_ended);
}

/// Small jobs are left to share their launches and one wait. A large one moves on a tile at a time.
void Session::make_due(Tile& tile, bool may_send) {
  due_.push_back(&tile);
  if (tile.is_whole_job()) return;
  run_due();
  if (may_send && unsent_bytes_ >= tile_bytes_ / kSendsInTile) send_opened();
}

/// For the tiles that are about to start, in one launch.
void Session::draw_for_due() {
  std::vector<Fill> fills;
  for (const Tile* tile : due_) {
    for (int round = 0; tile->round == 0 && round <= tile->job.rounds; ++round) {
      const RoundLayout bits = tile->total(round);
      const int helper = tile->roles.helper;
      fills.insert(fills.end(),
                   {stream(helper, tile->pad_stream(round), tile->draws_pads_late() ? 0 : bits.pad),
                    zeros(bits.opened),
                    stream(helper, tile->dealt_stream(round), tile->is_sent_dealt() ? 0 : bits.dealt)});
    }
  }
  if (std::ranges::all_of(fills, [](const Fill& fill) { return fill.words == 0; })) return;
  const std::vector<Buffer> buffers = device().fill(fills);
  auto next = buffers.begin();
  for (Tile* tile : due_) {
    for (int round = 0; tile->round == 0 && round <= tile->job.rounds; ++round, next += 3) {
      RoundWires& wires = tile->wires.rounds[round];
      wires.pad = tile->keep(next[0]);
      wires.sent = (tile->sent.at(round) = next[1]).data();
      if (!tile->is_sent_dealt()) wires.dealt = tile->keep(next[2]);
    }
  }
}

void Session::run_due() {
  draw_for_due();
  for (Tile* tile : due_) {
    const int round = tile->round;
    Buffer pads;  // Only this pass reads them.
    if (tile->draws_pads_late() && tile->total(round).pad > 0) {
      pads = draw(tile->roles.helper, tile->pad_stream(round), divide_up(tile->total(round).pad, 64));
      tile->wires.rounds[round].pad = pads.data();
    }
    tile->job.launch(device(), round, tile->wires, tile->count);
    if (tile->has_ended()) {
      tile->sent = {};
      tile->kept.clear();
    } else {
      unsent_.push_back(tile);
      unsent_bytes_ += tile->message_bytes();
    }
  }
  due_.clear();
}

void Session::send_opened() {
  if (unsent_.empty()) return;
  std::vector<Outgoing> outgoing;
  outgoing.reserve(unsent_.size());
  for (const Tile* tile : unsent_)
    outgoing.push_back(
        {tile->other_evaluator(), device().download(tile->sent.at(tile->round), tile->message_bytes())});
  send_dealt();
  device().wait();
  send_all(outgoing, Phase::online);
  unsent_.clear();
  unsent_bytes_ = 0;
}

bool Session::finish_jobs() {
  run_due();
  const std::size_t before = running_.size();
  for (const Tile& tile : running_) {
    if (tile.has_ended() && tile.strand != nullptr) ready_.push_back(tile.strand);
  }
  running_.remove_if(std::mem_fn(&Tile::has_ended));
  return running_.size() < before;
}

/// All of a round's messages are sent before any is read, so tiles never lengthen the chain of rounds.
void Session::exchange_round() {
  send_opened();
  // A job's helper has done its part, but counts the rounds so that its strands keep step.
  for (Tile& tile : running_) ++tile.round;
  const bool may_send = no_job_ends();
  for (Tile& tile : running_) {
    if (tile.roles.helper == party()) continue;
    const int round = tile.round - 1;
    tile.wires.rounds[round].received =
        tile.keep(device().upload(divide_up(tile.total(round).opened, 8), [&](std::span<std::byte> bytes) {
          peers_.receive(tile.other_evaluator(), bytes);
        }));
    make_due(tile, may_send);
  }
}

Fill Session::stream(int with, std::uint64_t number, std::size_t bits) const {
  return {with == next_party(party()) ? &keys_.next : &keys_.previous, number, divide_up(bits, 64)};
}

Buffer Session::draw(int with, std::uint64_t number, std::size_t words) {
  return device().keystream(*stream(with, number, 0).key, number, words);
}

}  // namespace tercet::masked
