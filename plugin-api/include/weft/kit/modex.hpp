// Turns a C++ class into a modex's function table.
//
//   class Modex {
//       Modex(const weft_host &, weft_job_info &);              // throws Declined if not its launch
//       void put(const char *key, weft_bytes value);
//       void fence();                                           // starts one
//       bool progress();                                        // true when the fence or spawn is over
//       const std::string *get(uint32_t rank, const char *key); // nullptr if there is none
//
//       void abort(int status, const char *message);            // optional
//       void spawn(const weft_spawn_request &);                 // optional; starts one
//       static const void *extension(std::string_view name);    // optional
//   };
//
// All but the destructor may throw. Ranks, keys and sizes have been checked against the ABI's limits.
#pragma once

#include <weft/plugin/modex.h>

#include <cstring>
#include <string>
#include <weft/kit/plugin.hpp>
#include <weft/kit/task.hpp>

namespace weft::kit {

template <class Modex> class ModexTable {
    struct Instance {
        const weft_host &host;
        weft_job_info info{};
        Modex modex;

        explicit Instance(const weft_host &services) : host(services), modex(services, info) {}
    };

    template <class Body> static weft_result call(weft_modex *modex, Body &&body) {
        Instance &self = *reinterpret_cast<Instance *>(modex);
        return guarded(self.host, [&] { return body(self); });
    }

    static weft_result advance(Instance &self) { return self.modex.progress() ? WEFT_OK : WEFT_BUSY; }

    static constexpr void add_required(weft_modex_ops &ops) {
        ops.open = [](const weft_host *host, weft_modex **modex, weft_job_info *info) {
            return guarded(*host, [&] {
                auto *self = new Instance(*host);
                // An older host's struct is shorter than ours.
                self->info.size = info->size;
                std::memcpy(info, &self->info, std::min(info->size, sizeof *info));
                *modex = reinterpret_cast<weft_modex *>(self);
                return WEFT_OK;
            });
        };
        ops.close = [](weft_modex *modex) {
            delete reinterpret_cast<Instance *>(modex);
            frame_pool.clear();
        };
        ops.put = [](weft_modex *modex, const char *key, weft_bytes value) {
            return call(modex, [&](Instance &self) {
                if (std::strlen(key) > WEFT_MAX_MODEX_KEY || value.size > WEFT_MAX_MODEX_VALUE) {
                    throw std::length_error("a key or value is longer than a modex allows");
                }
                self.modex.put(key, value);
                return WEFT_OK;
            });
        };
        ops.fence = [](weft_modex *modex) {
            return call(modex, [](Instance &self) {
                self.modex.fence();
                return advance(self);
            });
        };
        ops.progress = [](weft_modex *modex) { return call(modex, advance); };
        ops.get = [](weft_modex *modex, uint32_t rank, const char *key, weft_bytes *value) {
            return call(modex, [&](Instance &self) {
                const bool possible = rank < self.info.ranks && std::strlen(key) <= WEFT_MAX_MODEX_KEY;
                const std::string *found = possible ? self.modex.get(rank, key) : nullptr;
                if (found == nullptr) {
                    throw Declined("rank " + std::to_string(rank) + " put no value for " + key);
                }
                *value = {found->data(), found->size()};
                return WEFT_OK;
            });
        };
    }

    static constexpr void add_optional(weft_modex_ops &ops) {
        if constexpr (requires { &Modex::abort; }) {
            ops.abort = [](weft_modex *modex, int status, const char *message) {
                call(modex, [&](Instance &self) {
                    self.modex.abort(status, message != nullptr ? message : "");
                    return WEFT_OK;
                });
            };
        }
        if constexpr (requires { &Modex::spawn; }) {
            ops.spawn = [](weft_modex *modex, const weft_spawn_request *request) {
                return call(modex, [&](Instance &self) {
                    self.modex.spawn(*request);
                    return advance(self);
                });
            };
        }
    }

public:
    static constexpr weft_modex_ops make() {
        weft_modex_ops ops{};
        ops.size = sizeof ops;
        add_required(ops);
        add_optional(ops);
        ops.extension = extensions_of<Modex>();
        return ops;
    }
};

template <class Modex> inline constexpr weft_modex_ops modex_ops = ModexTable<Modex>::make();

/// The value for weft_plugin_v1.
template <class Modex> constexpr weft_plugin modex(const Identity &identity) {
    return describe(WEFT_KIND_MODEX, identity, &modex_ops<Modex>);
}

} // namespace weft::kit
