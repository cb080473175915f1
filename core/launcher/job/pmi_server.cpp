#include "job/pmi_server.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

#include "base/site_file.hpp"
#include "plan/node_list.hpp"

namespace weft::run {
namespace {

/// Clients read replies into buffers of 1024 bytes. Without a mapping they exchange host names.
constexpr size_t longest_mapping = 960;
constexpr size_t largest_spawn = size_t{1} << 20;
constexpr size_t most_warnings = 16;

std::string failure(std::string_view reply, std::string_view why, bool spaces = false) {
    std::string message(why.substr(0, 800));
    std::replace_if(
        message.begin(), message.end(), [](unsigned char c) { return c <= ' '; }, spaces ? ' ' : '_');
    return fmt::format("cmd={} rc=-1 msg={}", reply, message);
}

/// PMI-1 has no quoting. Clients write a put's value or an abort's message last, so these may hold
/// anything. A value that comes before its key has to end where the next field begins.
Fields parse_request(std::string_view line) {
    if (line.ends_with('\r')) { line.remove_suffix(1); }
    Fields put(line, "value");
    if (put["cmd"] == "put" && !put["kvsname"].empty() && !put["key"].empty()) { return put; }
    return {line, "message"};
}

/// The reply to Intel MPI's get_ranks2hosts: two lines, and no "cmd=".
std::string ranks_to_hosts(const PmiJob &job) {
    Words ranks(job.hosts.size());
    for (size_t rank = 0; rank < job.host_of_rank.size(); ++rank) {
        ranks[job.host_of_rank[rank]] += fmt::format("{},", rank);
    }
    std::string list;
    for (size_t i = 0; i < ranks.size(); ++i) {
        list += fmt::format("{} {} {} ", job.hosts[i].size(), job.hosts[i], ranks[i]);
    }
    // The length counts the newline, and a C string's terminator.
    return fmt::format("put_ranks2hosts {} {}\n{}", list.size() + 2, ranks.size(), list);
}

/// The shortest start of `hosts` that the rest repeats.
std::vector<int> first_round(const std::vector<int> &hosts) {
    std::vector<size_t> border(hosts.size()); // The longest proper start that also ends at each place.
    for (size_t i = 1, length = 0; i < hosts.size(); border[i++] = length) {
        while (length > 0 && hosts[i] != hosts[length]) { length = border[length - 1]; }
        length += hosts[i] == hosts[length] ? 1 : 0;
    }
    return {hosts.begin(), hosts.end() - static_cast<ptrdiff_t>(border.back())};
}

/// The pairs KIND_key_0, KIND_val_0 and so on.
Environment numbered_pairs(const Environment &block, std::string_view kind) {
    Environment pairs;
    for (size_t i = 0;; ++i) {
        const auto key = block.find(fmt::format("{}_key_{}", kind, i));
        if (key == block.end()) { return pairs; }
        pairs[key->second] = value_of(block, fmt::format("{}_val_{}", kind, i));
    }
}

SpawnRequest parse_spawn(const std::vector<Environment> &blocks) {
    SpawnRequest request;
    for (const Environment &block : blocks) {
        const Environment info = numbered_pairs(block, "info");
        Context context{.argv = {value_of(block, "execname")},
                        .ranks =
                            number(value_of(block, "nprocs"), "the number of processes", 1, max_ranks),
                        .hosts = value_of(info, info.contains("hosts") ? "hosts" : "host"),
                        .directory = value_of(info, "wdir"),
                        .hostfile = value_of(info, "hostfile")};
        if (context.argv[0].empty()) { refuse("no program was named"); }
        // Most clients count arguments from 1.
        for (size_t i = block.contains("arg0") ? 0 : 1; block.contains(fmt::format("arg{}", i)); ++i) {
            context.argv.push_back(block.at(fmt::format("arg{}", i)));
        }
        request.contexts.push_back(std::move(context));
        request.preput.merge(numbered_pairs(block, "preput"));
    }
    return request;
}

} // namespace

std::string process_mapping(const std::vector<int> &host_of_rank) {
    struct Block {
        int first_host, hosts, ranks_on_each;
    };
    std::vector<Block> blocks;
    for (auto run = host_of_rank.begin(); run != host_of_rank.end();) {
        const auto end = std::find_if(run, host_of_rank.end(), [&](int host) { return host != *run; });
        const Block next{.first_host = *run, .hosts = 1, .ranks_on_each = static_cast<int>(end - run)};
        if (!blocks.empty() && blocks.back().ranks_on_each == next.ranks_on_each &&
            blocks.back().first_host + blocks.back().hosts == next.first_host) {
            ++blocks.back().hosts;
        } else {
            blocks.push_back(next);
        }
        run = end;
    }
    std::string text = "(vector";
    for (const Block &block : blocks) {
        text += fmt::format(",({},{},{})", block.first_host, block.hosts, block.ranks_on_each);
    }
    return text + ')';
}

void PmiServer::add_job(PmiJob job, uint32_t first, const std::vector<int> &programs) {
    std::string mapping = process_mapping(job.host_of_rank);
    // Clients repeat a mapping that is shorter than the job.
    if (mapping.size() > longest_mapping) { mapping = process_mapping(first_round(job.host_of_rank)); }
    if (mapping.size() <= longest_mapping) { job.store["PMI_process_mapping"] = std::move(mapping); }
    assert(!groups_.contains(job.name) && programs.size() == job.host_of_rank.size());
    Group &group = groups_[job.name];
    static_cast<PmiJob &>(group) = std::move(job);
    group.first = first;
    group.alive = programs.size();
    for (const int program : programs) {
        clients_.emplace(first++, Client{.group = &group, .program = program});
    }
}

void PmiServer::receive(uint32_t id, std::string_view bytes) {
    if (!clients_.contains(id)) { return; }
    Client &client = clients_.at(id);
    for (const std::string &line : client.lines.add(bytes)) {
        if (client.block) {
            add_to_spawn(id, client, line);
        } else if (const std::string reply = answer(id, client, line); !reply.empty()) {
            events_.pmi_reply(id, reply + '\n');
        }
    }
}

/// Empty if the reply comes later, or never.
std::string PmiServer::answer(uint32_t id, Client &client, std::string_view line) {
    const Fields fields = parse_request(line);
    const std::string_view command = fields["cmd"];
    Group &group = *client.group;

    if (command == "put" || command == "get") { return answer_store(&client, command, fields); }
    if (command == "publish_name" || command == "unpublish_name" || command == "lookup_name") {
        return answer_names(command, fields);
    }
    if (command == "get_maxes") {
        return "cmd=maxes kvsname_max=256 keylen_max=64 vallen_max=1024 rc=0";
    }
    if (command == "get_appnum") { return fmt::format("cmd=appnum appnum={} rc=0", client.program); }
    if (command == "get_my_kvsname") {
        return fmt::format("cmd=my_kvsname kvsname={} rc=0", group.name);
    }
    if (command == "get_universe_size") {
        return fmt::format("cmd=universe_size size={} rc=0", group.universe);
    }
    if (command == "get_ranks2hosts") { return ranks_to_hosts(group); }
    if (command == "init") {
        const bool spoken = fields["pmi_version"] == "1";
        if (spoken) { events_.pmi_session(id, true); }
        return fmt::format("cmd=response_to_init pmi_version=1 pmi_subversion=1 rc={}",
                           spoken ? 0 : -1);
    }
    if (command == "finalize") {
        events_.pmi_session(id, false);
        return "cmd=finalize_ack rc=0";
    }

    if (command == "barrier_in") {
        group.in_barrier.insert(id);
        settle_barrier(group);
    } else if (command == "abort") {
        events_.pmi_abort(id, static_cast<int>(to_number(fields["exitcode"]).value_or(1)),
                          fields["message"]);
    } else if (fields["mcmd"] == "spawn") {
        client.block.emplace();
    } else if (!trim(line).empty()) {
        const std::string name = quote(command.empty() ? line : command);
        if (unknown_commands_.size() < most_warnings && unknown_commands_.insert(name).second) {
            events_.pmi_warning(
                id, fmt::format("sent the unknown PMI command {}, and got an error reply", name));
        }
        return failure("error", "unknown command");
    }
    return {};
}

std::string PmiServer::look_up(std::string_view request) {
    return answer_store(nullptr, "get", parse_request(request));
}

/// Only a put needs a client.
std::string PmiServer::answer_store(const Client *client, std::string_view command,
                                    const Fields &fields) {
    const std::string reply = fmt::format("{}_result", command);
    const std::string key(fields.with_spaces("key"));
    const auto group = groups_.find(fields["kvsname"]);
    if (group == groups_.end()) { return failure(reply, "unknown kvsname"); }
    Environment &store = group->second.store;

    if (command == "get") {
        const auto found = store.find(key);
        return found == store.end() ? failure(reply, "key not found")
                                    : "cmd=get_result rc=0 msg=success value=" + found->second;
    }
    if (&group->second != client->group) { return failure(reply, "kvsname of another job"); }
    if (key.empty()) { return failure(reply, "no key"); }
    store[key] = fields.with_spaces("value");
    return "cmd=put_result rc=0 msg=success";
}

std::string PmiServer::answer_names(std::string_view command, const Fields &fields) {
    const std::string reply = fmt::format("{}_result", command.substr(0, command.find('_')));
    const std::string service(fields.with_spaces("service"));
    const auto refused = [&](std::string_view why) { return failure(reply, why) + " info=failed"; };
    std::string port;
    if (command == "publish_name") {
        if (service.empty()) { return refused("no service"); }
        if (!services_.emplace(service, fields.with_spaces("port")).second) {
            return refused("service already published");
        }
    } else if (!services_.contains(service)) {
        return refused("service not found");
    } else if (command == "lookup_name") {
        port = " port=" + services_[service];
    } else {
        services_.erase(service);
    }
    return fmt::format("cmd={} info=ok rc=0 msg=success{}", reply, port);
}

void PmiServer::add_to_spawn(uint32_t id, Client &client, std::string_view line) {
    if ((client.spawn_bytes += line.size() + 1) > largest_spawn) {
        refuse("a spawn request longer than the limit of {} bytes", largest_spawn);
    }
    if (trim(line) != "endcmd") {
        const size_t equals = line.find('=');
        if (equals != line.npos) {
            (*client.block)[std::string(trim(line.substr(0, equals)))] = line.substr(equals + 1);
        }
        return;
    }
    client.blocks.push_back(*std::exchange(client.block, {}));
    if (std::ssize(client.blocks) < to_number(value_of(client.blocks.back(), "totspawns"))) { return; }

    client.spawn_bytes = 0;
    try {
        events_.pmi_spawn(id, parse_spawn(std::exchange(client.blocks, {})));
    } catch (const Refusal &refusal) { spawn_result(id, refusal.what()); }
}

void PmiServer::spawn_result(uint32_t id, std::string_view error) {
    if (!clients_.contains(id)) { return; }
    events_.pmi_reply(id,
                      (error.empty() ? "cmd=spawn_result rc=0"
                                     : failure("spawn_result", error, clients_.at(id).reads_spaces)) +
                          '\n');
}

void PmiServer::settle_barrier(Group &group) {
    if (group.in_barrier.empty()) { return; }
    if (group.absent != 0) {
        events_.pmi_barrier_failed(group.absent);
    } else if (group.in_barrier.size() < group.host_of_rank.size()) {
        return;
    }
    for (const uint32_t id : std::exchange(group.in_barrier, {})) {
        const std::string reply =
            group.absent == 0
                ? "cmd=barrier_out rc=0"
                : failure("barrier_out", fmt::format("rank {} has ended", group.absent - group.first),
                          clients_.at(id).reads_spaces);
        events_.pmi_reply(id, reply + '\n');
    }
}

void PmiServer::remove(uint32_t id) {
    const auto client = clients_.extract(id);
    if (!client) { return; }
    Group &group = *client.mapped().group;
    if (--group.alive == 0) {
        groups_.erase(groups_.find(group.name));
        return;
    }
    group.in_barrier.erase(id);
    if (group.absent == 0) { group.absent = id; }
    settle_barrier(group);
}

} // namespace weft::run
