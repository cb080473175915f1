#include "windows/windows.hpp"

#include <algorithm>
#include <bit>
#include <set>

#include "base/codec.hpp"
#include "coll/exchange.hpp"
#include "windows/allocation.hpp"

namespace weft {
namespace {

/// What the members tell each other first.
struct Survey {
    std::vector<int> neighbours; ///< The members on this host.
    size_t hosts = 0;
    unsigned flags_of_any = 0;
    unsigned flags_of_all = ~0U;
    bool any_adapter = false;
    bool all_may_share = true;
};

/// Runs a step that may fail on some members, and gives all its texts, or else the first failure.
template <class Step>
std::vector<std::string> all_or_none(Collectives &collectives, Comm &comm, Step step) {
    std::string own;
    try {
        own = char{WEFT_SUCCESS} + step();
    } catch (const Error &error) { own = static_cast<char>(error.code) + std::string(error.what()); }

    std::vector<std::string> texts = exchange(collectives, comm, "window", std::move(own));
    for (std::string &text : texts) {
        Reader in(text);
        const auto code = static_cast<weft_error>(in.number(last_error_code));
        if (code != WEFT_SUCCESS) { throw Error(code, "{}", in.rest()); }
        text.erase(0, 1);
    }
    return texts;
}

Survey read_survey(Window &window, const std::vector<std::string> &answers) {
    Survey survey;
    std::set<uint64_t> hosts;
    for (int rank = 0; rank < std::ssize(answers); ++rank) {
        Reader in(answers[rank]);
        window.members[rank].size = in.number(INT64_MAX);
        const auto host = in.raw<uint64_t>();
        const auto flags = in.raw<unsigned>();
        survey.any_adapter |= in.number(1) != 0;
        survey.all_may_share &= in.number(1) != 0;
        survey.flags_of_any |= flags;
        survey.flags_of_all &= flags;
        hosts.insert(host);
        if (host == window.windows.messenger.network.card.host) { survey.neighbours.push_back(rank); }
    }
    survey.hosts = hosts.size();
    return survey;
}

/// Returns why the memory is not shared although it has to be.
std::optional<std::string> share_memory(Window &window, const Survey &survey) {
    const bool required = (survey.flags_of_any & WEFT_WINDOW_SHARED) != 0;
    if (required && survey.hosts > 1) { return "its members are on several hosts"; }
    if (survey.neighbours.size() == 1 || !(required || survey.all_may_share)) { return std::nullopt; }
    const bool contiguous = (survey.flags_of_any & WEFT_WINDOW_CONTIGUOUS) == WEFT_WINDOW_CONTIGUOUS;
    const std::optional<std::string> problem = allocate_together(window, survey.neighbours, contiguous);
    return required ? problem : std::nullopt;
}

} // namespace

Windows::Windows(Collectives &below)
    : collectives(below), messenger(below.messenger), engine(below.engine) {
    // A window is gone here only after an error, which its other members will hear of.
    messenger.handle(wire::Kind::access,
                     [this](Channel &origin, const wire::Header &header, auto body) {
                         if (Window *window = find(origin, header)) {
                             window->server.serve(origin, header.source(),
                                                  std::bit_cast<wire::Command>(header.tag), body);
                         }
                     });
    messenger.handle(wire::Kind::reply, [this](Channel &target, const wire::Header &header, auto body) {
        Window *window = find(target, header);
        if (Stream *stream =
                window != nullptr ? window->members[header.source()].stream.get() : nullptr) {
            stream->on_reply(static_cast<wire::Reply>(header.tag), body);
        }
    });
}

Window *Windows::find(const Channel &sender, const wire::Header &header) {
    if (latest_ == nullptr || latest_->comm.id != header.value) {
        const auto found = all_.find(header.value);
        if (found == all_.end()) { return nullptr; }
        latest_ = found->second.get();
    }
    const Group &members = *latest_->comm.local;
    if (header.source() >= members.size() || members.names[header.source()] != sender.name) {
        throw Error(WEFT_ERR_PEER, "it uses a window of which it is no member");
    }
    return latest_;
}

void Windows::erase(uint64_t id) {
    latest_ = nullptr;
    all_.erase(id);
}

const Adapter *Windows::adapter_of(const Device &device) const {
    const auto found = std::ranges::find(*adapters_, &device, &Adapter::device);
    return found != adapters_->end() ? &*found : nullptr;
}

/// A member serves from the moment that it enters the last exchange, which no other leaves before that.
/// The exchanges are on `parent`, whose tree of links is often there already.
void Windows::set_up(Window &window, Comm &parent, Flavor flavor, unsigned flags) {
    const Network &network = messenger.network;
    const Member &own = window.own();
    const Survey survey = read_survey(
        window, all_or_none(collectives, parent, [&] {
            if (flavor == Flavor::allocated) { allocate_privately(window); }
            Writer out;
            out.number(own.size).raw(network.card.host).raw(flags).number(adapters_->empty() ? 0 : 1);
            return out.number(network.settings["WINDOW_SHARED_MEMORY"].number).take();
        }));

    std::optional<std::string> problem;
    if (flavor == Flavor::allocated) { problem = share_memory(window, survey); }
    const auto is_mapped = [&](int rank) { return window.members[rank].guards != nullptr; };
    const bool host_mapped = std::ranges::all_of(survey.neighbours, is_mapped);
    window.all_mapped = host_mapped && survey.hosts == 1;
    if (flavor == Flavor::dynamic || (flavor == Flavor::created && !survey.any_adapter)) { return; }

    const std::vector<std::string> offers = all_or_none(collectives, parent, [&] {
        if (problem) { throw Error(WEFT_ERR_UNSUPPORTED, "the window cannot be shared: {}", *problem); }
        if (flavor == Flavor::allocated && !window.memory) { allocate_privately(window); }
        const uint32_t scopes =
            (host_mapped ? 0 : WEFT_SCOPE_HOST) | (survey.hosts > 1 ? WEFT_SCOPE_NETWORK : 0);
        return window.grants.offer(*adapters_, scopes, own.at(0), own.size);
    });
    for (int rank = 0; rank < std::ssize(offers); ++rank) { window.grants.learn(rank, offers[rank]); }

    // Members on one host have no link through the adapter.
    if ((survey.flags_of_all & WEFT_WINDOW_COUNTERS) != 0 && survey.hosts == window.members.size()) {
        window.atomics_adapter = window.grants.for_atomics();
    }
}

Window &Windows::make(Comm &comm, Flavor flavor, void *base, uint64_t size, unsigned flags) {
    const CommReference kept(comm);
    if (!adapters_) { adapters_ = find_adapters(messenger.network); }
    frame_head.resize(sizeof(wire::Header) + wire::most_blocks * sizeof(weft_block));
    Comm &own = comm.registry.make(comm.next_child_id(), comm.local);
    const uint64_t id = own.id;
    Window &window = *(all_[id] = std::make_unique<Window>(*this, own));
    own.name = window.name;
    window.dynamic = flavor == Flavor::dynamic;
    window.members[own.rank].base = reinterpret_cast<uintptr_t>(base);
    window.members[own.rank].size = size;
    try {
        set_up(window, comm, flavor, flags);
    } catch (...) {
        erase(id);
        throw;
    }
    return window;
}

void Windows::free(Window &window) {
    std::optional<Error> failure;
    try {
        window.flush(WEFT_ALL_RANKS, true);
    } catch (const Error &error) { failure = error; }
    try {
        exchange(collectives, window.comm, "window_free", {});
    } catch (const Error &error) { failure = failure.value_or(error); }
    erase(window.comm.id);
    if (failure) { throw Error(*failure); }
}

bool Windows::drained() const {
    return std::ranges::none_of(
        all_, [](const auto &entry) { return entry.second->busy_rank().has_value(); });
}

} // namespace weft
