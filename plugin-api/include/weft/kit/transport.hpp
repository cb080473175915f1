// Turns a C++ class into a transport's function table.
//
//   class Device {
//       using Link = ...;
//       Device(const weft_transport_host &, uint32_t index, weft_device_info &); // may throw Declined
//       const weft_transport_host &host() const;
//       Link &connect(const weft_dial &);                                        // may throw
//       weft_result disconnect(Link &);
//       weft_result send(Link &, weft_bytes header, weft_bytes payload, uint32_t flags);
//       bool progress(uint32_t flags);
//   };
//
// The optional functions are offered if the class has members of their names. Those that are not
// marked above or below must not throw: a broken link is reported with `ended`.
#pragma once

#include <weft/plugin/transport.h>

#include <weft/kit/plugin.hpp>

namespace weft::kit {

template <class Link> weft_link *handle(Link &link) { return reinterpret_cast<weft_link *>(&link); }

template <class Device> class TransportTable {
    using Link = typename Device::Link;

    static Device &self(weft_device *device) { return *reinterpret_cast<Device *>(device); }
    static Link &self(weft_link *link) { return *reinterpret_cast<Link *>(link); }

    static constexpr void add_required(weft_transport_ops &ops) {
        ops.open = [](const weft_transport_host *host, uint32_t index, weft_device **device,
                      weft_device_info *info) {
            return guarded(*host->base, [&] {
                *device = reinterpret_cast<weft_device *>(new Device(*host, index, *info));
                return WEFT_OK;
            });
        };
        ops.close = [](weft_device *device) { delete &self(device); };
        ops.connect = [](weft_device *device, const weft_dial *dial, weft_link **link) {
            return guarded(*self(device).host().base, [&] {
                *link = handle(self(device).connect(*dial));
                return WEFT_OK;
            });
        };
        ops.disconnect = [](weft_device *device, weft_link *link) noexcept {
            return self(device).disconnect(self(link));
        };
        ops.send = [](weft_device *device, weft_link *link, const void *header, size_t header_size,
                      const void *payload, size_t payload_size, uint32_t flags) noexcept {
            return self(device).send(self(link), {header, header_size}, {payload, payload_size}, flags);
        };
        ops.progress = [](weft_device *device, uint32_t flags) noexcept -> int {
            return self(device).progress(flags);
        };
    }

    static constexpr void add_optional(weft_transport_ops &ops) {
        if constexpr (requires { &Device::reach; }) { ops.reach = &Device::reach; }
        if constexpr (requires { &Device::arm; }) {
            ops.arm = [](weft_device *device) noexcept { return self(device).arm(); };
        }
        if constexpr (requires { &Device::expose; }) { // void expose(weft_device_info &); may throw
            ops.expose = [](weft_device *device, weft_device_info *info) {
                return guarded(*self(device).host().base, [&] {
                    self(device).expose(*info);
                    return WEFT_OK;
                });
            };
        }
    }

    static constexpr void add_bulk(weft_transport_ops &ops) {
        if constexpr (requires { &Device::get; }) {
            ops.get = [](weft_device *device, weft_link *link, const weft_transfer *what) noexcept {
                return self(device).get(self(link), *what);
            };
        }
        if constexpr (requires { &Device::put; }) {
            ops.put = [](weft_device *device, weft_link *link, const weft_transfer *what) noexcept {
                return self(device).put(self(link), *what);
            };
        }
        // weft_region *register_memory(const weft_memory &, weft_key &); may throw, or decline with
        // null
        if constexpr (requires { &Device::register_memory; }) {
            ops.register_memory = [](weft_device *device, const weft_memory *memory,
                                     weft_region **region, weft_key *key) {
                return guarded(*self(device).host().base, [&] {
                    *region = self(device).register_memory(*memory, *key);
                    return *region != nullptr ? WEFT_OK : WEFT_DECLINED;
                });
            };
            ops.deregister_memory = [](weft_device *device, weft_region *region) noexcept {
                self(device).deregister_memory(region);
            };
        }
    }

public:
    static constexpr weft_transport_ops make() {
        weft_transport_ops ops{};
        ops.size = sizeof ops;
        add_required(ops);
        add_optional(ops);
        add_bulk(ops);
        ops.extension = extensions_of<Device>();
        return ops;
    }
};

template <class Device>
inline constexpr weft_transport_ops transport_ops = TransportTable<Device>::make();

/// The value for weft_plugin_v1.
template <class Device> constexpr weft_plugin transport(const Identity &identity) {
    return describe(WEFT_KIND_TRANSPORT, identity, &transport_ops<Device>);
}

} // namespace weft::kit
