#include "plan/request.hpp"

#include <arpa/inet.h>
#include <sys/utsname.h>

#include <algorithm>
#include <numeric>

#include "plan/survey.hpp"

namespace weft::run {
namespace {

const std::string &this_host() {
    static const std::string name = [] {
        utsname system{};
        uname(&system);
        return lower(system.nodename);
    }();
    return name;
}

HostList context_hosts(const Context &context) {
    try {
        return context.hosts.empty() ? HostList() : parse_host_list(context.hosts, BareName::one_slot);
    } catch (const Refusal &refusal) { refuse("--host: {}", refusal.what()); }
}

/// The allocation, narrowed by the hostfile, narrowed by --host: each as far as it is given.
void choose_hosts(Request &request, const Options &options) {
    std::string whole = "the allocation";
    const auto narrow = [&](const HostList &wanted) {
        return request.hosts.empty() ? wanted : select_hosts(request.hosts, wanted, whole);
    };
    if (!options.hostfile.empty()) {
        request.hosts = narrow(
            parse_hostfile(read_host_file(options.hostfile), options.hostfile, BareName::all_cores));
        whole = options.hostfile;
    }

    HostList named;
    size_t lists = 0;
    for (const Context &context : options.contexts) {
        request.demands.push_back({context.ranks, context_hosts(context)});
        for (const Host &host : request.demands.back().hosts) { named.add(host); }
        lists += context.hosts.empty() ? 0 : 1;
    }
    if (lists == 0) { return; }
    // A single list, before the first program, is for them all.
    const bool shared = lists == 1 && !options.contexts[0].hosts.empty();
    if (shared) { request.demands[0].hosts = {}; }
    HostList narrowed = narrow(named);
    if (shared || lists == options.contexts.size() || request.hosts.empty()) {
        request.hosts = std::move(narrowed);
    }
}

} // namespace

bool is_this_host(std::string_view name) {
    const std::string lowered = lower(name);
    in_addr address{};
    const bool loopback = inet_pton(AF_INET, lowered.c_str(), &address) == 1 &&
                          ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return loopback || lowered == "localhost" || lowered == "::1" || lowered == this_host();
}

Request make_request(const Options &options, const Environment &environment) {
    Allocation allocation = read_allocation(environment);
    Request request{allocation.scheduler, std::move(allocation.hosts), {}, options.policy};
    choose_hosts(request, options);

    Policy &policy = request.policy;
    if (!policy.cores_per_rank) { policy.cores_per_rank = allocation.cores_per_rank; }
    policy.hosts_given = !request.hosts.empty();
    if (!policy.hosts_given) { request.hosts.add({this_host()}); }

    const bool plain = !policy.hosts_given && policy.object == Level::node &&
                       policy.cores_per_rank == 1 && policy.binding != Binding::object &&
                       !options.report_bindings && !options.dry_run;
    const Host *here = nullptr;
    for (size_t i = 0; i < request.hosts.size(); ++i) {
        Host &host = request.hosts[i];
        if (!is_this_host(host.name)) { continue; }
        // As two hosts they would bind their ranks to the same cores.
        if (here) {
            refuse("{} and {} are both this host; list it under one name", here->name, host.name);
        }
        host.topology = std::make_shared<Topology>(plain ? survey_cores() : survey_host());
        here = &host;
    }
    return request;
}

std::vector<uint32_t> Request::hosts_to_survey() const {
    const auto counted = [](const Host &host) { return host.slots || host.topology; };
    std::vector<bool> used(hosts.size(), true);
    if (!policy.counts_objects() && std::all_of(hosts.begin(), hosts.end(), counted)) {
        used.flip();
        for (const Place &rank : place(hosts, demands, policy)) { used[rank.host] = true; }
    }
    std::vector<uint32_t> indices;
    for (uint32_t i = 0; i < hosts.size(); ++i) {
        if (used[i]) { indices.push_back(i); }
    }
    return indices;
}

} // namespace weft::run
