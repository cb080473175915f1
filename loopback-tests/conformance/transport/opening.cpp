// What a device says of itself: its info, its reach, and where it listens.
#include <arpa/inet.h>
#include <fcntl.h>
#include <link.h>
#include <sys/socket.h>

#include <filesystem>
#include <set>

#include "base/text.hpp"
#include "transport/checks.hpp"

namespace conform {
namespace {

constexpr uint32_t near_scopes = WEFT_SCOPE_PROCESS | WEFT_SCOPE_HOST;
constexpr uint32_t all_scopes = near_scopes | WEFT_SCOPE_NETWORK;

/// Every device of the plugin, opened as a job opens them.
class AllDevices {
public:
    struct Opened {
        weft_transport_host host;
        weft_device *handle = nullptr;
        weft_device_info info{};
        std::array<char, 64> beyond{}; ///< Where a plugin that ignores `size` would write.
    };

    AllDevices(Rank &rank, uint32_t scopes) : ops_(rank.library().ops<weft_transport_ops>()) {
        constexpr uint32_t most = 256;
        rank.expect("`open` to return");
        for (uint32_t index = 0; refusal == WEFT_OK; ++index) {
            rank.require(index < most, "`open` to decline an index past its last device",
                         fmt::format("{} devices", most));
            Opened &device = opened.emplace_back(Opened{Device::idle_host(rank, scopes)});
            device.info.size = sizeof device.info;
            rank.services().take_reason();
            refusal = ops_.open(&device.host, index, &device.handle, &device.info);
        }
        opened.pop_back();
    }
    AllDevices(const AllDevices &) = delete;
    AllDevices &operator=(const AllDevices &) = delete;
    ~AllDevices() {
        for (const Opened &device : opened) { ops_.close(device.handle); }
    }

    std::deque<Opened> opened;
    weft_result refusal = WEFT_OK;

private:
    weft_transport_ops ops_;
};

void check_limits(Rank &rank, const weft_device_info &info) {
    rank.require(info.label != nullptr && *info.label != '\0', "a label", "none");
    rank.require(info.address.size <= WEFT_MAX_ADDRESS, "an address of at most WEFT_MAX_ADDRESS bytes",
                 std::to_string(info.address.size));
    rank.require(info.address.size == 0 || info.address.data != nullptr, "an address", "NULL");
    rank.require(info.scopes != 0 && (info.scopes & ~all_scopes) == 0, "a sum of WEFT_SCOPE values",
                 fmt::format("{:#x}", info.scopes));
    rank.require(info.max_send >= WEFT_MIN_SEND, "max_send of at least WEFT_MIN_SEND",
                 std::to_string(info.max_send));
}

bool listens_to_network(int fd) {
    int listens = 0;
    socklen_t size = sizeof listens;
    if (getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size) < 0 || listens == 0) {
        return false;
    }
    sockaddr_storage address{};
    size = sizeof address;
    getsockname(fd, reinterpret_cast<sockaddr *>(&address), &size);
    if (address.ss_family == AF_INET) {
        return ntohl(from_bytes<sockaddr_in>(to_bytes(address)).sin_addr.s_addr) >> 24 !=
               IN_LOOPBACKNET;
    }
    const auto six = from_bytes<sockaddr_in6>(to_bytes(address));
    return address.ss_family == AF_INET6 && !IN6_IS_ADDR_LOOPBACK(&six.sin6_addr);
}

/// By their real names, which end in their versions.
std::set<std::string> loaded_libraries() {
    std::set<std::string> names;
    for (const link_map *object = _r_debug.r_map; object != nullptr; object = object->l_next) {
        std::error_code no_file;
        names.insert(std::filesystem::canonical(object->l_name, no_file).filename());
    }
    return names;
}

} // namespace

void survey_device(Rank &rank) {
    const uint32_t index = Device::index_of(rank);
    const std::set<std::string> own_libraries = loaded_libraries();
    std::string why;
    for (const uint32_t scopes : {near_scopes | rank.scope, all_scopes}) {
        const AllDevices devices(rank, scopes);
        if (index >= devices.opened.size() || devices.refusal == WEFT_FAILED) {
            why = rank.services().take_reason();
            continue;
        }
        const weft_device_info &info = devices.opened[index].info;
        const uint32_t usable =
            info.scopes & (scopes == all_scopes && rank.scope == 0 ? WEFT_SCOPE_NETWORK : scopes);
        check_limits(rank, info);
        why = fmt::format("device {} does not serve this scope", info.label);
        if (usable == 0 || (usable & rank.scope) != rank.scope) { continue; }
        std::vector<std::string> labels;
        labels.reserve(devices.opened.size());
        for (const AllDevices::Opened &device : devices.opened) {
            check_limits(rank, device.info);
            labels.emplace_back(device.info.label);
        }
        std::vector<std::string> libraries;
        std::ranges::set_difference(loaded_libraries(), own_libraries, std::back_inserter(libraries));
        rank.fact("devices", weft::join(labels));
        rank.fact("libraries", weft::join(libraries));
        if ((info.scopes & WEFT_SCOPE_NETWORK) != 0 ||
            rank.library().ops<weft_transport_ops>().expose != nullptr) {
            rank.fact("crosses-hosts", "");
        }
        rank.fact("label", info.label);
        rank.fact("scopes", std::to_string(usable));
        return;
    }
    rank.untested(why);
}

