#include "plan/node_list.hpp"

#include <algorithm>

namespace weft::run {
namespace {

constexpr size_t longest_name = 320; // A user name, a host name and a count.

void limit_hosts(size_t count, std::string_view text) {
    if (count > max_hosts) {
        refuse("{} gives more than the limit of {} hosts", quote(text), max_hosts);
    }
}

/// "001,003-005": the first number of a range sets the width.
Words expand_ranges(std::string_view ranges) {
    Words numbers;
    for (const std::string_view range : split(ranges, ", ")) {
        const size_t dash = range.find('-');
        const std::string_view from = range.substr(0, dash);
        const auto first = to_number(from);
        const auto last = to_number(range.substr(dash + 1));
        if (!first || !last || *last < *first || range.size() > 37 || *last == INT64_MAX) {
            refuse("{} is not a number or a rising range", quote(range));
        }
        limit_hosts(numbers.size() + static_cast<size_t>(*last - *first) + 1, ranges);
        for (int64_t n = *first; n <= *last; ++n) {
            numbers.push_back(fmt::format("{:0{}}", n, from.size()));
        }
    }
    if (numbers.empty()) { refuse("the brackets \"[{}]\" hold no number", ranges); }
    return numbers;
}

Words expand_pattern(const std::string_view pattern) {
    Words names = {""};
    const auto append = [&](const Words &endings) {
        limit_hosts(names.size() * endings.size(), pattern);
        if (names.back().size() + endings.back().size() > longest_name) {
            refuse("{} is too long for a host name", quote(pattern));
        }
        if (endings.size() == 1) {
            for (std::string &name : names) { name += endings[0]; }
            return;
        }
        Words longer;
        for (const std::string &name : names) {
            for (const std::string &ending : endings) { longer.push_back(name + ending); }
        }
        names = std::move(longer);
    };
    for (std::string_view rest = pattern; !rest.empty();) {
        const size_t bracket = rest.find_first_of("[]");
        if (bracket != 0) {
            append({std::string(rest.substr(0, bracket))});
            rest.remove_prefix(std::min(bracket, rest.size()));
            continue;
        }
        const size_t close = rest.find_first_of("[]", 1);
        if (rest[0] != '[' || close == rest.npos || rest[close] != ']') {
            refuse("the brackets in {} do not match", quote(pattern));
        }
        const std::string_view inside = rest.substr(1, close - 1);
        const bool address = inside.find(':') != inside.npos;
        append(address ? Words{std::string(rest.substr(0, close + 1))} : expand_ranges(inside));
        rest.remove_prefix(close + 1);
    }
    return names;
}

} // namespace

Words expand_node_list(std::string_view list) {
    Words names;
    bool bracketed = false;
    for (size_t start = 0, at = 0; at <= list.size(); ++at) {
        if (at < list.size()) {
            if (list[at] == '[' || list[at] == ']') { bracketed = list[at] == '['; }
            if (bracketed || (list[at] != ',' && list[at] != ' ')) { continue; }
        }
        if (at > start) {
            const Words more = expand_pattern(list.substr(start, at - start));
            limit_hosts(names.size() + more.size(), list);
            names.insert(names.end(), more.begin(), more.end());
        }
        start = at + 1;
    }
    return names;
}

std::vector<int> expand_counts(std::string_view list) {
    std::vector<int> counts;
    for (const std::string_view item : split(list, ", ")) {
        const size_t open = item.ends_with(')') ? item.find("(x") : item.npos;
        const auto count = number(item.substr(0, open), "a count", 0, max_ranks);
        const auto times = open == item.npos ? 1
                                             : number(item.substr(open + 2, item.size() - open - 3),
                                                      "a repetition", 1, max_hosts);
        limit_hosts(counts.size() + times, list);
        counts.insert(counts.end(), times, static_cast<int>(count));
    }
    return counts;
}

} // namespace weft::run
