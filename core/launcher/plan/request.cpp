#include "plan/request.hpp"

#include <algorithm>

#include "plan/survey.hpp"
#include "plan/this_host.hpp"
#include "plan/user_files.hpp"

namespace weft::run {
namespace {

HostList context_hosts(const Context &context, const Policy &policy) {
    if (context.hosts.empty()) { return {}; }
    try {
        // A rule that counts a host's ranks says more than a bare name does.
        const bool is_counted = policy.per_object > 0 || policy.per_node > 0;
        HostList hosts =
            parse_host_list(context.hosts, is_counted ? BareName::all_cores : BareName::one_slot);
        for (size_t i = 0; i < hosts.size(); ++i) {
            if (!hosts[i].slots && policy.object == Level::node && policy.per_object > 0) {
                hosts[i].slots = policy.per_object;
            }
        }
        return hosts;
    } catch (const Refusal &refusal) { refuse("--host: {}", refusal.what()); }
}

/// The name under which `granted` has it, if it is this host.
std::string name_in(const HostList &granted, const std::string &name) {
    if (granted.find(name) || !is_this_host(name)) { return name; }
    const auto found = std::ranges::find_if(granted, is_this_host, &Host::name);
    return found != granted.end() ? found->name : name;
}

HostList renamed(const HostList &granted, const HostList &wanted) {
    HostList hosts;
    for (Host host : wanted) {
        host.name = name_in(granted, host.name);
        hosts.add(host);
    }
    return hosts;
}

/// The allocation, narrowed by the hostfile, narrowed by --host: each as far as it is given.
void choose_hosts(Request &request, const Options &options) {
    std::string whole = "the allocation";
    const auto narrow = [&](const HostList &wanted) {
        return request.hosts.empty()
                   ? wanted
                   : select_hosts(request.hosts, renamed(request.hosts, wanted), whole);
    };
    const bool names_hosts = std::ranges::any_of(
        options.contexts, [](const Context &context) { return !context.hosts.empty(); });
    const std::string &file =
        options.hostfile.empty() && !names_hosts ? options.default_hostfile : options.hostfile;
    if (!file.empty()) {
        const std::string text = read_user_file(file);
        request.hosts = narrow(parse_hostfile(
            text, file, request.policy.sequential ? BareName::one_slot : BareName::all_cores));
        if (request.policy.sequential) { request.pins = parse_sequence(text, file); }
        whole = file;
    }

    HostList named;
    size_t lists = 0;
    for (const Context &context : options.contexts) {
        request.demands.push_back(
            {context.ranks, renamed(request.hosts, context_hosts(context, request.policy))});
        for (const Host &host : request.demands.back().hosts) { named.add(host); }
        lists += context.hosts.empty() ? 0 : 1;
    }
    if (lists == 0) { return; }
    // A single list, before the first program, is for them all.
    const bool shared =
        lists == 1 && !options.contexts[0].hosts.empty() && !options.contexts[0].is_in_file;
    if (shared) { request.demands[0].hosts = {}; }
    HostList narrowed = narrow(named);
    if (shared || lists == options.contexts.size() || request.hosts.empty()) {
        request.hosts = std::move(narrowed);
    }
}

void choose_pins(Request &request, const Options &options) {
    const Policy &policy = request.policy;
    if (!policy.rankfile.empty()) {
        const std::string text = read_user_file(policy.rankfile);
        request.pins = policy.sequential ? parse_sequence(text, policy.rankfile)
                                         : parse_rankfile(text, policy.rankfile, request.hosts);
    } else if (policy.sequential && request.pins.empty()) {
        if (options.contexts[0].hosts.empty()) { refuse("--map-by seq needs --hostfile or --host"); }
        request.pins =
            parse_sequence(join(expand_node_list(options.contexts[0].hosts), "\n"), "--host");
    }
    const bool gives_hosts = request.hosts.empty();
    for (Pin &pin : request.pins) {
        pin.host = name_in(request.hosts, pin.host);
        if (gives_hosts) { request.hosts.add({.name = pin.host, .slots = 1}); }
    }
}

void leave_out_this_host(Request &request) {
    HostList others;
    for (const Host &host : request.hosts) {
        if (!is_this_host(host.name)) { others.add(host); }
    }
    if (others.empty()) { refuse("--nolocal leaves no host"); }
    request.hosts = std::move(others);
}

/// For -N beside a mapping by objects.
void limit_slots(Request &request) {
    const int ranks = request.policy.per_node;
    for (size_t i = 0; i < request.hosts.size(); ++i) {
        Host &host = request.hosts[i];
        if (host.slots == 0) { continue; }
        if (host.slots.value_or(ranks) < ranks && !request.policy.oversubscribe) {
            refuse("-N puts {} on {}, which has {}; give more slots, or --oversubscribe",
                   count_of(ranks, "rank"), host.name, count_of(*host.slots, "slot"));
        }
        host.slots = ranks;
        if (request.policy.wraps) { continue; }
        host.max_slots = std::min(ranks, host.max_slots.value_or(ranks));
    }
}

/// The most that the variables of OpenMP and of the common libraries ask for.
int expected_threads(const Options &options, const Environment &environment) {
    int64_t most = 1;
    for (const Context &context : options.contexts) {
        for (const char *name : {"OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"}) {
            const Environment &source = context.exports.contains(name)   ? context.exports
                                        : options.exports.contains(name) ? options.exports
                                                                         : environment;
            const std::string levels = value_of(source, name);
            int64_t threads = 1;
            for (const std::string_view level : split(levels, ", ")) {
                threads = std::min<int64_t>(
                    threads * std::clamp<int64_t>(to_number(level).value_or(1), 1, max_cpus), max_cpus);
            }
            most = std::max(most, threads);
        }
    }
    return static_cast<int>(most);
}

} // namespace

Request make_request(const Options &options, const Environment &environment) {
    Allocation allocation = read_allocation(environment);
    Request request{allocation.scheduler, std::move(allocation.hosts), {}, options.policy};
    choose_hosts(request, options);
    choose_pins(request, options);

    Policy &policy = request.policy;
    if (!policy.cores_per_rank) { policy.cores_per_rank = allocation.cores_per_rank; }
    policy.threads = expected_threads(options, environment);
    policy.oversubscribe |= policy.wraps && request.scheduler == Scheduler::none;
    policy.hosts_given = !request.hosts.empty();
    if (!policy.hosts_given) { request.hosts.add({this_host()}); }
    if (policy.no_local) { leave_out_this_host(request); }
    if (policy.per_node > 0) { limit_slots(request); }

    const bool plain = !policy.hosts_given && policy.object == Level::node &&
                       policy.cores_per_rank == 1 && policy.binding != Binding::object &&
                       !options.report_bindings && !options.display_map && !options.dry_run;
    const Host *here = nullptr;
    for (size_t i = 0; i < request.hosts.size(); ++i) {
        Host &host = request.hosts[i];
        if (!is_this_host(host.name)) { continue; }
        // As two hosts they would bind their ranks to the same cores.
        if (here) {
            refuse("{} and {} are both this host; list it under one name", here->name, host.name);
        }
        request.set_topology(i, std::make_shared<Topology>(plain ? survey_cores() : survey_host()));
        here = &host;
    }
    return request;
}

void Request::set_topology(uint32_t host, std::shared_ptr<const Topology> topology) {
    if (!policy.cpu_set.empty()) {
        const auto units = topology->objects(policy.use_threads ? Level::hwthread : Level::core);
        Topology limited = *topology;
        for (int unit = 0; unit < std::ssize(units); ++unit) {
            for (const Cpu *cpu : units[unit]) {
                limited.cpus[cpu - topology->cpus.data()].granted =
                    std::ranges::binary_search(policy.cpu_set, unit);
            }
        }
        if (policy.cpu_set.back() >= std::ssize(units)) {
            refuse("--cpu-set names core {}, but {} has {}", policy.cpu_set.back(), hosts[host].name,
                   count_of(std::ssize(units), "core"));
        }
        topology = std::make_shared<Topology>(std::move(limited));
    }
    hosts[host].topology = std::move(topology);
}

std::vector<Place> Request::places() const {
    return pins.empty() ? place(hosts, demands, policy) : place_pinned(hosts, demands, policy, pins);
}

std::string Request::shortage_in(const std::vector<Place> &places) const {
    const auto short_of_cores = std::ranges::find_if(places, &Place::lacks_cores);
    if (short_of_cores == places.end() || policy.oversubscribe || policy.overload_allowed) {
        return {};
    }
    const Host &host = hosts[short_of_cores->host];
    return fmt::format("{} has {}, too few for {} with {} each, so they {}", host.name,
                       count_of(host.topology->units(policy.use_threads), "core"),
                       count_of(std::ranges::count(places, short_of_cores->host, &Place::host), "rank"),
                       policy.cores_per_rank.value_or(1),
                       short_of_cores->cpus.empty() ? "are not bound" : "share cores");
}

std::vector<uint32_t> Request::hosts_to_survey() const {
    const auto counted = [](const Host &host) { return host.slots || host.topology; };
    std::vector<bool> used(hosts.size(), true);
    if (!policy.counts_objects() && !policy.cores_asked &&
        std::all_of(hosts.begin(), hosts.end(), counted)) {
        used.flip();
        for (const Place &rank : places()) { used[rank.host] = true; }
    }
    std::vector<uint32_t> indices;
    for (uint32_t i = 0; i < hosts.size(); ++i) {
        if (used[i]) { indices.push_back(i); }
    }
    return indices;
}

} // namespace weft::run