void check_open_reasons(Rank &rank) {
    const AllDevices devices(rank, near_scopes);
    rank.require_reason(devices.refusal, "open");
}

void check_info(Rank &rank) {
    const AllDevices devices(rank, Device::scopes_of(rank));
    rank.require(devices.refusal == WEFT_DECLINED, "WEFT_DECLINED for the index past the last device",
                 result_name(devices.refusal));
    for (const AllDevices::Opened &device : devices.opened) {
        check_limits(rank, device.info);
        rank.require(device.beyond == decltype(device.beyond){}, "nothing written past `size`",
                     "bytes beyond the struct");
        if (rank.library().ops<weft_transport_ops>().arm == nullptr) { continue; }
        const int fd = device.info.fd;
        rank.require(fd == -1 || (fd > STDERR_FILENO && fcntl(fd, F_GETFD) >= 0),
                     "`fd` to be a descriptor of the device's, or -1", std::to_string(fd));
    }
}

void check_reach(Rank &rank) {
    const auto reach = rank.library().ops<weft_transport_ops>().reach;
    if (reach == nullptr) { rank.not_offered("`reach`"); }
    Device device(rank);

    // Real addresses, and damaged ones as they might come off a wire. None of them is dialled.
    std::vector<std::string> addresses;
    for (const Card &card : device.cards) {
        addresses.push_back(card.address);
        for (size_t at = 0; at < card.address.size(); at += 1 + card.address.size() / 24) {
            addresses.push_back(card.address.substr(0, at));
            addresses.push_back(card.address);
            addresses.back()[at] = static_cast<char>(mix(rank.options.seed, at));
        }
    }
    Fenced first(WEFT_MAX_ADDRESS);
    Fenced second(WEFT_MAX_ADDRESS);
    const auto score = [&](const std::string &a, const std::string &b, uint32_t scope) {
        return reach({first.place(a), a.size()}, {second.place(b), b.size()}, scope);
    };

    rank.expect("`reach` to read only the two addresses, damaged or not");
    uint64_t digest = 0;
    for (const uint32_t scope : {WEFT_SCOPE_PROCESS, WEFT_SCOPE_HOST, WEFT_SCOPE_NETWORK}) {
        for (const std::string &a : addresses) {
            for (const std::string &b : addresses) {
                const uint32_t forth = score(a, b, scope);
                const uint32_t back = score(b, a, scope);
                if (forth != back) {
                    rank.fail("reach(a, b) to equal reach(b, a)",
                              fmt::format("{} and {}", forth, back));
                }
                digest = mix(digest, forth);
            }
        }
    }
    for (const std::string &other : device.meet(to_bytes(digest))) {
        rank.require(other == to_bytes(digest), "the same scores in every process", "different ones");
    }
    device.link_up();
    rank.require(score(device.cards.front().address, device.cards.back().address, rank.scope) > 0,
                 "a score above 0 for two devices that do connect", "0");
    device.close();
}

void check_expose(Rank &rank) {
    if (rank.library().ops<weft_transport_ops>().expose == nullptr) { rank.not_offered("`expose`"); }
    Device device(rank, {.scopes = near_scopes});
    for (const auto &entry : std::filesystem::directory_iterator("/proc/self/fd")) {
        rank.require(!listens_to_network(std::stoi(entry.path().filename())),
                     "no listener on the network before `expose`", "a listening socket");
    }

    // Rank 1 has a link from before, where it can. Rank 2 dials the new address.
    const bool early = rank.scope == WEFT_SCOPE_HOST;
    if (early && rank.rank == 1) { device.dial(0); }
    if (early && rank.rank < 2) { device.await_link(1 - rank.rank); }
    device.exchange(20);
    device.meet();

    const weft_device_info before = device.info;
    rank.expect("`expose` to return");
    rank.require_ok(device.ops.expose(device.handle, &device.info), "expose");
    check_limits(rank, device.info);
    const uint32_t wanted = before.scopes | rank.scope;
    rank.require((device.info.scopes & wanted) == wanted, fmt::format("scopes {:#x} at least", wanted),
                 fmt::format("{:#x}", device.info.scopes));
    device.info.max_send = before.max_send;
    device.exchange_cards();

    if (rank.rank != 0 && device.link_to(0) == nullptr) { device.dial(0); }
    device.await_star();
    device.exchange(20);
    device.close();
}

} // namespace conform
