// Turns a C++ class into a collective plugin's function table. One is made for each communicator.
//
//   class Mine : public kit::Module {
//   public:
//       using Module::Module;
//       static constexpr uint64_t offers = kit::offer(WEFT_COLL_BARRIER);
//       static const char *refusal(const weft_team &);   // why it declines the team, or null
//       weft_result start(weft_call &call) { return launch(call, barrier(comm(call))); }
//   };
//
// A class that does without a Task defines `progress` and `abandon` too. `arm` and `extension` are
// offered if the class has them. `start` and `progress` may throw.
#pragma once

#include <weft/plugin/coll.h>

#include <weft/kit/coll_comm.hpp>
#include <weft/kit/plugin.hpp>

namespace weft::kit {

template <class... Operations> constexpr uint64_t offer(Operations... operations) {
    return (WEFT_OFFER(operations) | ...);
}

inline constexpr uint64_t every_operation = 2 * WEFT_OFFER(WEFT_COLL_EXSCAN) - 1;

class Module {
public:
    Module(const weft_coll_host &host, const weft_team &team) : host_(host), team_(team) {}

    [[nodiscard]] const weft_coll_host &host() const { return host_; }
    [[nodiscard]] const weft_team &team() const { return team_; }

    static weft_result progress(weft_call &call) {
        // Moved out while it runs, so that it is freed when it ends or throws.
        Task task = std::move(task_of(call));
        if (task.poll()) { return WEFT_OK; }
        task_of(call) = std::move(task);
        return WEFT_BUSY;
    }

    static void abandon(weft_call &call) { task_of(call) = {}; }

protected:
    [[nodiscard]] Comm comm(weft_call &call) const { return {host_, team_, call}; }

    /// See weft_coll_host::subteam.
    [[nodiscard]] const weft_team &subteam(std::span<const int32_t> ranks, uint32_t label) const {
        const auto count = static_cast<int32_t>(ranks.size());
        const weft_team *part = host_.subteam(&team_, ranks.data(), count, label);
        if (part == nullptr) { throw std::runtime_error("the host could not make a subteam"); }
        return *part;
    }

    /// Makes `task` the call's work, and runs it as far as it goes.
    static weft_result launch(weft_call &call, Task task) {
        new (&call.state) Task(std::move(task));
        return progress(call);
    }

private:
    // The task lives in the call, since a nested call can come to the same module.
    static_assert(sizeof(Task) == sizeof(weft_call::state));
    static Task &task_of(weft_call &call) {
        return *std::launder(reinterpret_cast<Task *>(&call.state));
    }

    const weft_coll_host &host_;
    const weft_team &team_;
};

template <class Derived> class CollTable {
    static Derived &self(weft_module *module) { return *reinterpret_cast<Derived *>(module); }

    // All state is in the modules, so the opened plugin is just its host.
    static weft_result open(const weft_coll_host *host, weft_coll **coll) {
        *coll = reinterpret_cast<weft_coll *>(const_cast<weft_coll_host *>(host));
        return WEFT_OK;
    }

    static weft_result attach(weft_coll *coll, const weft_team *team, weft_module **module,
                              uint64_t *offers) {
        const auto &host = *reinterpret_cast<const weft_coll_host *>(coll);
        // Declining is routine, and a process's first exception is slow.
        if (const char *reason = Derived::refusal(*team)) {
            host.base->explain(host.base, "%s", reason);
            return WEFT_DECLINED;
        }
        return guarded(*host.base, [&] {
            *module = reinterpret_cast<weft_module *>(new Derived(host, *team));
            *offers = Derived::offers;
            return WEFT_OK;
        });
    }

public:
    static constexpr weft_coll_ops make() {
        weft_coll_ops ops{};
        ops.size = sizeof ops;
        ops.open = open;
        ops.close = [](weft_coll * /*coll*/) {
            frame_pool.clear();
            scratch_pool.clear();
        };
        ops.attach = attach;
        ops.detach = [](weft_module *module) { delete &self(module); };
        ops.start = [](weft_module *module, weft_call *call) {
            return guarded(*self(module).host().base, [&] { return self(module).start(*call); });
        };
        ops.progress = [](weft_module *module, weft_call *call) {
            return guarded(*self(module).host().base, [&] { return self(module).progress(*call); });
        };
        ops.abandon = [](weft_module *module, weft_call *call) noexcept {
            self(module).abandon(*call);
        };
        if constexpr (requires { &Derived::arm; }) {
            ops.arm = [](weft_module *module, weft_call * /*call*/) noexcept {
                return self(module).arm();
            };
        }
        ops.extension = extensions_of<Derived>();
        return ops;
    }
};

template <class Derived> inline constexpr weft_coll_ops coll_ops = CollTable<Derived>::make();

/// The value for weft_plugin_v1.
template <class Derived> constexpr weft_plugin coll(const Identity &identity) {
    return describe(WEFT_KIND_COLL, identity, &coll_ops<Derived>);
}

} // namespace weft::kit
