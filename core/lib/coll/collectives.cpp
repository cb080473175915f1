#include "coll/collectives.hpp"

namespace weft {

Collectives::Collectives(Communicators &below)
    : communicators(below), messenger(below.messenger), network(messenger.network),
      engine(network.engine), bell(engine, network.card), inquiries(below) {}

void Collectives::make_team(Comm &comm) { comm.team = std::make_unique<Team>(*this, comm); }

const std::string &Collectives::manifest() {
    if (manifest_) { return *manifest_; }
    for (Plugin *plugin : network.catalog.usable(WEFT_KIND_COLL)) {
        CollPlugin &coll = plugins.emplace_back(coll_services(*plugin->services), plugin,
                                                plugin->library->ops<weft_coll_ops>());
        if (coll.ops.open(&coll, &coll.handle) != WEFT_OK) {
            plugin->problem = plugin->services->take_reason();
            plugins.pop_back();
        }
    }
    return manifest_.emplace(write_manifest(plugins));
}

void Collectives::close() {
    assert(communicators.all().empty());
    for (const CollPlugin &coll : plugins) { coll.ops.close(coll.handle); }
    plugins.clear();
    bell.close();
}

} // namespace weft
