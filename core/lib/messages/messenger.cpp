#include "messages/messenger.hpp"

#include <algorithm>

#include "messages/protocol.hpp"

namespace weft {
namespace {

/// Under a limit on the address space, unexpected payloads get a quarter of what is left.
uint64_t unexpected_limit(const Settings &settings) {
    return std::min(static_cast<uint64_t>(settings["UNEXPECTED_LIMIT"].number),
                    free_address_space() / 4);
}

void on_flushed(Link *link) {
    if (link == link->peer.out) { Channel::of(*link).on_flushed(); }
}

} // namespace

Messenger::Messenger(Network &below, Requests &pool, Blocks &memory)
    : network(below), engine(below.engine), requests(pool), blocks(memory),
      credit(unexpected_limit(below.settings), below.modex.info().ranks) {
    assert(network.devices.empty());
    network.upcalls = {.receive = on_frame,
                       .flushed = on_flushed,
                       .completed = on_transferred,
                       .landed = on_landed,
                       .window = find_window};
    network.directory.make_peer = [this](weft_name name) {
        return std::make_unique<Channel>(*this, name);
    };
}

void Messenger::clear() {
    for (Message *message : matcher.messages()) {
        matcher.withdraw(*message);
        message->destroy();
    }
    while (!matcher.probed.empty()) { matcher.probed.pop_front().destroy(); }
    for (Request *request : unmatched_requests(*this)) { take_back(*this, *request); }
    requests.clear();
    blocks.deregister_all();
}

} // namespace weft
