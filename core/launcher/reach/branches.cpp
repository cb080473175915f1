#include "reach/branches.hpp"

#include <algorithm>
#include <cmath>

#include "plan/node_list.hpp"

namespace weft::run {

Words Branching::encode() const {
    Words words = {std::to_string(launch_seconds), std::to_string(fanout)};
    for (const Target &target : targets) {
        words.insert(words.end(), {std::to_string(target.host), std::to_string(target.command.size())});
        words.insert(words.end(), target.command.begin(), target.command.end());
    }
    return words;
}

Branching Branching::decode(const Words &words) {
    auto next = words.begin();
    const auto take = [&](int64_t least, int64_t most) {
        if (next == words.end()) { refuse("a branching with too few words"); }
        return number(*next++, "a field of a branching", least, most);
    };
    Branching branching{.launch_seconds = static_cast<int>(take(1, INT32_MAX)),
                        .fanout = static_cast<size_t>(take(1, max_hosts))};
    while (next != words.end()) {
        const auto host = static_cast<uint32_t>(take(0, max_hosts));
        const int64_t length = take(1, words.end() - next - 1);
        branching.targets.push_back({host, Words(next, next + length)});
        next += length;
    }
    return branching;
}

void Branches::add(uint32_t host, std::string name, const Carrier::Maker &make, int launch_seconds) {
    Branch &branch = branches_.emplace_back();
    branch.host = host;
    ways_[host] = &branch;
    branch.link.emplace(loop_, std::move(name), make, launch_seconds,
                        [this, &branch](Message message) { receive(branch, std::move(message)); });
}

void Branches::add(const Branching::Target &target, int launch_seconds, const Environment &local,
                   const Environment &launchers) {
    const std::string &program = target.command[0];
    add(target.host, program == "/bin/sh" ? "the launch agent" : program,
        by_command(loop_, target.command, local), launch_seconds);
    send({Kind::environment, 0, pack(assignments(launchers)), target.host});
}

void Branches::grow(const Branching &branching, const Environment &local,
                    const Environment &launchers) {
    const auto &targets = branching.targets;
    // Shares as large as they are many keep the tree low, and let each cache serve many hosts.
    const auto root = static_cast<size_t>(std::ceil(std::sqrt(targets.size())));
    const size_t shares =
        targets.size() <= branching.fanout ? targets.size() : std::min(branching.fanout, root);
    for (size_t share = 0; share < shares; ++share) {
        const auto first = targets.begin() + static_cast<ptrdiff_t>(share * targets.size() / shares);
        const auto last =
            targets.begin() + static_cast<ptrdiff_t>((share + 1) * targets.size() / shares);
        add(*first, branching.launch_seconds, local, launchers);
        const Branching rest{branching.launch_seconds, branching.fanout, {first + 1, last}};
        for (const Branching::Target &target : rest.targets) { ways_[target.host] = &branches_.back(); }
        send({Kind::reach, 0, pack(rest.encode()), first->host});
    }
}

void Branches::send(Message message) {
    if (message.host == Message::all_hosts) {
        for (Branch &branch : branches_) { branch.link->send(message); }
    } else if (const auto way = ways_.find(message.host); way != ways_.end()) {
        if (way->second->host == message.host) { message.host = Message::next_host; }
        way->second->link->send(message);
    }
}

void Branches::receive(const Branch &branch, Message message) {
    if (message.host == Message::next_host) { message.host = branch.host; }
    const auto way = ways_.find(message.host);
    if (way == ways_.end()) { refuse("a message from a host that is not below it"); }
    if (way->second != &branch) { return; } // It has been reached in another way since.
    receiver_(message);
    if (message.kind != Kind::lost || message.host != branch.host) { return; }
    for (const auto &[host, through] : std::map(ways_)) {
        if (through == &branch && host != branch.host) {
            receiver_({Kind::lost, 0, "lost the host through which it was reached", host});
        }
    }
}

void Branches::finish() {
    for (Branch &branch : branches_) { branch.link->finish(); }
}

void Branches::cut_off(const std::string &cause) {
    for (Branch &branch : branches_) { branch.link->cut_off(cause); }
}

void Branches::on_exit(pid_t pid, int status) {
    for (Branch &branch : branches_) { branch.link->on_exit(pid, status); }
}

bool Branches::have_ended() const {
    return std::ranges::all_of(branches_,
                               [](const Branch &branch) { return branch.link->has_ended(); });
}

} // namespace weft::run
