#include "recovery/consensus.hpp"

#include "messages/protocol.hpp"

namespace weft {
namespace {

constexpr size_t remembered_votes = 1024;

void send_note(Channel &peer, uint64_t id, int own, const Vote::Note &note) {
    constexpr size_t piece = WEFT_MIN_SEND - sizeof(wire::Header);
    const std::string bytes = encode(note);
    for (size_t at = 0; at < bytes.size(); at += piece) {
        const uint32_t more = at + piece < bytes.size() ? 1 : 0;
        announce(peer, wire::Header::make(wire::Kind::vote, id, more, own), bytes.substr(at, piece));
    }
}

/// Which of an intercommunicator's groups this process is in.
size_t own_side(const Comm &comm) { return comm.first_local_member() > 0 ? 1 : 0; }

std::shared_ptr<Group> survivors_of(const Group &group, int first_member, const Tally &decision) {
    std::vector<int> ranks;
    for (int rank = 0; rank < group.size(); ++rank) {
        if (!decision.failed.contains(first_member + rank)) { ranks.push_back(rank); }
    }
    if (ranks.empty()) { throw Error(WEFT_ERR_PEER, "all of the remote group has failed"); }
    return group.subset(ranks);
}

} // namespace

Consensus::Consensus(Communicators &communicators) : communicators_(communicators) {
    communicators.messenger.handle(wire::Kind::vote,
                                   [this](Channel &peer, const wire::Header &header,
                                          std::string_view piece) { on_frame(peer, header, piece); });
}

Request &Consensus::agree(Comm &comm, uint32_t *flags) {
    return begin(comm, *flags, [&comm, flags](uint64_t /*id*/, const Tally &decision) {
        *flags = decision.flags[comm.remote ? 1 - own_side(comm) : 0];
        for (const int member : decision.failed) {
            if (decision.acknowledged && decision.acknowledged->contains(member)) { continue; }
            throw Error(WEFT_ERR_PEER, "{} has failed, and not all of {} had acknowledged that",
                        comm.member(member).describe(), comm.name);
        }
    });
}

Request &Consensus::shrink(Comm &comm, Comm **survivors) {
    *survivors = nullptr;
    return begin(comm, 0, [&comm, survivors](uint64_t id, const Tally &decision) {
        const int first = comm.first_local_member();
        auto remote = comm.remote
                          ? survivors_of(*comm.remote, first > 0 ? 0 : comm.local->size(), decision)
                          : nullptr;
        *survivors =
            &comm.registry.make(id, survivors_of(*comm.local, first, decision), std::move(remote));
    });
}

Request &Consensus::begin(Comm &comm, uint32_t flags, Conclusion conclude) {
    const uint64_t id = comm.next_vote_id();
    Tally tally{.failed = {comm.failed.begin(), comm.failed.end()},
                .acknowledged = std::set(comm.failed.begin(), comm.failed.begin() + comm.acknowledged)};
    tally.flags[own_side(comm)] = flags;
    Record &record = records_[id];
    record.own = comm.first_local_member() + comm.rank;
    record.vote.enter(record.own, comm.member_count(), tally);

    Request &request = communicators_.messenger.requests.make();
    open_.push_back({id, comm, request, std::move(conclude)});
    ++comm.references;
    communicators_.messenger.engine.schedule(*this);
    return request;
}

bool Consensus::run() {
    bool events = false;
    for (auto open = open_.begin(); open != open_.end();) {
        try {
            events |= advance(*open);
            if (!records_.at(open->id).vote.decision()) {
                ++open;
                continue;
            }
            close(*open);
        } catch (const Error &error) {
            open->request.set_error(error);
        } catch (const std::bad_alloc &) {
            communicators_.messenger.network.spend_reserve();
            open->request.set_error({WEFT_ERR_RESOURCE, "there is no memory for an agreement"});
        }
        communicators_.messenger.requests.complete(open->request);
        communicators_.release(open->comm);
        open = open_.erase(open);
        events = true;
    }
    if (!idle()) { communicators_.messenger.engine.keep(*this); }
    return events;
}

/// Says whether anything happened.
bool Consensus::advance(const Open &open) {
    Record &record = records_.at(open.id);
    for (const int member : open.comm.failed) { record.vote.on_failed(member); }

    // A link shows a death where no launcher tells of it.
    bool events = false;
    for (const int member : record.vote.awaited()) {
        Channel &peer = open.comm.member(member);
        peer.expected = true;
        peer.dial();
        // The members of a silent host would otherwise each cost a time-out, one after the other.
        if (peer.failure || peer.is_out_of_reach()) {
            record.vote.on_failed(member);
            events = true;
        }
    }
    for (const auto &[member, note] : record.vote.advance()) {
        send_note(open.comm.member(member), open.id, record.own, note);
        events = true;
    }
    return events;
}

void Consensus::close(const Open &open) {
    const Tally decision = *records_.at(open.id).vote.decision();
    const int own = records_.at(open.id).own;
    decided_.push_back(open.id);
    if (decided_.size() > remembered_votes) {
        records_.erase(decided_.front());
        decided_.pop_front();
    }

    Comm &comm = open.comm;
    if (decision.failed.contains(own)) {
        throw Error(WEFT_ERR_PEER, "the others in {} have given this process up", comm.name);
    }
    if (!decision.failed.empty() && *decision.failed.rbegin() >= comm.member_count()) {
        throw Error(WEFT_ERR_MISMATCH, "the members of {} disagree on its size", comm.name);
    }
    for (const int member : decision.failed) {
        communicators_.on_failed(comm, member,
                                 {WEFT_ERR_PEER, "{} has failed", comm.member(member).describe()});
    }
    open.conclude(open.id, decision);
}

void Consensus::on_frame(Channel &peer, const wire::Header &header, std::string_view piece) {
    Record &record = records_[header.value];
    record.partial[header.source()] += piece;
    if (header.tag != 0) { return; }
    const Vote::Note note = decode_note(record.partial.extract(header.source()).mapped());
    if (const auto answer = record.vote.hear(header.source(), note)) {
        send_note(peer, header.value, record.own, *answer);
    }
    if (!idle()) { communicators_.messenger.engine.schedule(*this); }
}

} // namespace weft
