// usage: relink PLUGIN_FILE
//
// Opens a transport twice in one process, and lets the link between the two fail at one end only, as
// after a fault that the other end never saw. It prints each step that went as it must.
#include <dlfcn.h>
#include <sys/random.h>
#include <unistd.h>
#include <weft/plugin/transport.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

namespace {

using namespace std::chrono_literals;

void require(bool holds, const char *what) {
    if (holds) { return; }
    fprintf(stderr, "expected %s\n", what);
    exit(1);
}

void explain_nothing(const weft_host * /*host*/, const char * /*format*/, ...) {}
void log_nothing(const weft_host * /*host*/, weft_log_level /*level*/, const char * /*format*/, ...) {}

/// From the user's variables, as a host would take them.
std::vector<weft_value> values_of(const weft_plugin &plugin) {
    std::vector<weft_value> values;
    for (uint32_t i = 0; i < plugin.parameter_count; ++i) {
        const weft_parameter &parameter = plugin.parameters[i];
        std::string name = std::string("WEFT_TRANSPORT_") + plugin.name + "_" + parameter.name;
        std::ranges::transform(name, name.begin(), toupper);
        const char *text =
            getenv(name.c_str()) != nullptr ? getenv(name.c_str()) : parameter.default_value;
        char *unit = nullptr;
        const int64_t number = strtoll(text, &unit, 10); // Each choice's default is its first.
        values.push_back({text, number << (*unit == 'K' ? 10 : *unit == 'G' ? 30 : 0)});
    }
    return values;
}

/// One process, as the plugin sees it. It is also the host's handle for its one link.
struct End : weft_transport_host {
    End(const weft_plugin &plugin, const weft_host &services, uint64_t rank)
        : weft_transport_host(), ops(*static_cast<const weft_transport_ops *>(plugin.ops)) {
        size = sizeof(weft_transport_host);
        base = &services;
        self = {1, rank};
        scopes = WEFT_SCOPE_HOST;
        sign = [](const weft_transport_host *, const weft_peer *, weft_bytes, uint8_t *proof) {
            std::memset(proof, 1, 16);
        };
        accepted = [](const weft_transport_host *host, weft_name, weft_link *made) {
            auto &end = *const_cast<End *>(static_cast<const End *>(host));
            require(end.link == nullptr, "one link at most");
            end.link = made;
            end.is_up = true;
            return end.as_peer();
        };
        connected = [](weft_peer *peer) { from(peer).is_up = true; };
        receive = [](weft_peer *peer, const void *, size_t) { ++from(peer).messages; };
        flushed = [](weft_peer *) {};
        completed = [](weft_peer *peer, void *, weft_result) { --from(peer).transfers; };
        ended = [](weft_peer *peer, const char *) { from(peer).has_ended = true; };
        info.size = sizeof info;
        require(ops.open(this, 0, &device, &info) == WEFT_OK, "a device");
    }
    End(const End &) = delete;
    ~End() { ops.close(device); }

    static End &from(weft_peer *peer) { return *reinterpret_cast<End *>(peer); }
    weft_peer *as_peer() { return reinterpret_cast<weft_peer *>(this); }

    void turn() {
        ops.progress(device, WEFT_PROGRESS_FULL);
        if (!std::exchange(has_ended, false)) { return; }
        require(transfers == 0, "`completed` before `ended`");
        require(ops.disconnect(device, std::exchange(link, nullptr)) == WEFT_OK,
                "to disconnect at once");
        is_up = false;
    }

    void dial(End &other) {
        const weft_dial wanted{sizeof wanted, as_peer(), other.self, other.info.address,
                               WEFT_SCOPE_HOST};
        require(ops.connect(device, &wanted, &link) == WEFT_OK, "a dial");
    }

    bool send() {
        const weft_result result = ops.send(device, link, "x", 1, nullptr, 0, 0);
        return result == WEFT_OK || result == WEFT_HELD;
    }

