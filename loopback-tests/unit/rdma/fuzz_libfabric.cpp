// Addresses and greetings, as any bytes.
#include <cstdlib>
#include <cstring>

#include "wire.hpp"

using namespace weft::libfabric;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (const auto address = parse_address({data, size})) {
        const weft_bytes bytes = address->bytes();
        if (bytes.size != size || std::memcmp(bytes.data, data, size) != 0) { std::abort(); }
    }
    // A provider may read the name as text.
    if (const auto packet = parse_greeting({data, size})) {
        const Address &address = packet->greeting.address;
        if (!parse_address(address.bytes()) || address.name[address.length] != 0) { std::abort(); }
    }
    return 0;
}
