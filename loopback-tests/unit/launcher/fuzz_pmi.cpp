#include "fuzz.hpp"
#include "job/pmi_server.hpp"

using namespace weft::run;

namespace {

struct Listener final : PmiServer::Events {
    void pmi_reply(uint32_t, std::string lines) override {
        // A second line would put the client out of step.
        if (!lines.starts_with("put_ranks2hosts") && lines.find('\n') != lines.size() - 1) { abort(); }
    }
    void pmi_spawn(uint32_t, SpawnRequest request) override {
        if (request.contexts.at(0).ranks < 1) { abort(); }
    }
    void pmi_session(uint32_t, bool) override {}
    void pmi_abort(uint32_t, int, std::string_view) override {}
    void pmi_barrier_failed(uint32_t) override {}
    void pmi_warning(uint32_t, const std::string &) override {}
};

} // namespace

/// Two clients take turns at each "|".
void parse(std::string_view input) {
    Listener listener;
    PmiServer server(listener);
    server.add_job({"k", {"a", "b"}, {0, 1}}, 1, {0, 0});
    uint32_t client = 1;
    for (const std::string_view piece : split(input, "|")) {
        if (piece == "exit") { server.remove(client); }
        server.receive(client, piece);
        client = 3 - client;
    }
}
