#include "plan/rankfile.hpp"

#include <algorithm>
#include <set>

#include "plan/user_files.hpp"

namespace weft::run {
namespace {

std::vector<int> parse_numbers(std::string_view text) {
    return text == "*" ? std::vector<int>() : parse_list(text, max_cpus);
}

/// "0-2,5", "1:0-2" or "0:*;1:3". A comma may also stand before the next package.
std::vector<Pin::Cores> parse_slots(std::string_view text) {
    std::vector<Pin::Cores> groups;
    for (const std::string_view group : split(text, ";")) {
        std::optional<std::vector<int>> packages;
        for (const std::string_view item : split(group, ",")) {
            const size_t colon = item.find(':');
            if (colon != item.npos) { packages = parse_numbers(item.substr(0, colon)); }
            groups.push_back({packages, parse_numbers(item.substr(colon + 1))});
        }
    }
    if (groups.empty()) { refuse("expected cores after slot=, found {}", quote(text)); }
    return groups;
}

std::string parse_pinned_host(std::string_view word, const HostList &hosts) {
    if (!lower(word).starts_with("+n")) { return lower(parse_host(word).name); }
    if (hosts.empty()) { refuse("{} needs a list of hosts or an allocation", quote(word)); }
    return hosts[number(word.substr(2), fmt::format("the host in {}", quote(word)), 0,
                        std::ssize(hosts) - 1)]
        .name;
}

template <class T>
std::vector<T> choose(const std::vector<T> &all, const std::vector<int> &numbers, std::string_view what,
                      const Pin &pin) {
    std::vector<T> chosen;
    for (const size_t number : numbers) {
        if (number >= all.size()) {
            refuse("{}: {} has no {} {} there", pin.origin, pin.host, what, number);
        }
        chosen.push_back(all[number]);
    }
    return numbers.empty() ? all : chosen;
}

std::vector<int> cpus_of(const Pin &pin, const Topology &topology, Level unit) {
    const auto units = topology.objects(unit);
    std::set<int> cpus;
    for (const Pin::Cores &group : pin.cores) {
        const Level level = group.packages ? Level::package : Level::node;
        for (const auto &holder : choose(topology.objects(level),
                                         group.packages.value_or(std::vector<int>()), "package", pin)) {
            auto inside = units;
            std::erase_if(inside, [&](const auto &threads) {
                return threads[0]->in(level) != holder[0]->in(level);
            });
            for (const auto &threads : choose(inside, group.numbers, name_of(unit), pin)) {
                for (const Cpu *cpu : threads) { cpus.insert(cpu->id); }
            }
        }
    }
    return {cpus.begin(), cpus.end()};
}

} // namespace

std::vector<Pin> parse_rankfile(std::string_view text, std::string_view path, const HostList &hosts) {
    std::map<int64_t, Pin> pins;
    for_each_line(text, path, [&](const std::vector<std::string_view> &spaced, int line) {
        Words words;
        for (const std::string_view word : spaced) {
            for (const std::string_view piece : split(word, "=")) { words.emplace_back(piece); }
        }
        if (words.size() < 3 || lower(words[0]) != "rank") {
            refuse("expected \"rank N=HOST slot=CORES\", found {}",
                   quote(words.size() < 3 ? spaced.back() : spaced[0]));
        }
        const int64_t rank = number(words[1], "the rank", 0, max_ranks - 1);
        Pin pin{.host = parse_pinned_host(words[2], hosts), .origin = fmt::format("{}:{}", path, line)};
        if (words.size() > 3) {
            if (!lists("slot slots", lower(words[3]))) {
                refuse("expected slot=CORES, found {}", quote(words[3]));
            }
            std::string slots;
            for (size_t i = 4; i < words.size(); ++i) {
                // Two numbers with only a space between them must not become one.
                const bool is_apart = i > 4 && std::isalnum(static_cast<unsigned char>(slots.back())) &&
                                      std::isalnum(static_cast<unsigned char>(words[i][0]));
                if (is_apart) {
                    refuse("expected a comma or the end of the line, found {}", quote(words[i]));
                }
                slots += words[i];
            }
            pin.cores = parse_slots(slots);
        }
        if (const auto [known, is_new] = pins.try_emplace(rank, pin); !is_new) {
            refuse("rank {} is already placed, at {}", quote(words[1]), known->second.origin);
        }
    });
    std::vector<Pin> ordered;
    for (auto &[rank, pin] : pins) {
        if (rank != std::ssize(ordered)) {
            refuse("{}: rank {} is placed, but not rank {}", pin.origin, rank, ordered.size());
        }
        ordered.push_back(std::move(pin));
    }
    if (ordered.empty()) { refuse("{} places no rank", path); }
    return ordered;
}

std::vector<Pin> parse_sequence(std::string_view text, std::string_view path) {
    std::vector<Pin> pins;
    for_each_line(text, path, [&](const std::vector<std::string_view> &words, int line) {
        for (const std::string &word : expand_node_list(words[0])) {
            if (pins.size() == max_ranks) { refuse("more than the limit of {} entries", max_ranks); }
            pins.push_back(
                {.host = lower(parse_host(word).name), .origin = fmt::format("{}:{}", path, line)});
        }
    });
    return pins;
}

std::vector<Place> place_pinned(const HostList &hosts, const std::vector<Demand> &demands,
                                const Policy &policy, const std::vector<Pin> &pins) {
    // Each rank is mapped as a program of its own, which may use one host.
    std::vector<Demand> singles;
    std::vector<uint32_t> programs;
    for (uint32_t program = 0; program < demands.size(); ++program) {
        const size_t wanted = programs.size() + demands[program].ranks.value_or(std::max<int64_t>(
                                                    1, std::ssize(pins) - std::ssize(programs)));
        if (wanted > pins.size()) {
            refuse("there are {}, but places for only {}",
                   count_of(static_cast<int64_t>(wanted), "rank"), pins.size());
        }
        programs.resize(wanted, program);
    }
    for (size_t rank = 0; rank < programs.size(); ++rank) {
        if (!hosts.find(pins[rank].host)) {
            refuse("{}: the host {} is not one of the job's", pins[rank].origin,
                   quote(pins[rank].host));
        }
        singles.push_back({.ranks = 1});
        singles.back().hosts.add({pins[rank].host});
    }
    std::vector<Place> places = place(hosts, singles, policy);
    for (size_t rank = 0; rank < places.size(); ++rank) {
        Place &at = places[rank];
        at.program = programs[rank];
        if (const auto &topology = hosts[at.host].topology; topology && !pins[rank].cores.empty()) {
            at.cpus =
                cpus_of(pins[rank], *topology, policy.use_threads ? Level::hwthread : Level::core);
            at.lacks_cores = false;
        }
    }
    return places;
}

} // namespace weft::run
