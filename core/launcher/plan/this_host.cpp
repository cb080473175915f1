#include "plan/this_host.hpp"

#include <arpa/inet.h>
#include <netdb.h>
#include <sys/utsname.h>

#include <weft/kit/fd.hpp>

namespace weft::run {
namespace {

/// Only an address of this host's can be bound to.
bool resolves_elsewhere(const std::string &name) {
    addrinfo *addresses = nullptr;
    if (getaddrinfo(name.c_str(), nullptr, nullptr, &addresses) != 0) { return false; }
    bool is_here = false;
    for (const addrinfo *address = addresses; address && !is_here; address = address->ai_next) {
        const kit::Fd probe(socket(address->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
        is_here = bind(probe.get(), address->ai_addr, address->ai_addrlen) == 0;
    }
    freeaddrinfo(addresses);
    return !is_here;
}

} // namespace

const std::string &this_host() {
    static const std::string name = [] {
        utsname system{};
        uname(&system);
        return lower(system.nodename);
    }();
    return name;
}

bool is_this_host(std::string_view name) {
    const std::string lowered = lower(name);
    if (in_addr address{}; inet_pton(AF_INET, lowered.c_str(), &address) == 1) {
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    }
    if (lists("localhost localhost.localdomain ::1", lowered) || lowered == this_host()) {
        return true;
    }
    if (this_host().starts_with(lowered + '.')) { return true; }
    return lowered.starts_with(this_host() + '.') && !resolves_elsewhere(lowered);
}

} // namespace weft::run
