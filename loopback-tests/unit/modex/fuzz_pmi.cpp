// Replies, process mappings and values, as a launcher might send them.
#include <cstdlib>
#include <stdexcept>

#include "wire.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    using namespace weft::pmi;
    const std::string text(reinterpret_cast<const char *>(data), size);

    const Reply reply(text);
    if (!reply.succeeded() && reply.reason().empty()) { std::abort(); }

    const uint32_t ranks = 1 + size % 40;
    const size_t mapped = parse_mapping("(vector," + text, ranks).size();
    if (mapped != 0 && mapped != ranks) { std::abort(); }

    std::string value;
    for (const std::string &word : encode_value({data, size}, 5 + size % 60)) {
        decode_word(word, value);
    }
    if (value != text) { std::abort(); }
    try {
        decode_word(reply.field("value"), value);
        decode_word(text, value);
    } catch (const std::runtime_error &) { return 0; }
    return 0;
}
