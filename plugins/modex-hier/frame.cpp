#include "frame.hpp"

#include <endian.h>

#include <cstring>

namespace weft::hier {

void append(std::string &bytes, uint32_t number) {
    number = htole32(number);
    bytes.append(reinterpret_cast<const char *>(&number), sizeof number);
}

void append(std::string &bytes, std::string_view text) {
    if (text.size() > UINT32_MAX) { throw std::length_error("a fence carries 4 GiB at most"); }
    append(bytes, static_cast<uint32_t>(text.size()));
    bytes += text;
}

std::string_view Reader::take(size_t size) {
    if (size > rest_.size()) { throw Malformed(); }
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
}

uint32_t Reader::number() {
    uint32_t number = 0;
    std::memcpy(&number, take(sizeof number).data(), sizeof number);
    return le32toh(number);
}

std::string_view Reader::text() { return take(number()); }

std::optional<Frame> take_frame(std::string &input, size_t limit) {
    constexpr size_t header = 8;
    if (input.size() < header) { return std::nullopt; }
    Reader reader(input);
    const auto type = static_cast<Type>(reader.number());
    const size_t size = reader.number();
    if (type < Type::hello || type > Type::failure || size > limit) { throw Malformed(); }
    if (input.size() - header < size) { return std::nullopt; }
    Frame frame{type, input.substr(header, size)};
    input = input.substr(header + size);
    return frame;
}

std::vector<Contribution> split_contributions(std::string_view bytes, uint32_t ranks) {
    std::vector<Contribution> contributions;
    for (Reader reader(bytes); !reader.empty();) {
        const uint32_t rank = reader.number();
        const std::string_view pairs = reader.text();
        if (rank >= ranks) { throw Malformed(); }
        for (Reader pair(pairs); !pair.empty(); pair.text()) { pair.text(); }
        contributions.push_back({rank, pairs});
    }
    return contributions;
}

} // namespace weft::hier
