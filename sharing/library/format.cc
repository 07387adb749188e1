// A share as bytes. docs/formats.md gives the format, which later versions must go on reading.

#include <algorithm>
#include <cstring>

#include "core/digest.h"
#include "core/error.h"
#include "sharing/library/state.h"

namespace tercet::sharing {
namespace {

constexpr std::array<char, 8> kMagic = {'T', 'E', 'R', 'C', 'E', 'T', 'S', 'H'};
constexpr std::uint16_t kVersion = 1;

struct Header {
  std::array<char, 8> magic = kMagic;
  std::uint16_t version = kVersion;
  std::uint8_t scheme = 0;
  std::uint8_t domain = 0;
  std::uint16_t parties = 0;
  std::uint16_t threshold = 0;
  std::uint16_t holder = 0;
  std::uint16_t stage = 0;
  std::uint16_t sender = 0;
  std::uint16_t senders = 0;
  Word request = 0;
  Word origin = 0;
  Word size = 0;
};
static_assert(sizeof(Header) == 48 && std::has_unique_object_representations_v<Header>);

std::size_t element_bytes(Domain domain) {
  return largest(domain) <= ones(32) ? 4 : 8;
}

void require(bool condition, const char* fault) {
  if (!condition) fail(ErrorKind::bad_input, "cannot read a share: ", fault);
}

/// The header of bytes that are whole and of this version.
Header read_header(std::span<const std::byte> bytes) {
  Header header = {.magic = {}};
  std::copy_n(bytes.begin(), std::min(bytes.size(), sizeof header), reinterpret_cast<std::byte*>(&header));
  require(header.magic == kMagic, "these bytes did not come from Share::expose_bytes()");
  require(bytes.size() >= sizeof header + sizeof(Digest), "it is cut short. Get it again from its source.");
  if (header.version != kVersion) {
    fail(ErrorKind::bad_input, "cannot read a share of format ", header.version,
         ": this Tercet reads format ", kVersion, ". Use a newer one.");
  }
  require(std::ranges::equal(Sha256().add(bytes.first(bytes.size() - sizeof(Digest))).finish(),
                             bytes.last(sizeof(Digest))),
          "it is damaged or cut short, as its checksum shows. Get it again from its source.");
  return header;
}

}  // namespace

std::vector<std::byte> Share::expose_bytes() const {
  const ShareState& share = *state_;
  Header header = {.request = share.sender.request, .origin = share.origin, .size = share.size()};
  header.scheme = static_cast<std::uint8_t>(share.layout.scheme);
  header.domain = static_cast<std::uint8_t>(share.layout.domain);
  header.parties = share.layout.parties;
  header.threshold = share.layout.threshold;
  header.holder = share.holder;
  header.stage = static_cast<std::uint16_t>(share.stage);
  header.sender = share.sender.holder;
  header.senders = share.sender.count;

  const std::size_t width = element_bytes(share.layout.domain);
  std::vector<std::byte> bytes(sizeof header + share.vectors.size() * share.size() * width + sizeof(Digest));
  auto out = std::ranges::copy(std::as_bytes(std::span(&header, 1)), bytes.begin()).out;
  for (const Buffer& vector : share.vectors) {
    const Values values = Calculator(share).download(vector);
    for (const Word& value : values)
      out = std::copy_n(reinterpret_cast<const std::byte*>(&value), width, out);
  }
  std::ranges::copy(Sha256().add(std::span(bytes.begin(), out)).finish(), out);
  return bytes;
}

Share Backend::parse(std::span<const std::byte> bytes) const {
  const Header header = read_header(bytes);
  ShareState share = {
      .backend = state_,
      .layout = checked({Scheme{header.scheme}, Domain{header.domain}, header.parties, header.threshold}),
      .holder = header.holder,
      .stage = Stage{header.stage},
      .origin = header.origin,
      .sender = {header.sender, header.senders, header.request}};
  require(header.threshold != 0, "it has no threshold");
  require(header.holder < header.parties, "its holder is not one of its parties");
  require(share.stage <= Stage::piece, "it is neither a share, a product nor a piece");
  require(share.stage == Stage::piece ? header.senders >= 2
                                      : (header.sender | header.senders | header.request) == 0,
          "its senders do not fit its kind");
  const std::size_t width = element_bytes(share.layout.domain);
  share.vectors.resize(vectors_in_share(share.layout));
  require(header.size > 0 && header.size <= kMostValues &&
              bytes.size() == sizeof header + share.vectors.size() * header.size * width + sizeof(Digest),
          "its length is not the one that its header gives");

  const std::byte* in = &bytes[sizeof header];
  for (Buffer& vector : share.vectors) {
    Values values(header.size);
    for (Word& value : values) std::memcpy(&value, std::exchange(in, in + width), width);
    check_values(values, share.layout.domain, "a stored share");
    vector = Calculator(*state_, share.layout.domain, header.size).upload(values);
  }
  return std::move(share).publish();
}

}  // namespace tercet::sharing
