// What the core takes from the system, as a simulated rank gets it. The linker puts each __wrap_
// function in the place of the one that it names.
#include <poll.h>

#include <map>

#include "base/machine.hpp"
#include "cluster.hpp"
#include "coll/call.hpp"

using namespace weft;
using namespace weft::simulation;

namespace {

/// All ranks of a team come with the same context.
void share(weft_call *handle, size_t length, void **segment, weft_pending * /*pending*/) {
    struct alignas(128) Line {
        std::array<std::byte, 128> bytes{};
    };
    static std::map<std::pair<uint64_t, size_t>, std::vector<Line>> segments;
    const Uncounted uncounted;
    *segment =
        segments.try_emplace({static_cast<Call *>(handle)->context, length}, length / sizeof(Line) + 1)
            .first->second.data();
}

void wake_member(const weft_team *team, int32_t member) {
    wake(Team::of(team).comm.local->names[member].rank);
}

} // namespace

weft_coll_host real_services(const weft_host &base) asm("__real__ZN4weft13coll_servicesERK9weft_host");
weft_coll_host services(const weft_host &base) asm("__wrap__ZN4weft13coll_servicesERK9weft_host");
weft_coll_host services(const weft_host &base) {
    weft_coll_host host = real_services(base);
    host.share = share;
    host.wake = wake_member;
    return host;
}

/// Each rank has a CPU of its own.
Location locate(const std::string & /*host_id*/) asm(
    "__wrap__ZN4weft14survey_machineERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE");
Location locate(const std::string & /*host_id*/) {
    const uint32_t host = hosts()[self().number], cpu = self().number % ranks_per_host;
    std::string cpus(cpu / 8 + 1, '\0');
    cpus.back() = static_cast<char>(1 << cpu % 8);
    return {host + 1, host + 1, "host" + std::to_string(host), cpus};
}

/// A round takes a microsecond, so nothing times out.
Clock::time_point now() asm("__wrap__ZNSt6chrono3_V212steady_clock3nowEv");
Clock::time_point now() {
    return Clock::time_point(std::chrono::seconds(1) + std::chrono::microseconds(rounds()));
}

extern "C" {
int __wrap_ppoll(pollfd * /*fds*/, nfds_t /*count*/, const timespec * /*limit*/,
                 const sigset_t * /*mask*/) {
    sleep();
    return 1;
}

int __wrap_sched_yield() { return 0; }

/// No rank needs a bell.
int __wrap_socket(int /*domain*/, int /*type*/, int /*protocol*/) { return -1; }
}
