// Registered memory under the modes of hardware, over a provider that has none of them.
#pragma once

#include <rdma/fi_domain.h>
#include <rdma/fi_rma.h>

#include <memory>
#include <set>

#include "strict.hpp"

namespace strict {

class Regions {
public:
    int open(const fi_ops_mr &real, fid *domain, iovec memory, uint64_t access, uint64_t key,
             fid_mr **result) {
        note("register " + std::to_string(memory.iov_len));
        // The key holds the region's address, from which a peer finds the offset that tcp wants.
        if ((mode & FI_MR_PROV_KEY) != 0) {
            key = ++count_ << address_bits | reinterpret_cast<uintptr_t>(memory.iov_base);
        }
        auto region = std::make_unique<Region>(Region{.owner = this, .memory = memory});
        if (const int error = real.reg(domain, memory.iov_base, memory.iov_len, access, 0, key, 0,
                                       &region->real, nullptr)) {
            return error;
        }
        region->face.fid.ops = &operations();
        region->face.mem_desc = region.get();
        region->face.key = (mode & FI_MR_ENDPOINT) != 0 ? FI_KEY_NOTAVAIL : key;
        open_.insert(region.get());
        *result = &region.release()->face;
        return 0;
    }

    [[nodiscard]] bool covers(const void *descriptor, iovec piece) const {
        const auto *region = static_cast<const Region *>(descriptor);
        if (!open_.contains(region)) { return false; }
        const auto *first = static_cast<const char *>(region->memory.iov_base);
        const auto *start = static_cast<const char *>(piece.iov_base);
        return start >= first && start + piece.iov_len <= first + region->memory.iov_len;
    }

    [[nodiscard]] fi_rma_iov translate(fi_rma_iov remote) const {
        demand(remote.key != FI_KEY_NOTAVAIL, "the key is that of a region that was not enabled");
        if ((mode & FI_MR_VIRT_ADDR) != 0) {
            remote.addr -= remote.key % (uint64_t{1} << address_bits);
        }
        return remote;
    }

    int mode = 0;

private:
    static constexpr int address_bits = 48;

    struct Region {
        fid_mr face{}; ///< First, since the plugin knows a region by this.
        fid_mr *real = nullptr;
        Regions *owner = nullptr;
        iovec memory{};
        bool bound = false;
    };

    static fi_ops &operations() {
        static fi_ops ops{};
        ops.size = sizeof ops;
        ops.bind = [](fid *self, fid * /*endpoint*/, uint64_t /*flags*/) {
            reinterpret_cast<Region *>(self)->bound = true;
            return 0;
        };
        ops.control = [](fid *self, int command, void * /*argument*/) {
            auto &region = *reinterpret_cast<Region *>(self);
            demand(command == FI_ENABLE && region.bound, "a region is enabled with no endpoint");
            region.face.key = fi_mr_key(region.real);
            return 0;
        };
        ops.close = [](fid *self) {
            const std::unique_ptr<Region> region(reinterpret_cast<Region *>(self));
            region->owner->open_.erase(region.get());
            return fi_close(&region->real->fid);
        };
        return ops;
    }

    std::set<const Region *> open_;
    uint64_t count_ = 0;
};

} // namespace strict
