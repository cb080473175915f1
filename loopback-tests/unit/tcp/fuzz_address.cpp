// An address that decodes encodes to the same bytes, and `reach` is symmetric for any two.
#include <algorithm>

#include "address.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    using namespace weft::tcp;
    if (size == 0) { return 0; }
    const size_t cut = 1 + data[0] % size;
    const weft_bytes a{data + 1, cut - 1};
    const weft_bytes b{data + cut, size - cut};
    if (reach(a, b, WEFT_SCOPE_NETWORK) != reach(b, a, WEFT_SCOPE_NETWORK)) { __builtin_trap(); }

    if (const auto address = Address::decode(a)) {
        const std::vector<uint8_t> again = address->encode();
        const auto own = Address::decode(b).value_or(Address{}).ips;
        const auto endpoints = candidates(*address, WEFT_SCOPE_NETWORK, own);
        if (!std::equal(again.begin(), again.end(), data + 1, data + cut) || endpoints.empty() ||
            endpoints[0].text().empty()) {
            __builtin_trap();
        }
    }
    if (const auto subnet = Cidr::parse({data, data + size}); subnet && !subnet->contains(subnet->ip)) {
        __builtin_trap();
    }
    return 0;
}
