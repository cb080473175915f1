#include "ranking.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <stdexcept>
#include <tuple>

#include "address.hpp"

namespace weft::tcp {

InterfaceList::InterfaceList(std::string_view setting, std::string_view text) {
    constexpr std::string_view separators = ", \t\r\n";
    for (size_t first = 0; (first = text.find_first_not_of(separators, first)) != text.npos;) {
        const std::string &word =
            words_.emplace_back(text.substr(first, text.find_first_of(separators, first) - first));
        first += word.size();
        const bool numeric = word.find_first_not_of("0123456789.") == word.npos;
        if ((numeric || word.find('/') != word.npos) && !Cidr::parse(word)) {
            throw std::invalid_argument(
                fmt::format("{} has \"{}\"; use an interface such as eth0, or a subnet such as "
                            "10.1.0.0/16 or fd00::/8",
                            setting, word));
        }
    }
}

std::optional<size_t> InterfaceList::find(const Interface &interface) const {
    for (size_t index = 0; index < words_.size(); ++index) {
        const auto subnet = Cidr::parse(words_[index]);
        if (subnet ? subnet->contains(interface.cidr.ip)
                   : fnmatch(words_[index].c_str(), interface.name.c_str(), FNM_CASEFOLD) == 0) {
            return index;
        }
    }
    return std::nullopt;
}

std::vector<Interface> rank(std::span<const Interface> all, const InterfaceList &include,
                            const InterfaceList &exclude) {
    std::vector<Interface> ranked;
    std::string present;
    for (const Interface &interface : all) {
        const auto &[ip, prefix] = interface.cidr;
        // Dialling a link-local IPv6 address takes an interface, and no peer knows which of its own.
        if (!interface.up || (ip.is_link_local() && !ip.v4())) { continue; }
        present +=
            fmt::format("{}{} {}/{}", present.empty() ? "" : ", ", interface.name, ip.text(), prefix);
        if ((include.empty() || include.find(interface)) && !exclude.find(interface)) {
            ranked.push_back(interface);
        }
    }
    if (ranked.empty() && !include.empty()) {
        throw std::invalid_argument(
            "WEFT_TRANSPORT_TCP_IF_INCLUDE selects none of this host's interfaces: " + present);
    }
    std::erase_if(ranked, [](const Interface &interface) { return interface.cidr.ip.is_loopback(); });

    // The address breaks ties, and not the name, so that hosts agree on the order of their networks.
    const auto key = [&](const Interface &interface) {
        const Ip &ip = interface.cidr.ip;
        return std::tuple(include.find(interface).value_or(0), !interface.carrier, ip.is_link_local(),
                          interface.bridge, ~interface.speed, !ip.v4(), ip);
    };
    std::sort(ranked.begin(), ranked.end(),
              [&](const Interface &a, const Interface &b) { return key(a) < key(b); });
    return ranked;
}

std::vector<Cidr> shortlist(std::span<const Interface> ranked) {
    std::vector<bool> chosen(ranked.size());
    size_t room = Address::max_size - Address::header_size;
    const auto choose = [&](auto wanted) {
        for (size_t i = 0; i < ranked.size(); ++i) {
            const auto earlier = [&](auto same) { return std::any_of(&ranked[0], &ranked[i], same); };
            const size_t size = Address::size_of(ranked[i].cidr);
            if (!chosen[i] && size <= room && wanted(ranked[i], earlier)) {
                chosen[i] = true;
                room -= size;
            }
        }
    };
    choose([](const Interface &it, auto earlier) {
        return !earlier([&](const Interface &other) { return other.cidr.ip.v4() == it.cidr.ip.v4(); });
    });
    choose([](const Interface &it, auto earlier) {
        return !earlier([&](const Interface &other) { return other.name == it.name; });
    });
    choose([](const Interface &, auto) { return true; });

    std::vector<Cidr> ips;
    for (size_t i = 0; i < ranked.size(); ++i) {
        if (chosen[i]) { ips.push_back(ranked[i].cidr); }
    }
    return ips;
}

std::vector<Interface> further_rails(std::span<const Interface> ranked) {
    if (ranked.empty()) { return {}; }
    std::vector<Interface> rails = {ranked[0]};
    for (const Interface &next : ranked) {
        // The kernel routes one subnet through one interface, and a much slower rail only delays.
        const bool taken = std::any_of(rails.begin(), rails.end(), [&](const Interface &rail) {
            return rail.name == next.name || rail.cidr.contains(next.cidr.ip);
        });
        if (!taken && next.carrier && !next.bridge && !next.cidr.ip.is_link_local() &&
            next.speed >= ranked[0].speed / 4) {
            rails.push_back(next);
        }
    }
    rails.erase(rails.begin());
    return rails;
}

} // namespace weft::tcp
