// Which plugins serve the job, why the others do not, and what each transport carried.
#include <algorithm>
#include <map>

#include "comm.hpp"
#include "diagnosis/report.hpp"
#include "job.hpp"
#include "plugins/parameters.hpp"

namespace weft {
namespace {

std::string passed_over(std::string_view plugin, std::string_view reason) {
    return fmt::format("\n    not {}: {}", plugin, reason);
}

std::string unusable_plugins(weft_kind kind) {
    std::string text;
    for (const Plugin &plugin : job->catalog.plugins()) {
        if (plugin.kind == kind && !plugin.usable() && !plugin.hidden) {
            text += passed_over(plugin.name, plugin.problem);
        }
    }
    return text;
}

/// The plugins of the routes in order, then those without one.
std::string transports_to(Peer &peer) {
    try {
        const Plan &plan = peer.plan();
        std::vector<std::string> plugins;
        for (const Route &route : plan.routes) {
            if (plugins.empty() || plugins.back() != route.local.plugin) {
                plugins.push_back(route.local.plugin);
            }
        }
        std::string text = plugins.empty() ? "none" : plugins.front();
        for (size_t i = 1; i < plugins.size(); ++i) {
            text += passed_over(plugins[i], "it has a lower priority");
        }
        for (const auto &[plugin, refusal] : plan.refusals) { text += passed_over(plugin, refusal); }
        return text;
    } catch (const Error &error) { return fmt::format("none: {}", error.what()); }
}

} // namespace

std::string format_ranges(std::span<const uint64_t> numbers) {
    std::vector<std::string> ranges;
    for (size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
        while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) { ++last; }
        ranges.push_back(first == last ? std::to_string(numbers[first])
                                       : fmt::format("{}-{}", numbers[first], numbers[last]));
    }
    return join(ranges, ",");
}

void report_transports() {
    std::string text =
        fmt::format("report from {}\n  modex: {}{}", describe(job->card.name, job->card.host_name),
                    job->modex.plugin().name, unusable_plugins(WEFT_KIND_MODEX));
    for (const Plugin *plugin : job->catalog.usable(WEFT_KIND_MODEX)) {
        if (plugin != &job->modex.plugin()) {
            text += passed_over(plugin->name, "it has a lower priority");
        }
    }

    std::map<std::string, std::vector<uint64_t>> groups;
    for (int rank = 0; rank < job->world->local->size(); ++rank) {
        groups[transports_to(job->world->target(rank))].push_back(static_cast<uint64_t>(rank));
    }
    std::map<std::vector<uint64_t>, std::string> by_rank;
    for (const auto &[choice, ranks] : groups) { by_rank[ranks] = choice; }
    for (const auto &[ranks, choice] : by_rank) {
        text += fmt::format("\n  transport to rank{} {}: {}", ranks.size() > 1 ? "s" : "",
                            format_ranges(ranks), choice);
    }
    if (const std::string unused = unusable_plugins(WEFT_KIND_TRANSPORT); !unused.empty()) {
        text += "\n  transport to any rank:" + unused;
    }
    print_line(text);
}

void report_collectives(const Comm &comm) {
    std::string text =
        fmt::format("collectives on {}; a call that one plugin declines goes to the next", comm.name);
    for (size_t operation = 0; operation < operation_count; ++operation) {
        std::vector<std::string> plugins;
        for (const Module *offer : comm.team.offers[operation]) {
            plugins.push_back(offer->view.coll->plugin->name);
        }
        text += fmt::format("\n  {}: {}", operation_name(static_cast<weft_operation>(operation)),
                            plugins.empty() ? "none" : join(plugins, ", then "));
    }
    std::string unused = unusable_plugins(WEFT_KIND_COLL);
    for (const auto *reasons : {&comm.team.roster->passed_over, &comm.team.declined}) {
        for (const auto &[plugin, reason] : *reasons) { unused += passed_over(plugin, reason); }
    }
    print_line(unused.empty() ? text : text + "\n  any collective:" + unused);
}

void report_traffic() {
    for (const auto &device : job->devices) {
        uint64_t messages = device->messages;
        uint64_t bytes = device->bytes;
        directory.for_each([&](const Peer &peer) {
            for (const Link &link : peer.links) {
                if (&link.device != device.get()) { continue; }
                messages += link.messages;
                bytes += link.bytes;
            }
        });
        const std::string &plugin = device->plugin.name;
        print_line(
            fmt::format("{}{}{} sent {} messages, {} bytes", Services::log_prefix, plugin,
                        plugin == device->info.label ? "" : fmt::format(" ({})", device->info.label),
                        messages, bytes));
    }
}

} // namespace weft
