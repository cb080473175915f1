#include "job/agents.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

namespace weft::run {

Agents::Agents(EventLoop &loop, const Options &options, const Request &request,
               const Environment &environment, const Install &install, Handlers handlers)
    : loop_(loop), options_(options), request_(request), environment_(environment), install_(install),
      handlers_(std::move(handlers)) {}

void Agents::start(const std::vector<uint32_t> &hosts) {
    for (const uint32_t host : hosts) {
        if (!links_.contains(host)) { start_one(host); }
    }
}

void Agents::start_one(uint32_t host) {
    const auto on_message = [this, host](const Message &message) {
        if (message.kind == Kind::out || message.kind == Kind::err) { owed_credit_.insert(host); }
        handlers_.message(host, message);
    };
    Link::Handlers handlers{.message = on_message,
                            .remark = std::bind_front(handlers_.remark, host),
                            .lost = std::bind_front(handlers_.lost, host)};
    const Words command =
        agent_command(request_.hosts[host], request_.scheduler, options_.launch_agent, install_.self());
    links_.try_emplace(host, loop_, command, environment_, options_.launch_seconds,
                       std::move(handlers));
    if (!command.empty()) { send(host, Kind::environment, 0, pack(assignments(environment_))); }
}

void Agents::send(uint32_t host, Kind kind, uint32_t process, std::string payload) {
    assert(links_.contains(host));
    links_.at(host).send(kind, process, std::move(payload));
}

void Agents::send(const Rank &rank, Kind kind, std::string payload) {
    send(rank.place.host, kind, rank.id, std::move(payload));
}

void Agents::send_to_all(Kind kind, const std::string &payload) {
    for (auto &[host, link] : links_) { link.send(kind, 0, payload); }
}

void Agents::signal(const Rank &rank, int number) {
    send(rank, Kind::signal, pack({std::to_string(number)}));
}

void Agents::signal_all(int number) { send_to_all(Kind::signal, pack({std::to_string(number)})); }

void Agents::renew_credit() {
    for (const uint32_t host : std::exchange(owed_credit_, {})) { links_.at(host).renew_credit(); }
}

void Agents::reap() {
    for (auto &[host, link] : links_) { link.reap(); }
}

void Agents::finish() {
    for (auto &[host, link] : links_) { link.finish(); }
}

void Agents::cut_off(const std::string &cause) {
    for (auto &[host, link] : links_) { link.cut_off(cause); }
}

bool Agents::is_lost(uint32_t host) const { return links_.contains(host) && links_.at(host).is_lost(); }

bool Agents::have_ended() const {
    return std::all_of(links_.begin(), links_.end(),
                       [](const auto &entry) { return entry.second.has_ended(); });
}

} // namespace weft::run
