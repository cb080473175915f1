#include "lossy_network.hpp"

#include <arpa/inet.h>
#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <linux/pkt_cls.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <poll.h>
#include <sys/mman.h>

#include <csignal>
#include <fstream>
#include <map>
#include <random>

#include "rank.hpp"

namespace conform {
namespace {

using weft::kit::check;
using weft::kit::Fd;

constexpr int loopback_index = 1;
constexpr uint32_t relayed_mark = 1;
constexpr auto most_lag = 10ms;

std::string attribute(uint16_t type, std::string_view value) {
    std::string bytes = to_bytes(rtattr{static_cast<uint16_t>(RTA_LENGTH(value.size())), type});
    bytes.append(value).resize(RTA_SPACE(value.size()));
    return bytes;
}

std::string text_attribute(uint16_t type, const std::string &text) {
    return attribute(type, text + '\0');
}

/// One request to the kernel's routing socket. The program `tc` could not do it for an ordinary user,
/// whose rights over the namespace end with `exec`.
void configure_kernel(uint16_t type, const std::string &body, const char *what) {
    const Fd kernel(check(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE), what));
    const nlmsghdr header{static_cast<uint32_t>(NLMSG_LENGTH(body.size())), type,
                          NLM_F_REQUEST | NLM_F_CREATE | NLM_F_ACK, 0, 0};
    const std::string request = to_bytes(header) + body;
    check(write(kernel.get(), request.data(), request.size()), what);
    struct {
        nlmsghdr header;
        nlmsgerr answer;
    } reply{};
    check(read(kernel.get(), &reply, sizeof reply), what);
    errno = -reply.answer.error;
    check(reply.answer.error, what);
}

/// For a plugin that passes over the loopback interface. Its other end leads nowhere.
void add_ethernet() {
    const char *what = "cannot make a veth interface";
    const ifinfomsg up{.ifi_family = AF_UNSPEC,
                       .__ifi_pad = 0,
                       .ifi_type = 0,
                       .ifi_index = 0,
                       .ifi_flags = IFF_UP,
                       .ifi_change = IFF_UP};
    configure_kernel(RTM_NEWLINK,
                     to_bytes(up) + text_attribute(IFLA_IFNAME, "eth0") +
                         attribute(IFLA_LINKINFO, text_attribute(IFLA_INFO_KIND, "veth")),
                     what);
    configure_kernel(RTM_SETLINK, to_bytes(up) + text_attribute(IFLA_IFNAME, "veth0"), what);
    configure_kernel(RTM_NEWADDR,
                     to_bytes(ifaddrmsg{AF_INET, 24, 0, RT_SCOPE_UNIVERSE, if_nametoindex("eth0")}) +
                         attribute(IFA_LOCAL, to_bytes(inet_addr("192.0.2.1"))),
                     what);
}

/// A BPF program that gives one of two answers.
std::array<sock_filter, 4> if_relayed(uint32_t relayed, uint32_t otherwise) {
    return {{{BPF_LD | BPF_W | BPF_ABS, 0, 0, static_cast<uint32_t>(SKF_AD_OFF + SKF_AD_MARK)},
             {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, relayed_mark},
             {BPF_RET | BPF_K, 0, 0, relayed},
             {BPF_RET | BPF_K, 0, 0, otherwise}}};
}

void admit_only_relayed_packets() {
    const char *what = "cannot filter packets";
    tcmsg place{};
    place.tcm_ifindex = loopback_index;
    place.tcm_handle = TC_H_MAJ(TC_H_INGRESS);
    place.tcm_parent = TC_H_INGRESS;
    configure_kernel(RTM_NEWQDISC, to_bytes(place) + text_attribute(TCA_KIND, "ingress"), what);

    const auto program = if_relayed(TC_ACT_OK, TC_ACT_SHOT);
    const std::string filter = attribute(TCA_BPF_OPS_LEN, to_bytes<uint16_t>(program.size())) +
                               attribute(TCA_BPF_OPS, to_bytes(program)) +
                               attribute(TCA_BPF_FLAGS, to_bytes<uint32_t>(TCA_BPF_FLAG_ACT_DIRECT));
    place.tcm_parent = std::exchange(place.tcm_handle, 0);
    place.tcm_info = htons(ETH_P_ALL);
    configure_kernel(RTM_NEWTFILTER,
                     to_bytes(place) + text_attribute(TCA_KIND, "bpf") + attribute(TCA_OPTIONS, filter),
                     what);

    // A relayed packet has lost its route, and looks like a stranger's with one of our addresses.
    for (const std::string setting : {"route_localnet", "accept_local"}) {
        const std::string path = "/proc/sys/net/ipv4/conf/lo/" + setting;
        check(std::ofstream(path) << 1 << std::flush ? 0 : -1, ("cannot write " + path).c_str());
    }
}

Fd tap_loopback() {
    const char *what = "cannot tap the loopback interface";
    Fd tap(check(socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0), what));
    const auto set = [&](int level, int option, const auto &value) {
        check(setsockopt(tap.get(), level, option, &value, sizeof value), what);
    };
    auto program = if_relayed(0, UINT32_MAX);
    set(SOL_SOCKET, SO_ATTACH_FILTER, sock_fprog{program.size(), program.data()});
    set(SOL_SOCKET, SO_MARK, relayed_mark);
    set(SOL_SOCKET, SO_RCVBUF, 32 << 20);
    set(SOL_PACKET, PACKET_IGNORE_OUTGOING, 1);
    set(SOL_PACKET, PACKET_VNET_HDR, 1); // It carries the checksums and segments that were put off.

