// What travels on a link. Numbers are 32 bits, little-endian; a string is its length and its bytes.
//
// A frame is a number for its type, then a string that holds its fields:
//
//   dialler                                  listener
//   hello {magic, rank, nonce}          -->
//                                       <--  challenge {rank, nonce, proof}
//   answer {proof}                      -->
//   join {ranks, addresses}             -->
//                                       <--  welcome {} or redirect {addresses}
//   gather {contributions}              -->
//                                       <--  release {contributions}, or on a host {} with a Table
//   failure {text}                     <-->
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>
#include <weft/kit/cursor.hpp>

namespace weft::hier {

enum class Type : uint32_t {
    hello = 1,
    challenge,
    answer,
    join,
    welcome,
    redirect,
    gather,
    release,
    failure
};

constexpr uint32_t magic = 0x31485757; // "WWH1"

struct Malformed : std::runtime_error {
    Malformed() : std::runtime_error("a malformed frame arrived") {}
};

void append(std::string &bytes, uint32_t number);
void append(std::string &bytes, std::string_view text);

template <class... Fields> std::string encode(const Fields &...fields) {
    std::string bytes;
    (append(bytes, fields), ...);
    return bytes;
}

/// Takes fields from the front of some bytes. Throws Malformed where they run out.
class Reader : public kit::Cursor<Malformed> {
public:
    using Cursor::Cursor;

    uint32_t number();
    std::string_view text() { return take(number()); }
};

struct Frame {
    Type type;
    std::string body;
};

/// Removes the first frame of `input`, if all of it is there. Throws Malformed as soon as its header
/// shows an unknown type, or a body longer than `limit`.
std::optional<Frame> take_frame(std::string &input, size_t limit);

/// What one rank put since the last fence: pairs of strings, key and value. Contributions are joined
/// by writing one after another.
struct Contribution {
    uint32_t rank;
    std::string_view pairs;
};

/// Throws Malformed unless each is whole and names one of `ranks`.
std::vector<Contribution> split_contributions(std::string_view bytes, uint32_t ranks);

} // namespace weft::hier
