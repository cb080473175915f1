// Any stream, cut anywhere, gives what it gives uncut, and writes only inside the window.
#include <stdexcept>

#include "recorder.hpp"

namespace {

bool survives(Recorder &recorder, std::string_view bytes, size_t piece) {
    try {
        for (size_t at = 0; at < bytes.size(); at += piece) { recorder.feed(bytes.substr(at, piece)); }
        return true;
    } catch (const std::runtime_error &) { return false; }
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static weft::tcp::ReadBuffers small{.read_size = 64};
    static weft::tcp::ReadBuffers large{.read_size = 8192};
    if (size == 0) { return 0; }
    const std::string_view bytes(reinterpret_cast<const char *>(data) + 1, size - 1);

    Recorder cut(300, small);
    Recorder whole(300, large);
    if (survives(cut, bytes, data[0] + 1) != survives(whole, bytes, size) ||
        cut.messages != whole.messages || cut.window != whole.window || cut.landed != whole.landed) {
        __builtin_trap();
    }
    return 0;
}
