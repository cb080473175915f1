#include "selection.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <stdexcept>
#include <tuple>

namespace weft::openib {
namespace {

std::string_view trimmed(std::string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r"), text.size()));
    return text.substr(0, text.find_last_not_of(" \t\r") + 1);
}

/// 0 unless all of `text` is a number that fits.
template <class Number> Number number_or_zero(std::string_view text, int base) {
    Number value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
    return end == text.data() + text.size() ? value : 0;
}

} // namespace

PortFilter::PortFilter(std::string_view text) {
    std::string_view rest = trimmed(text);
    excludes_ = rest.starts_with('^');
    rest.remove_prefix(excludes_ ? 1 : 0);
    while (!rest.empty()) {
        const std::string_view item = trimmed(rest.substr(0, rest.find(',')));
        rest.remove_prefix(std::min(rest.find(','), rest.size() - 1) + 1);
        if (item.empty()) { continue; }

        const size_t colon = item.find(':');
        const std::string_view adapter = item.substr(0, colon);
        const unsigned port =
            colon == item.npos ? 0 : number_or_zero<uint8_t>(item.substr(colon + 1), 10);
        if (adapter.empty() || adapter.find_first_of("^ \t") != item.npos ||
            (colon != item.npos && port == 0)) {
            throw std::invalid_argument(fmt::format(
                "WEFT_TRANSPORT_OPENIB_DEVICES has '{}' where it needs an adapter (mlx5_0) or a port "
                "(mlx5_0:1); commas separate them, and one ^ may come before the whole list",
                item));
        }
        entries_.push_back({std::string(adapter), port});
    }
}

std::optional<size_t> PortFilter::place(std::string_view adapter, unsigned port) const {
    const auto entry = std::find_if(entries_.begin(), entries_.end(), [&](const Entry &listed) {
        return listed.adapter == adapter && (listed.port == 0 || listed.port == port);
    });
    const bool listed = entry != entries_.end();
    if (names_ports()) {
        return listed ? std::optional<size_t>(entry - entries_.begin()) : std::nullopt;
    }
    // Omni-Path emulates verbs in its driver; libfabric drives it natively.
    return listed || adapter.starts_with("hfi1") ? std::nullopt : std::optional<size_t>(0);
}

std::optional<uint16_t> parse_partition(std::string_view text) {
    text = trimmed(text);
    if (text.empty()) { return {}; }
    const bool hex = text.starts_with("0x") || text.starts_with("0X");
    const uint16_t partition = number_or_zero<uint16_t>(text.substr(hex ? 2 : 0), 16) & ~full_member;
    // Tools print P_Keys in hexadecimal, so a bare 8001 could mean either.
    if (!hex || partition == 0) {
        throw std::invalid_argument(fmt::format(
            "WEFT_TRANSPORT_OPENIB_PKEY is '{}'; write a P_Key in hexadecimal, such as 0x8001", text));
    }
    return partition;
}

std::optional<GidEntry> choose_gid(std::span<const GidEntry> table, int index) {
    const auto rank = [](const GidEntry &entry) {
        return std::tuple(entry.fabric, !is_link_local(entry.gid), is_ipv4(entry.gid),
                          -static_cast<int64_t>(entry.index));
    };
    std::optional<GidEntry> best;
    for (const GidEntry &entry : table) {
        // An unassigned InfiniBand GID has the subnet's prefix and no GUID.
        const bool hole = std::count(entry.gid.begin() + 8, entry.gid.end(), 0) == 8;
        if (hole || (index >= 0 && entry.index != static_cast<unsigned>(index))) { continue; }
        if (!best || rank(entry) > rank(*best)) { best = entry; }
    }
    return best;
}

uint64_t link_rate(unsigned width, unsigned speed) {
    // Each code is one bit. The speeds run from SDR to NDR, in megabits a second of data on a lane.
    constexpr std::array<uint64_t, 5> lanes{1, 4, 8, 12, 2};
    constexpr std::array<uint64_t, 8> megabits{2000, 4000, 8000, 10000, 13640, 25000, 50000, 100000};
    const size_t w = std::countr_zero(width);
    const size_t s = std::countr_zero(speed);
    return w < lanes.size() && s < megabits.size() ? lanes[w] * megabits[s] * 125'000 : 0;
}

bool better(const Merit &a, const Merit &b) {
    return std::tuple(b.place, a.near, a.rate) > std::tuple(a.place, b.near, b.rate);
}

uint32_t scaled_receive_depth(uint64_t lock_limit, size_t ports) {
    // Every rank of a host pays this, so it is bounded even if the limit is not.
    const uint64_t for_all = std::min<uint64_t>(lock_limit / 4, 32 << 20);
    return std::clamp<uint64_t>(for_all / ports / buffer_size, least_receive_depth, 2048);
}

} // namespace weft::openib
