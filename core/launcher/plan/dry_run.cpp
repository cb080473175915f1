#include "plan/dry_run.hpp"

#include <nlohmann/json.hpp>

#include "plan/survey.hpp"

namespace weft::run {
namespace {

/// HOSTS=DESCRIPTION, where HOSTS is a node list or "*".
void assume_topology(Request &request, const std::string &option) {
    const HostList &hosts = request.hosts;
    const size_t equals = option.find('=');
    if (equals == option.npos) { refuse("expected HOSTS=DESCRIPTION, found {}", quote(option)); }
    const auto topology = std::make_shared<const Topology>(load_topology(option.substr(equals + 1)));
    if (option.starts_with("*=")) {
        for (size_t i = 0; i < hosts.size(); ++i) { request.set_topology(i, topology); }
        return;
    }
    for (const std::string &name : expand_node_list(option.substr(0, equals))) {
        const auto index = hosts.find(name);
        if (!index) { refuse("the host {} is not one of the job's", quote(name)); }
        request.set_topology(*index, topology);
    }
}

std::string plan_as_json(const Options &options, const Request &request,
                         const std::vector<Place> &places) {
    using Json = nlohmann::ordered_json;
    Json programs;
    for (const Context &context : options.contexts) { programs.push_back(context.argv); }
    Json hosts;
    for (const Host &host : request.hosts) {
        hosts.push_back({{"name", host.name},
                         {"slots", slots_of(host, request.policy)},
                         {"cores", host.topology ? Json(host.topology->cores()) : Json()}});
    }
    Json ranks;
    for (const Place &at : places) {
        Json rank;
        rank["rank"] = ranks.size();
        rank["host"] = request.hosts[at.host].name;
        rank["program"] = at.program;
        rank["cpus"] = at.cpus.empty() ? Json() : Json(at.cpus);
        ranks.push_back(std::move(rank));
    }
    Json plan = {
        {"programs", std::move(programs)}, {"hosts", std::move(hosts)}, {"ranks", std::move(ranks)}};
    return plan.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

} // namespace

std::string plan_as_table(const Options &options, const Request &request,
                          const std::vector<Place> &places) {
    size_t host_width = std::string_view("host").size();
    size_t program_width = std::string_view("program").size();
    for (const Host &host : request.hosts) { host_width = std::max(host_width, host.name.size()); }
    for (const Context &context : options.contexts) {
        program_width = std::max(program_width, context.argv[0].size());
    }

    std::string text;
    const auto row = [&](const auto &rank, std::string_view host, std::string_view program,
                         std::string_view binding) {
        text += fmt::format("{:>6}  {:{}}  {:{}}  {}\n", rank, host, host_width, program, program_width,
                            binding);
    };
    row("rank", "host", "program", "binding");
    for (size_t rank = 0; rank < places.size(); ++rank) {
        const Place &at = places[rank];
        const Host &host = request.hosts[at.host];
        std::string binding = "none";
        if (!at.cpus.empty()) {
            binding = fmt::format("{} CPUs {}", host.topology->draw(at.cpus), format_ranges(at.cpus));
        } else if (!host.topology && request.policy.binding != Binding::none) {
            binding = "unknown without --topology";
        }
        row(rank, host.name, options.contexts[at.program].argv[0], binding);
    }
    return text;
}

std::string dry_run(const Options &options, Request request) {
    try {
        for (const std::string &option : options.topologies) { assume_topology(request, option); }
    } catch (const Refusal &refusal) { refuse("--topology: {}", refusal.what()); }

    if (request.policy.object != Level::node) {
        for (const uint32_t index : request.hosts_to_survey()) {
            const Host &host = request.hosts[index];
            if (host.topology) { continue; }
            refuse("mapping by {} needs --topology {}=...", name_of(request.policy.object), host.name);
        }
    }
    const std::vector<Place> places = request.places();
    if (const std::string shortage = request.shortage_in(places); !shortage.empty()) {
        fmt::print(stderr, "weftrun: warning: {}\n", shortage);
    }
    return (options.json ? plan_as_json : plan_as_table)(options, request, places);
}

} // namespace weft::run
