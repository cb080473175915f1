// The one modex plugin that serves this process.
#pragma once

#include <mutex>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "plugins/catalog.hpp"

namespace weft {

class Modex {
public:
    /// Opens the first plugin that does not decline. The others keep their reason as their `problem`.
    explicit Modex(Catalog &catalog);
    Modex(const Modex &) = delete;
    Modex &operator=(const Modex &) = delete;

    /// Without this call, the launcher takes the process's end for a failure.
    void close();

    [[nodiscard]] const weft_job_info &info() const { return info_; }
    [[nodiscard]] const Plugin &plugin() const { return *plugin_; }

    void put(const char *key, std::string_view value);
    std::string get(uint32_t rank, const char *key);

    /// Any thread may call it, without the lock.
    void abort(int status, const char *message);

    /// These start what `poll` finishes. Until then the modex is busy, and takes no other request.
    void start_fence();
    void start_spawn(const weft_spawn_request &request);

    /// True when it is over. `check` then throws if it failed.
    bool poll();
    void check(weft_error error) const;
    [[nodiscard]] bool busy() const { return state_ == WEFT_BUSY; }

private:
    [[nodiscard]] Error failure(weft_error error) const;

    std::mutex calling_; ///< Keeps `abort` apart from the other calls into the plugin.
    Plugin *plugin_ = nullptr;
    weft_modex_ops ops_{};
    weft_modex *handle_ = nullptr;
    weft_job_info info_{};
    weft_result state_ = WEFT_OK;
};

} // namespace weft
