// The API of counters and settings.
#include <algorithm>

#include "api/edge.hpp"

using namespace weft;

namespace {

template <class Measure> uint64_t sum_over_links(Network &network, Measure measure) {
    uint64_t sum = 0;
    network.directory.for_each([&](const Peer &peer) {
        for (const Link &link : peer.links) { sum += std::invoke(measure, link); }
    });
    return sum;
}

/// A device has the counts of the links that have ended.
uint64_t total_sent(Network &network, uint64_t Device::*past, uint64_t Link::*present) {
    uint64_t sum = sum_over_links(network, present);
    for (const auto &device : network.devices) { sum += *device.*past; }
    return sum;
}

uint64_t read_counter(Job &own, weft_counter counter) {
    Network &network = own.network;
    switch (counter) {
    case WEFT_MESSAGES_SENT: return total_sent(network, &Device::messages, &Link::messages);
    case WEFT_BYTES_SENT: return total_sent(network, &Device::bytes, &Link::bytes);
    case WEFT_PROGRESS_TURNS: return network.engine.turns;
    case WEFT_LINKS:
        return sum_over_links(network, [](const Link &link) { return link.state == Link::State::up; });
    case WEFT_POSTED_RECEIVES: return own.messenger.matcher.receives().size();
    case WEFT_UNEXPECTED_MESSAGES: return own.messenger.matcher.messages().size();
    }
    throw Error(WEFT_ERR_ARGUMENT, "counter {} is unknown", static_cast<int>(counter));
}

std::vector<Setting> list_settings(const Settings &settings, Catalog &catalog) {
    std::vector<Setting> all = settings.core();
    for (const Plugin &plugin : catalog.plugins()) {
        if (!plugin.usable()) { continue; }
        std::ranges::copy(plugin.services->settings(), std::back_inserter(all));
    }
    std::erase_if(all, [](const Setting &setting) { return setting.secret; });
    return all;
}

/// As a job would find them that began now. Throws an Error if one is not valid.
std::vector<Setting> foresee_settings(const Overrides &overrides) {
    const Settings settings(own_folder(), overrides);
    Catalog catalog(settings, Catalog::Purpose::job);
    return list_settings(settings, catalog);
}

std::vector<Setting> &listed_settings() {
    auto &listed = process->listed_settings;
    if (!listed) {
        listed = process->in_job ? list_settings(job().settings, job().catalog)
                                 : foresee_settings(process->overrides);
    }
    return *listed;
}

Setting &setting_at(int index) {
    std::vector<Setting> &all = listed_settings();
    if (static_cast<size_t>(index) >= all.size()) {
        throw Error(WEFT_ERR_ARGUMENT, "there is no setting {}, but {} in all", index, all.size());
    }
    return all[index];
}

} // namespace

weft_error weft_traffic_to(weft_comm *comm, int rank, weft_traffic *traffic) {
    return locked([&] {
        check_rank(required(comm), "rank", rank, required(comm).target_count);
        required(traffic, "the place for the counters") = comm->target(rank).traffic();
    });
}

weft_error weft_counter_read(weft_counter counter, uint64_t *value) {
    return locked([&] {
        required(value, "the place for the value") = process->in_job ? read_counter(job(), counter) : 0;
    });
}

int weft_is_profiling() { return process->in_job && job().profile ? 1 : 0; }

weft_error weft_profile_add(const char *function, uint64_t calls, uint64_t bytes, double seconds) {
    return locked([&] {
        if (auto &profile = require_job().profile) {
            profile->add_function(&required(function, "the name"), calls, bytes, seconds);
        }
    });
}

weft_error weft_setting_count(int *count) {
    return locked([&] {
        required(count, "the place for the count") = static_cast<int>(listed_settings().size());
    });
}

weft_error weft_setting_get(int index, weft_setting *setting) {
    return locked([&] {
        const Setting &own = setting_at(index);
        required(setting, "the place for the setting") = {
            own.name.c_str(), own.help.c_str(), own.text.c_str(), own.number, own.is_number ? 1 : 0};
    });
}

weft_error weft_setting_set(int index, const char *text) {
    return locked([&] {
        Setting &setting = setting_at(index);
        if (process->ever_joined) {
            throw Error(WEFT_ERR_STATE, "{} can be set only before weft_init", setting.name);
        }
        Overrides overrides = process->overrides;
        overrides[setting.name] = &required(text, "the text");
        const std::vector<Setting> fresh = foresee_settings(overrides);
        const auto changed = std::ranges::find(fresh, setting.name, &Setting::name);
        if (changed == fresh.end()) {
            throw Error(WEFT_ERR_SETTING, "the plugin of {} has been left out", setting.name);
        }
        setting.text = changed->text;
        setting.number = changed->number;
        process->overrides = std::move(overrides);
    });
}
