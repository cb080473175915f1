// Turns a transport's class into the table of rma/1, for its `extension` to return.
//
//   void query(weft_rma_info &);                               // may throw Declined
//   weft_region *grant(void *base, size_t length, weft_key &); // may throw
//   void withdraw(weft_region *);
//   weft_result start(Link *, const weft_rma_operation &);
#pragma once

#include <weft/plugin/ext/rma.h>

#include <weft/kit/transport.hpp>

namespace weft::kit {

template <class Device> class RmaTable {
    static Device &self(weft_device *device) { return *reinterpret_cast<Device *>(device); }

public:
    static constexpr weft_rma_ops make() {
        weft_rma_ops ops{};
        ops.size = sizeof ops;
        ops.query = [](weft_device *device, weft_rma_info *info) {
            return guarded(*self(device).host().base, [&] {
                self(device).query(*info);
                return WEFT_OK;
            });
        };
        ops.grant = [](weft_device *device, void *base, size_t length, weft_region **region,
                       weft_key *key) {
            return guarded(*self(device).host().base, [&] {
                *region = self(device).grant(base, length, *key);
                return WEFT_OK;
            });
        };
        ops.withdraw = [](weft_device *device, weft_region *region) noexcept {
            self(device).withdraw(region);
        };
        ops.start = [](weft_device *device, weft_link *link,
                       const weft_rma_operation *operation) noexcept {
            return self(device).start(reinterpret_cast<typename Device::Link *>(link), *operation);
        };
        return ops;
    }
};

template <class Device> inline constexpr weft_rma_ops rma_ops = RmaTable<Device>::make();

} // namespace weft::kit
