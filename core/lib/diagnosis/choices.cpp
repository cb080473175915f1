// Which plugins serve the job, why the others do not, and what each transport carried.
#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "diagnosis/report.hpp"

namespace weft {
namespace {

std::string passed_over(std::string_view plugin, std::string_view reason) {
    return fmt::format("\n    not {}: {}", plugin, reason);
}

std::string unusable_plugins(Catalog &catalog, weft_kind kind) {
    std::string text;
    for (const Plugin &plugin : catalog.plugins()) {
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

void report_transports(const Communicators &communicators) {
    Network &network = communicators.messenger.network;
    const Comm &world = *communicators.world;
    std::string text =
        fmt::format("report from {}\n  modex: {}{}", network.describe_self(),
                    network.modex.plugin().name, unusable_plugins(network.catalog, WEFT_KIND_MODEX));
    for (const Plugin *plugin : network.catalog.usable(WEFT_KIND_MODEX)) {
        if (plugin != &network.modex.plugin()) {
            text += passed_over(plugin->name, "it has a lower priority");
        }
    }

    std::map<std::string, std::vector<uint64_t>> groups;
    for (int rank = 0; rank < world.local->size(); ++rank) {
        groups[transports_to(world.target(rank))].push_back(static_cast<uint64_t>(rank));
    }
    std::map<std::vector<uint64_t>, std::string> by_rank;
    for (const auto &[choice, ranks] : groups) { by_rank[ranks] = choice; }
    for (const auto &[ranks, choice] : by_rank) {
        text += fmt::format("\n  transport to rank{} {}: {}", ranks.size() > 1 ? "s" : "",
                            format_ranges(ranks), choice);
    }
    if (const std::string unused = unusable_plugins(network.catalog, WEFT_KIND_TRANSPORT);
        !unused.empty()) {
        text += "\n  transport to any rank:" + unused;
    }
    print_line(text);
}

void report_collectives(const Team &team) {
    std::string text = fmt::format(
        "collectives on {}; a call that one plugin declines goes to the next", team.comm.name);
    for (size_t operation = 0; operation < operation_count; ++operation) {
        std::vector<std::string> plugins;
        for (const Module *offer : team.offers[operation]) {
            plugins.push_back(offer->view.coll->plugin->name);
        }
        text += fmt::format("\n  {}: {}", operation_name(static_cast<weft_operation>(operation)),
                            plugins.empty() ? "none" : join(plugins, ", then "));
    }
    std::string unused = unusable_plugins(team.collectives.network.catalog, WEFT_KIND_COLL);
    for (const auto &[plugin, reason] : team.roster().passed_over) {
        unused += passed_over(plugin, reason);
    }
    for (const auto &[plugin, reason] : team.declined) { unused += passed_over(plugin->name, reason); }
    print_line(unused.empty() ? text : text + "\n  any collective:" + unused);
}

std::vector<Carried> carried_by_plugins(Collectives &collectives) {
    Network &network = collectives.network;
    std::vector<Carried> all;
    for (const auto &device : network.devices) {
        const std::string &plugin = device->plugin.name;
        Carried &carried = all.emplace_back(Carried{
            .plugin = plugin == device->info.label ? plugin
                                                   : fmt::format("{} ({})", plugin, device->info.label),
            .count = device->messages,
            .bytes = device->bytes});
        network.directory.for_each([&](const Peer &peer) {
            for (const Link &link : peer.links) {
                if (&link.device != device.get()) { continue; }
                carried.count += link.messages;
                carried.bytes += link.bytes;
            }
        });
    }
    for (const CollPlugin &coll : collectives.plugins) {
        if (coll.calls > 0) { all.push_back({coll.plugin->name, coll.calls, coll.bytes, true}); }
    }
    return all;
}

void report_traffic(Collectives &collectives) {
    const uint64_t rank = collectives.network.card.name.rank;
    for (const auto &[plugin, count, bytes, is_collective] : carried_by_plugins(collectives)) {
        print_line(is_collective ? fmt::format("rank {}: the {} collectives took {} calls, {} bytes",
                                               rank, plugin, count, bytes)
                                 : fmt::format("rank {}: {} sent {} messages, {} bytes", rank, plugin,
                                               count, bytes));
    }
}

} // namespace weft
