// On the wire, a message is its kind, host, process and length, its payload, and a newline: some launch
// commands hold output back until a line is complete.
#include "io/channel.hpp"

#include <endian.h>

#include <cstring>

#include "plan/topology.hpp"

namespace weft::run {
namespace {

struct [[gnu::packed]] WireHeader {
    Kind kind;
    uint32_t host; // All little-endian.
    uint32_t process;
    uint32_t length;
};

constexpr size_t largest_payload = size_t{16} << 20;

} // namespace

std::string pack(const Words &words) {
    std::string payload;
    for (const std::string &word : words) { payload.append(word.c_str(), strlen(word.c_str()) + 1); }
    return payload;
}

Words Message::words(size_t least) const {
    Words words;
    for (size_t at = 0; at < payload.size(); at += words.back().size() + 1) {
        words.emplace_back(&payload[at]);
    }
    if (words.size() < least) { refuse("a message with too few words"); }
    return words;
}

std::string Message::encode() const {
    const WireHeader header{kind, htole32(host), htole32(process),
                            htole32(static_cast<uint32_t>(payload.size()))};
    std::string bytes(reinterpret_cast<const char *>(&header), sizeof header);
    bytes.reserve(sizeof header + payload.size() + 1);
    return std::move(bytes) + payload + '\n';
}

std::vector<Message> Decoder::add(std::string_view bytes) {
    partial_ += bytes;
    std::vector<Message> messages;
    std::string_view rest = partial_;
    while (rest.size() >= sizeof(WireHeader)) {
        WireHeader header{};
        std::memcpy(&header, rest.data(), sizeof header);
        const size_t length = le32toh(header.length);
        const size_t end = sizeof header + length;
        if (header.kind > Kind::exited || length > largest_payload ||
            (end < rest.size() && rest[end] != '\n')) {
            refuse("stray bytes on the channel, {}", quote(rest.substr(0, 40)));
        }
        if (end >= rest.size()) { break; }
        messages.push_back({.kind = header.kind,
                            .process = le32toh(header.process),
                            .payload = std::string(rest.substr(sizeof header, length)),
                            .host = le32toh(header.host)});
        rest.remove_prefix(end + 1);
    }
    partial_.erase(0, partial_.size() - rest.size());
    return messages;
}

Words Program::encode() const {
    Words words = {directory, origin, replace_mpi ? "1" : "0", only_exports ? "1" : "0",
                   std::to_string(argv.size())};
    words.insert(words.end(), argv.begin(), argv.end());
    for (std::string &assignment : assignments(exports)) { words.push_back(std::move(assignment)); }
    return words;
}

Program Program::decode(const Words &words) {
    constexpr ptrdiff_t fixed = 5;
    if (std::ssize(words) <= fixed) { refuse("a program without a name"); }
    const auto argv = words.begin() + fixed;
    const auto exports = argv + number(words[4], "the count of arguments", 1, words.end() - argv);
    return {.argv = Words(argv, exports),
            .directory = words[0],
            .origin = words[1],
            .replace_mpi = words[2] == "1",
            .exports = parse_environment(Words(exports, words.end())),
            .only_exports = words[3] == "1"};
}

Words Start::encode() const {
    Words words = assignments(variables);
    words.insert(words.begin(), {format_ranges(cpus), has_input ? "1" : "0", on_terminal ? "1" : "0",
                                 must_bind ? "1" : "0"});
    return words;
}

Start Start::decode(const Words &words) {
    constexpr ptrdiff_t fixed = 4;
    if (std::ssize(words) < fixed) { refuse("a start with too few words"); }
    return {.cpus = parse_ranges(words[0], max_cpus),
            .has_input = words[1] == "1",
            .on_terminal = words[2] == "1",
            .variables = parse_environment(Words(words.begin() + fixed, words.end())),
            .must_bind = words[3] == "1"};
}

} // namespace weft::run
