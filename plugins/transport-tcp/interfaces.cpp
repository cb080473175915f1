#include "interfaces.hpp"

#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/if.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <bit>
#include <memory>
#include <weft/kit/fd.hpp>

namespace weft::tcp {
namespace {

/// Unlike /sys, which may be another namespace's, this answers for the interfaces that sockets use.
template <class Answer> Answer ask_driver(int socket, const std::string &name, uint32_t command) {
    Answer answer{};
    answer.cmd = command;
    ifreq request{};
    name.copy(request.ifr_name, sizeof request.ifr_name - 1);
    request.ifr_data = &answer;
    return ioctl(socket, SIOCETHTOOL, &request) == 0 ? answer : Answer{};
}

uint8_t prefix_length(const sockaddr &netmask) {
    const Ip mask = Ip::from(netmask);
    uint8_t length = 0;
    for (const uint8_t octet : mask.octets()) { length += std::popcount(octet); }
    return length;
}

} // namespace

std::vector<Interface> read_interfaces() {
    ifaddrs *first = nullptr;
    kit::check(getifaddrs(&first), "cannot list the interfaces");
    const std::unique_ptr<ifaddrs, void (*)(ifaddrs *)> list(first, freeifaddrs);
    const kit::Fd any_socket(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));

    std::vector<Interface> interfaces;
    for (const ifaddrs *entry = first; entry != nullptr; entry = entry->ifa_next) {
        const int family = entry->ifa_addr != nullptr ? entry->ifa_addr->sa_family : AF_UNSPEC;
        if (family != AF_INET && family != AF_INET6) { continue; }

        const std::string name = entry->ifa_name;
        const auto driver = ask_driver<ethtool_drvinfo>(any_socket.get(), name, ETHTOOL_GDRVINFO);
        const auto link = ask_driver<ethtool_cmd>(any_socket.get(), name, ETHTOOL_GSET);
        const uint32_t megabits = ethtool_cmd_speed(&link);
        interfaces.push_back({
            .name = name,
            .cidr = {Ip::from(*entry->ifa_addr), prefix_length(*entry->ifa_netmask)},
            .up = (entry->ifa_flags & IFF_UP) != 0,
            .carrier = (entry->ifa_flags & IFF_LOWER_UP) != 0,
            .bridge = std::string_view(driver.driver) == "bridge",
            .speed =
                megabits == static_cast<uint32_t>(SPEED_UNKNOWN) ? 0 : megabits * uint64_t{125'000},
        });
    }
    return interfaces;
}

} // namespace weft::tcp
