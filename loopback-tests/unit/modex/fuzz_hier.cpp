// A stream of frames. What is accepted must encode to the same bytes again.
#include <cstdlib>

#include "frame.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    using namespace weft::hier;
    const std::string stream(reinterpret_cast<const char *>(data), size);
    std::string input = stream;
    std::string again;
    try {
        while (const auto frame = take_frame(input, 1000)) {
            std::string body;
            for (const auto &[rank, pairs] : split_contributions(frame->body, 100)) {
                body += encode(rank, pairs);
            }
            again += encode(static_cast<uint32_t>(frame->type), body);
        }
    } catch (const Malformed &) { return 0; }
    if (again + input != stream) { std::abort(); }
    return 0;
}
