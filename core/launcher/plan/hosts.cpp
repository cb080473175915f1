#include "plan/hosts.hpp"

#include <arpa/inet.h>

#include <algorithm>

#include "plan/user_files.hpp"

namespace weft::run {
namespace {

/// Names become arguments of ssh and the like, so none may look like an option or hold shell syntax.
bool is_plain_name(std::string_view name) {
    const auto plain = [](unsigned char c) {
        return std::isalnum(c) || c == '-' || c == '.' || c == '_';
    };
    return !name.empty() && name.size() <= 255 && name[0] != '-' &&
           std::all_of(name.begin(), name.end(), plain);
}

bool is_ipv6_address(std::string_view text) {
    const size_t zone = text.find('%');
    const std::string digits(text.substr(0, zone));
    in6_addr address{};
    return digits.find('\0') == digits.npos && inet_pton(AF_INET6, digits.c_str(), &address) == 1 &&
           (zone == text.npos || is_plain_name(text.substr(zone + 1)));
}

void set_count(std::optional<int> &count, std::string_view text, std::string_view what) {
    if (count) { refuse("{} gives {} a second time", quote(text), what); }
    count = number(text, what, 0, max_ranks);
}

/// What follows the name on a line of a hostfile.
void parse_counts(Host &host, const std::vector<std::string_view> &words) {
    std::vector<std::string_view> rest;
    for (size_t i = 1; i < words.size(); ++i) {
        for (const std::string_view piece : split(words[i], "=")) { rest.push_back(piece); }
    }
    for (size_t i = 0; i < rest.size(); ++i) {
        const std::string key = lower(rest[i]);
        const auto value = [&] { return ++i < rest.size() ? rest[i] : ""; };
        if (key == "slots") {
            set_count(host.slots, value(), "slots");
        } else if (key == "max_slots" || key == "max-slots") {
            set_count(host.max_slots, value(), "max_slots");
        } else if (to_number(key)) {
            set_count(host.slots, key, "slots");
        } else {
            refuse("expected slots=N, max_slots=N or a count after the host, found {}", quote(rest[i]));
        }
    }
    if (host.max_slots && host.slots > host.max_slots) {
        refuse("slots={} is more than max_slots={}", *host.slots, *host.max_slots);
    }
}

void add_typed(HostList &hosts, Host host, BareName bare) {
    host.name = lower(host.name);
    if (!host.slots && bare == BareName::one_slot) { host.slots = 1; }
    hosts.add(host);
}

} // namespace

void HostList::add(const Host &host) {
    const auto [entry, added] = index_.try_emplace(lower(host.name), hosts_.size());
    if (added) {
        if (hosts_.size() == max_hosts) { refuse("more than the limit of {} hosts", max_hosts); }
        hosts_.push_back(host);
        return;
    }
    Host &known = hosts_[entry->second];
    if (known.user.empty()) { known.user = host.user; }
    if (!host.user.empty() && host.user != known.user) {
        refuse("{} is listed for two users, {} and {}", host.name, known.user, host.user);
    }
    const int before = known.slots.value_or(1);
    const int more = host.slots.value_or(1);
    if (before + more > max_ranks) {
        refuse("{} has more than the limit of {} slots", host.name, max_ranks);
    }
    known.slots = before + more;
    if (known.max_slots || host.max_slots) {
        known.max_slots =
            std::min(max_ranks, known.max_slots.value_or(before) + host.max_slots.value_or(more));
    }
}

std::optional<size_t> HostList::find(std::string_view name) const {
    const auto found = index_.find(lower(name));
    return found == index_.end() ? std::nullopt : std::optional(found->second);
}

Host parse_host(const std::string_view word) {
    Host host;
    std::string_view name = word;
    if (const size_t at = name.find('@'); at != name.npos) {
        host.user = name.substr(0, at);
        if (!is_plain_name(host.user)) { refuse("{} does not start with a user name", quote(word)); }
        name.remove_prefix(at + 1);
    }
    const size_t colon = name.rfind(':');
    if (colon != name.npos && !is_ipv6_address(name) && !name.ends_with(']')) {
        set_count(host.slots, name.substr(colon + 1), fmt::format("the count in {}", quote(word)));
        name = name.substr(0, colon);
    }
    const bool bracketed = name.starts_with('[') && name.ends_with(']');
    if (bracketed) { name = name.substr(1, name.size() - 2); }
    if (!is_ipv6_address(name) && (bracketed || !is_plain_name(name))) {
        refuse("{} is not a host name or address", quote(word));
    }
    host.name = name;
    return host;
}

HostList parse_host_list(std::string_view list, BareName bare) {
    HostList hosts;
    for (const std::string &word : expand_node_list(list)) { add_typed(hosts, parse_host(word), bare); }
    if (hosts.empty()) { refuse("the list {} names no host", quote(list)); }
    return hosts;
}

HostList parse_hostfile(std::string_view text, std::string_view path, BareName bare) {
    HostList hosts;
    size_t mentions = 0;
    for_each_line(text, path, [&](const std::vector<std::string_view> &words, int) {
        // Outside a range, a comma would make "a,2" two hosts.
        if (words[0].substr(0, words[0].find('[')).find(',') != std::string_view::npos) {
            refuse("{} has a comma; write one host a line, as \"name slots=N\"", quote(words[0]));
        }
        for (const std::string &word : expand_node_list(words[0])) {
            if (++mentions > max_ranks) { refuse("more than the limit of {} entries", max_ranks); }
            Host host = parse_host(word);
            parse_counts(host, words);
            add_typed(hosts, host, bare);
        }
    });
    if (hosts.empty()) { refuse("{} names no host", path); }
    return hosts;
}

HostList select_hosts(const HostList &granted, const HostList &wanted, std::string_view whole) {
    HostList selected;
    for (const Host &want : wanted) {
        const auto index = granted.find(want.name);
        if (!index) { refuse("the host {} is not in {}", want.name, whole); }
        Host host = granted[*index];
        if (!want.user.empty()) { host.user = want.user; }
        if (want.max_slots) {
            host.max_slots = std::min(*want.max_slots, host.max_slots.value_or(max_ranks));
        }
        if (want.slots) { host.slots = std::min(*want.slots, host.slots.value_or(max_ranks)); }
        selected.add(host);
    }
    return selected;
}

} // namespace weft::run