    sockaddr_ll address{};
    address.sll_family = AF_PACKET;
    address.sll_protocol = htons(ETH_P_ALL);
    address.sll_ifindex = loopback_index;
    check(bind(tap.get(), reinterpret_cast<sockaddr *>(&address), sizeof address), what);
    return tap;
}

} // namespace

LossyNetwork::LossyNetwork(uint64_t seed) {
    if (!isolate_network()) { throw std::runtime_error("this user may not make a network namespace"); }
    add_ethernet();
    admit_only_relayed_packets();

    void *page =
        mmap(nullptr, sizeof(State), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) { throw std::bad_alloc(); }
    state_.reset(new (page) State{}, [](State *state) { munmap(state, sizeof *state); });

    relay_.emplace([&] { relay(seed); }, SIGKILL);
    const std::vector<std::string> answer = relay_->read_lines();
    if (answer != std::vector<std::string>{"ready"}) {
        throw std::runtime_error(answer.empty() ? "the relay did not start" : answer.front());
    }
}

void LossyNetwork::impair(const Impairment &impairment) {
    state_->loss = impairment.percent / 100;
    state_->delay = impairment.milliseconds / 1000;
}

void LossyNetwork::relay(uint64_t seed) {
    Fd tap;
    std::string answer = "ready";
    try {
        tap = tap_loopback();
    } catch (const std::exception &error) { answer = error.what(); }
    fmt::print("{}\n", answer);
    std::fflush(stdout);
    if (!tap) { _exit(EXIT_FAILURE); }

    std::mt19937_64 dice(seed);
    std::multimap<Clock::time_point, std::string> on_the_way;
    std::string packet(size_t{1} << 20, '\0');
    for (;;) {
        const Clock::time_point now = Clock::now();
        while (!on_the_way.empty() && on_the_way.begin()->first <= now) {
            const std::string due = std::move(on_the_way.extract(on_the_way.begin()).mapped());
            send(tap.get(), due.data(), due.size(), 0);
        }
        const auto wait = on_the_way.empty() ? 999ms : on_the_way.begin()->first - now;
        const timespec limit{0, std::min<Clock::duration>(wait, 999ms) / 1ns};
        pollfd readable{tap.get(), POLLIN, 0};
        if (ppoll(&readable, 1, &limit, nullptr) <= 0) { continue; }
        const ssize_t size = recv(tap.get(), packet.data(), packet.size(), MSG_DONTWAIT);
        if (size <= 0) { continue; }

        ++state_->packets;
        const auto happens = [&](double share) {
            return std::bernoulli_distribution(state_->loss * share)(dice);
        };
        if (happens(1)) {
            ++state_->lost;
            continue;
        }
        const auto delay = std::chrono::round<Clock::duration>(1s * state_->delay.load());
        const bool late = happens(1);
        const bool repeated = !late && happens(0.25);
        if (!late) { on_the_way.emplace(Clock::now() + delay, packet.substr(0, size)); }
        if (late || repeated) {
            const auto lag = std::chrono::microseconds(dice() % (most_lag / 1us));
            on_the_way.emplace(Clock::now() + delay + lag, packet.substr(0, size));
        }
    }
}

} // namespace conform