    weft_region *enrol(std::string &buffer, uint32_t access, weft_key &key) {
        const weft_memory memory{sizeof memory, buffer.data(), buffer.size(), access, WEFT_MEMORY_HOST};
        weft_region *region = nullptr;
        require(ops.register_memory(device, &memory, &region, &key) == WEFT_OK, "a region");
        return region;
    }

    /// A key that covers nothing ends the link here, with no word to the peer.
    void break_link() {
        const weft_key key{};
        const weft_transfer transfer{sizeof transfer, nullptr, 1, nullptr, &key, 0, 0, nullptr};
        require(ops.get(device, link, &transfer) == WEFT_FAILED, "a bad key to fail");
    }

    const weft_transport_ops &ops;
    weft_device *device = nullptr;
    weft_device_info info{};
    weft_link *link = nullptr;
    bool is_up = false;
    bool has_ended = false;
    int messages = 0;
    int transfers = 0;
};

template <class Condition>
bool run_until(std::initializer_list<End *> ends, std::chrono::milliseconds most, Condition is_met) {
    for (const auto stop = std::chrono::steady_clock::now() + most; !is_met(); usleep(500)) {
        if (std::chrono::steady_clock::now() > stop) { return false; }
        for (End *end : ends) { end->turn(); }
    }
    return true;
}

template <class Condition> void await(End &a, End &b, const char *what, Condition is_met) {
    require(run_until({&a, &b}, 40s, is_met), what);
}

void link_up(End &a, End &b) {
    a.dial(b);
    await(a, b, "a link", [&] { return a.is_up; });
    const int sent = b.messages + 1;
    await(a, b, "room to send", [&] { return a.send(); });
    await(a, b, "a message on the new link", [&] { return b.messages == sent; });
}

void lose_link(End &a, End &b) {
    a.break_link();
    await(a, b, "`ended` where the link failed", [&] { return a.link == nullptr; });
}

/// `b` stands still for longer than TIMEOUT, and could then still answer the `get`.
void abandon_transfer(End &a, End &b) {
    std::string source(100'000, 's');
    std::string target(source.size(), 't');
    weft_key key{};
    weft_region *into = a.enrol(target, WEFT_ACCESS_LOCAL_WRITE, key);
    weft_region *from = b.enrol(source, WEFT_ACCESS_REMOTE_READ, key);
    const weft_transfer transfer{sizeof transfer, target.data(), target.size(), into, &key, 0, 0,
                                 nullptr};
    await(a, b, "room for a `get`", [&] { return a.ops.get(a.device, a.link, &transfer) == WEFT_OK; });
    ++a.transfers;

    a.break_link();
    run_until({&a}, 2s, [&] { return a.link == nullptr; });
    await(a, b, "`ended` once the peer goes on", [&] { return a.link == nullptr; });
    a.ops.deregister_memory(a.device, into);
    std::ranges::fill(target, 't');
    require(!run_until({&a, &b}, 300ms, [&] { return target.find('s') != std::string::npos; }),
            "no write to the buffer of a `get` that is over");
    b.ops.deregister_memory(b.device, from);
}

} // namespace

int main(int argc, char **argv) {
    void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : nullptr;
    require(library != nullptr, "a plugin's file");
    const auto &plugin = *static_cast<const weft_plugin *>(dlsym(library, "weft_plugin_v1"));
    const std::vector<weft_value> values = values_of(plugin);
    weft_host services{};
    services.size = sizeof services;
    services.values = values.data();
    services.requested = 1;
    services.explain = explain_nothing;
    services.log = log_nothing;
    services.random = [](void *bytes, size_t size) {
        require(getrandom(bytes, size, 0) > 0, "chance");
    };
    End a(plugin, services, 0);
    End b(plugin, services, 1);

    link_up(a, b);
    lose_link(a, b);
    link_up(a, b);
    puts("dialled again");

    lose_link(a, b);
    await(a, b, "room to send", [&] { return b.link == nullptr || b.send(); });
    await(a, b, "`ended` at the other end after a send", [&] { return b.link == nullptr; });
    link_up(b, a);
    puts("the other end noticed");

    abandon_transfer(a, b);
    puts("the buffer stayed untouched");
}
