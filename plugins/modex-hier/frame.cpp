#include "frame.hpp"

#include <endian.h>

namespace weft::hier {

void append(std::string &bytes, uint32_t number) { kit::append_raw(bytes, htole32(number)); }

void append(std::string &bytes, std::string_view text) {
    if (text.size() > UINT32_MAX) { throw std::length_error("a fence carries 4 GiB at most"); }
    append(bytes, static_cast<uint32_t>(text.size()));
    bytes += text;
}

uint32_t Reader::number() { return le32toh(raw<uint32_t>()); }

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
