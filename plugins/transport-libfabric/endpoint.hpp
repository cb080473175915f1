// One reliable-datagram endpoint, with its address vector, buffers and registered memory.
#pragma once

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <weft/plugin/ext/rma.h>

#include <deque>
#include <map>
#include <weft/kit/registrations.hpp>

#include "provider.hpp"
#include "wire.hpp"

namespace weft::libfabric {

struct Close {
    template <class Object> void operator()(Object *object) const { fi_close(&object->fid); }
};
template <class Object> using Owned = std::unique_ptr<Object, Close>;

using Registrations = kit::Registrations<Owned<fid_mr>>;
using Region = Registrations::Region;

/// ofi_rxm sends this much in one piece.
inline constexpr size_t buffer_size = 16384;

/// A send, receive or transfer that the provider holds or can be given.
struct Operation {
    enum class Type : uint8_t {
        send,
        receive,
        get,
        // On a window
        write,
        fetch, ///< A read or an atomic.
    };

    fi_context2 scratch{}; ///< The provider's, under FI_CONTEXT and FI_CONTEXT2.
    Type type = Type::send;
    std::byte *buffer = nullptr;
    void *descriptor = nullptr;
    uint64_t link = 0;       ///< By token, since the provider may hold this for longer than it lives.
    void *context = nullptr; ///< The host's, for a transfer.

    // On a window
    decltype(weft_rma_operation::done) done = nullptr;
    void *result = nullptr; ///< If not null, where `length` bytes of `buffer` go before `done`.
    size_t length = 0;
};

class Endpoint {
public:
    Endpoint(const Provider &provider, const weft_host &host, const Settings &settings);
    Endpoint(const Endpoint &) = delete;
    ~Endpoint();

    /// The bytes of the buffers that one starts with.
    static size_t first_buffers(const Provider &provider, const Settings &settings);

    [[nodiscard]] fid_ep *get() const { return endpoint_.get(); }
    [[nodiscard]] fid_cq *completions() const { return completions_.get(); }

    /// Fills in the provider's part.
    void name(Address &address) const;

    /// The handle for a peer, until as many calls of `forget`. Throws if the provider refuses it.
    fi_addr_t resolve(const Address &address);
    void forget(const Address &address);

    /// Throws Declined, or NoRoom.
    Owned<fid_mr> register_memory(void *base, size_t length, uint64_t access);
    Registrations &registrations() { return registrations_; }

    /// What an operation on that region has as its descriptor.
    [[nodiscard]] void *descriptor(weft_region *region) const {
        return registers_buffers() ? fi_mr_desc(Region::from(region).handle.get()) : nullptr;
    }

    /// What it passes as its array of them. opx with GPU support takes any array for a region.
    [[nodiscard]] void **descriptors(void *&only) const {
        return registers_buffers() ? &only : nullptr;
    }

    /// Null if there is no memory for another.
    Operation *take() noexcept {
        if (free_.empty() && !grow()) { return nullptr; }
        Operation *operation = free_.back();
        free_.pop_back();
        return operation;
    }
    void give_back(Operation &operation) {
        (operation.type == Operation::Type::receive ? unposted_ : free_).push_back(&operation);
    }

    /// Offers the provider the receive buffers that it does not have.
    void post_receives() {
        while (!unposted_.empty() &&
               fi_recv(get(), unposted_.back()->buffer, buffer_size, unposted_.back()->descriptor,
                       FI_ADDR_UNSPEC, unposted_.back()) == 0) {
            unposted_.pop_back();
        }
    }

private:
    struct Slab {
        std::unique_ptr<std::byte[]> memory;
        std::vector<Operation> operations;
    };
    struct Peer {
        fi_addr_t handle;
        unsigned users;
    };
    using Name = decltype(Address::name);

    template <class Object, class Open> Owned<Object> make(const char *what, Open open) const;
    [[nodiscard]] bool registers_buffers() const {
        return (provider_.info->domain_attr->mr_mode & FI_MR_LOCAL) != 0;
    }
    void check(ssize_t result, const char *what) const;
    void add_slab(size_t count, Operation::Type type);
    bool grow() noexcept;

    const Provider &provider_;
    const weft_host &host_;

    // In the reverse of the order in which they have to go.
    std::vector<Slab> slabs_;
    Owned<fid_fabric> fabric_;
    Owned<fid_eq> events_;
    Owned<fid_domain> domain_;
    Owned<fid_cq> completions_;
    Owned<fid_av> vector_;
    std::vector<Owned<fid_mr>> regions_;
    Owned<fid_ep> endpoint_;
    Registrations registrations_;

    std::vector<Operation *> free_;
    std::vector<Operation *> unposted_;
    std::map<Name, Peer> peers_;
    std::deque<Name> unused_;
};

} // namespace weft::libfabric
