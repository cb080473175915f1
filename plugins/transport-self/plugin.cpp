// Messages from a process to itself. They wait in a buffer, since upcalls belong in `progress`.
#include <weft/kit/handshake.h>

#include <cassert>
#include <cstddef>
#include <cstring>
#include <utility>
#include <vector>
#include <weft/kit/transport.hpp>

namespace {

using namespace weft;

class Loop {
public:
    struct Link {
        weft_peer *peer = nullptr;
        bool connected = false;
    };

    Loop(const weft_transport_host &host, uint32_t index, weft_device_info &info) : host_(host) {
        if (index > 0) { throw kit::Declined("there is one device"); }
        info.label = "self";
        info.scopes = WEFT_SCOPE_PROCESS;
        info.fd = -1;
        info.max_send = max_send;
        info.eager_limit = capacity;
    }

    [[nodiscard]] const weft_transport_host &host() const { return host_; }

    Link &connect(const weft_dial &dial) {
        if (weft_same_name(dial.name, host_.self) == 0) {
            throw std::runtime_error("the peer is another process");
        }
        // All that `send` can need, since it has no way to report a lack of memory.
        for (Batch *batch : {&sent_, &arriving_}) {
            batch->reserve(capacity + sizeof(Size) + max_send);
        }
        link_ = {.peer = dial.peer};
        return link_;
    }

    weft_result disconnect(Link &link) {
        if (!sent_.empty()) { return WEFT_BUSY; }
        link = {};
        return WEFT_OK;
    }

    weft_result send(const Link &link, weft_bytes header, weft_bytes payload, uint32_t /*flags*/) {
        if (!link.connected || sent_.size() >= capacity) { return WEFT_BUSY; }
        const Size size = header.size + payload.size;
        assert(sent_.size() + sizeof size + size <= sent_.capacity());
        for (const weft_bytes part : {weft_bytes{&size, sizeof size}, header, payload}) {
            const auto *first = static_cast<const std::byte *>(part.data);
            sent_.insert(sent_.end(), first, first + part.size);
        }
        return WEFT_OK;
    }

    bool progress(uint32_t /*flags*/) {
        if (arm() == WEFT_OK) { return false; }
        if (!std::exchange(link_.connected, true)) { host_.connected(link_.peer); }

        // An upcall may send, which must not move the message that it is reading.
        std::swap(sent_, arriving_);
        for (size_t offset = 0; offset < arriving_.size();) {
            Size size = 0;
            std::memcpy(&size, &arriving_[offset], sizeof size);
            host_.receive(link_.peer, arriving_.data() + offset + sizeof size, size);
            offset += sizeof size + size;
        }
        arriving_.clear();
        return true;
    }

    /// Only this process brings work, so there is no descriptor to sleep on.
    [[nodiscard]] weft_result arm() const {
        const bool dialling = link_.peer != nullptr && !link_.connected;
        return dialling || !sent_.empty() ? WEFT_BUSY : WEFT_OK;
    }

private:
    using Size = uint32_t;
    using Batch = std::vector<std::byte>; ///< Messages, each behind its Size.

    static constexpr size_t max_send = size_t{64} << 10;
    static constexpr size_t capacity = size_t{256} << 10;

    const weft_transport_host &host_;
    Link link_;
    Batch sent_;
    Batch arriving_;
};

} // namespace

const weft_plugin weft_plugin_v1 =
    kit::transport<Loop>({.name = "self",
                          .version = PLUGIN_VERSION,
                          .priority = 100,
                          .flags = WEFT_PLUGIN_BASELINE | WEFT_PLUGIN_WATCHES_PEERS});
