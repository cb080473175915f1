// Registered memory. The core keeps the registrations of what the program allocated or registered
// through Weft, whose end it knows. A transport may cache others.
#pragma once

#include <map>
#include <memory>

#include "peers/device.hpp"

namespace weft {

class Registration {
public:
    weft_region *region = nullptr; ///< Null on a device that needs no registration.
    weft_key key{};
    const std::byte *base = nullptr;

    explicit Registration(Device &device) : device_(device) {}
    Registration(const Registration &) = delete;
    Registration &operator=(const Registration &) = delete;
    ~Registration();

private:
    Device &device_;
};

/// The memory that the program has allocated or registered through Weft.
class Blocks {
public:
    /// Null if the device declines, or if copying is cheaper than registering so little.
    std::shared_ptr<Registration> register_buffer(Device &device, void *data, uint64_t size,
                                                  uint32_t access);

    /// `owned` memory came from weft_alloc. These throw an Error for a block that overlaps or is
    /// unknown.
    void add(void *base, uint64_t size, bool owned);
    void remove(void *base, bool owned);

    /// The blocks themselves stay, since a program may free its memory after weft_finalize.
    void deregister_all();

private:
    struct Block {
        uint64_t size;
        bool owned;
        std::map<const Device *, std::shared_ptr<Registration>> registrations{}; ///< Null if it failed.
    };
    using Map = std::map<std::byte *, Block>;

    /// The last block that begins before `end`, if it reaches past `begin`.
    Map::iterator within(std::byte *begin, std::byte *end);

    Map blocks_;
};

} // namespace weft
