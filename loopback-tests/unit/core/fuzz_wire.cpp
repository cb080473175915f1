// Frames from a peer that has proved itself, to a process with receives posted and sends on offer.
// Whatever they say, no buffer is overrun, and every request ends when the link does.
#include <fuzzer/FuzzedDataProvider.h>

#include <cstdlib>

#include "messages/protocol.hpp"
#include "process/process.hpp"

namespace {

using namespace weft;

constexpr uint64_t context = 1;

/// It takes every frame, and brings none.
Device &make_sink() {
    setenv("WEFT_PLUGIN_PATH", PLUGIN_PATH, 1);
    setenv("WEFT_PROGRESS_THREAD", "0", 1); // This program takes no lock.
    if (weft_init(WEFT_THREADS_SERIALIZED) != WEFT_SUCCESS) { weft_abort(1, weft_error_message()); }
    Network &network = process->job->network;
    Device &sink = *new Device(network, network.devices[0]->plugin, WEFT_SCOPE_NETWORK);
    sink.ops = {};
    sink.ops.send = [](auto...) { return WEFT_OK; };
    sink.ops.disconnect = [](auto...) { return WEFT_OK; };
    sink.ops.progress = [](auto...) { return 0; };
    sink.info.label = "sink";
    sink.info.eager_limit = sink.info.fragment = sink.info.min_fragment = 64;
    return sink;
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static Device &sink = make_sink();
    Messenger &messenger = process->job->messenger;
    Engine &engine = process->engine;
    const ChannelReference peer(messenger.find({messenger.network.card.name.job + 1, 0}));
    Link &link = peer->add_link(sink);
    peer->on_connected(link);

    std::vector<std::vector<char>> buffers;
    std::vector<Request *> open;
    const auto begin = [&](int tag, size_t length, bool sending) -> Request & {
        const Buffer buffer{buffers.emplace_back(length).data(), length};
        Request &request =
            *open.emplace_back(&process->requests.make(Envelope{context, tag, 0}, buffer, &*peer));
        if (sending) {
            start_send(request);
        } else {
            start_receive(messenger, request);
        }
        return request;
    };

    for (FuzzedDataProvider input(data, size); input.remaining_bytes() > 0 && !peer->failure;) {
        const auto small = [&] { return input.ConsumeIntegral<uint8_t>(); };
        if (const uint8_t action = small(); action < 32) {
            Request &request = begin(action & 3, small(), (action & 4) != 0);
            if (action >= 24) { cancel(messenger, request); }
        } else {
            // Tokens differ from run to run, so a frame can borrow that of a request.
            auto header = wire::Header::make(static_cast<wire::Kind>(action & 31), small(), small());
            const Request *named = header.tag / 2 < open.size() ? open[header.tag / 2] : nullptr;
            if (header.tag % 2 == 1 && named != nullptr &&
                (named->stage == Stage::offered || named->stage == Stage::accepted)) {
                header.tag = named->passage.token;
            }
            std::vector<char> frame = input.ConsumeBytes<char>(small());
            if (action >= 64) {
                const auto *bytes = reinterpret_cast<const char *>(&header);
                frame.insert(frame.begin(), bytes, bytes + sizeof header);
            }
            on_frame(&link, frame.data(), frame.size());
        }
        engine.turn();
    }

    peer->hang_up();
    engine.turn();
    for (const Request *request : open) {
        if (!request->done()) { std::abort(); }
    }
    messenger.clear();
    return 0;
}
