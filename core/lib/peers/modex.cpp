#include "peers/modex.hpp"

#include <utility>

#include "peers/frame.hpp"
#include "progress/lock.hpp"

namespace weft {

Modex::Modex(Catalog &catalog) {
    for (Plugin *candidate : catalog.usable(WEFT_KIND_MODEX)) {
        plugin_ = candidate;
        ops_ = plugin_->library->ops<weft_modex_ops>();
        info_ = {};
        info_.size = sizeof info_;
        const weft_result result = ops_.open(plugin_->services.get(), &handle_, &info_);
        if (result == WEFT_DECLINED) {
            plugin_->problem = plugin_->services->take_reason();
            continue;
        }
        if (result != WEFT_OK) { throw failure(WEFT_ERR_LAUNCHER); }
        if (info_.name == nullptr || info_.rank >= info_.ranks || info_.ranks > wire::max_ranks) {
            throw Error(WEFT_ERR_LAUNCHER, "modex {}: rank {} of {} is not a place in a job",
                        plugin_->name, info_.rank, info_.ranks);
        }
        return;
    }

    std::string reasons;
    for (const Plugin &plugin : catalog.plugins()) {
        if (plugin.kind != WEFT_KIND_MODEX || plugin.hidden) { continue; }
        reasons += fmt::format("\n  {}: {}", plugin.name, plugin.problem);
    }
    throw Error(WEFT_ERR_LAUNCHER, "no modex plugin can start this job{}\n  {}", reasons,
                reasons.empty() ? "None is installed: see weft-info."
                                : "Start it with weftrun, or with srun --mpi=pmix or --mpi=pmi2.");
}

Error Modex::failure(weft_error error) const {
    return {error, "modex {}: {}", plugin_->name, plugin_->services->take_reason()};
}

void Modex::close() {
    const std::lock_guard alone(calling_);
    ops_.close(std::exchange(handle_, nullptr));
    ops_.abort = nullptr;
}

void Modex::put(const char *key, std::string_view value) {
    const std::lock_guard alone(calling_);
    if (ops_.put(handle_, key, {value.data(), value.size()}) != WEFT_OK) {
        throw failure(WEFT_ERR_LAUNCHER);
    }
}

std::string Modex::get(uint32_t rank, const char *key) {
    const std::lock_guard alone(calling_);
    weft_bytes value{};
    const weft_result result = ops_.get(handle_, rank, key, &value);
    if (result == WEFT_DECLINED) { throw Error(WEFT_ERR_LAUNCHER, "it published no {}", key); }
    if (result != WEFT_OK) { throw failure(WEFT_ERR_LAUNCHER); }
    return {static_cast<const char *>(value.data), value.size};
}

void Modex::abort(int status, const char *message) {
    // If a call is stuck or was interrupted, the launcher learns of the end from the exit instead.
    if (!lock_within(calling_, std::chrono::seconds(1))) { return; }
    if (ops_.abort != nullptr) { ops_.abort(handle_, status, message); }
}

void Modex::start_fence() {
    const std::lock_guard alone(calling_);
    state_ = ops_.fence(handle_);
}

void Modex::start_spawn(const weft_spawn_request &request) {
    if (ops_.spawn == nullptr) {
        throw Error(WEFT_ERR_SPAWN,
                    "the modex {} cannot spawn; start the job with weftrun and the modex pmi",
                    plugin_->name);
    }
    const std::lock_guard alone(calling_);
    state_ = ops_.spawn(handle_, &request);
}

bool Modex::poll() {
    const std::lock_guard alone(calling_);
    if (busy()) { state_ = ops_.progress(handle_); }
    return !busy();
}

void Modex::check(weft_error error) const {
    if (state_ != WEFT_OK) { throw failure(error); }
}

} // namespace weft
