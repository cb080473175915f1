#include "recovery/vote.hpp"

#include <algorithm>
#include <utility>

#include "base/codec.hpp"
#include "peers/frame.hpp"

namespace weft {
namespace {

void write_members(Writer &out, const std::set<int> &members) {
    out.number(members.size());
    for (const int member : members) { out.number(member); }
}

std::set<int> read_members(Reader &in) {
    std::set<int> members;
    for (uint64_t left = in.number(wire::max_ranks); left > 0; --left) {
        members.insert(static_cast<int>(in.number(wire::max_ranks)));
    }
    return members;
}

} // namespace

void Tally::add(const Tally &other) {
    flags = {flags[0] & other.flags[0], flags[1] & other.flags[1]};
    failed.insert(other.failed.begin(), other.failed.end());
    if (!acknowledged) {
        acknowledged = other.acknowledged;
    } else if (other.acknowledged) {
        std::erase_if(*acknowledged, [&](int member) { return !other.acknowledged->contains(member); });
    }
}

void Vote::enter(int own, int members, const Tally &tally) {
    own_ = own;
    members_ = members;
    tally_.add(tally);
}

std::optional<Vote::Note> Vote::hear(int from, const Note &note) {
    if (decision_) {
        if (note.kind == Note::Kind::decision) { return std::nullopt; }
        return Note{Note::Kind::decision, *decision_};
    }
    if (!lives(from)) { return std::nullopt; }
    if (note.kind == Note::Kind::decision) {
        decision_ = note.tally;
    } else {
        tally_.add(note.tally);
    }
    if (note.kind == Note::Kind::tally) { heard_.insert(from); }
    return std::nullopt;
}

int Vote::parent() const {
    for (int member = own_; member > 0;) {
        member = (member - 1) / 2;
        if (lives(member)) { return member; }
    }
    int root = 0;
    while (!lives(root)) { ++root; }
    return root != own_ ? root : nobody;
}

/// The member, or if it has failed, those who take its place.
void Vote::add_living_from(int member, std::vector<int> &list) const {
    if (member >= members_) { return; }
    if (lives(member)) { return list.push_back(member); }
    add_living_from(2 * member + 1, list);
    add_living_from(2 * member + 2, list);
}

std::vector<int> Vote::unheard_children() const {
    std::vector<int> children;
    add_living_from(2 * own_ + 1, children);
    add_living_from(2 * own_ + 2, children);
    if (parent() == nobody) { add_living_from(0, children); }
    std::erase_if(children, [&](int child) { return child == own_ || heard_.contains(child); });
    return children;
}

std::vector<int> Vote::awaited() const {
    if (decision_) { return {}; }
    std::vector<int> members = unheard_children();
    if (const int above = parent(); above != nobody) { members.push_back(above); }
    return members;
}

std::vector<Vote::Letter> Vote::advance() {
    std::vector<Letter> letters;
    if (!decision_) {
        const std::vector<int> unheard = unheard_children();
        for (const int child : unheard) {
            if ((child - 1) / 2 == own_ || !asked_.insert(child).second) { continue; }
            letters.push_back({child, {Note::Kind::question, {.failed = tally_.failed}}});
        }
        if (!unheard.empty()) { return letters; }
        if (const int above = parent(); above == nobody) {
            decision_ = tally_;
        } else if (std::exchange(told_, above) != above) {
            letters.push_back({above, {Note::Kind::tally, tally_}});
        }
    }
    if (!decision_) { return letters; }
    for (const int child : std::exchange(heard_, {})) {
        if (lives(child)) { letters.push_back({child, {Note::Kind::decision, *decision_}}); }
    }
    return letters;
}

std::string encode(const Vote::Note &note) {
    Writer out;
    out.number(static_cast<uint64_t>(note.kind)).raw(note.tally.flags);
    write_members(out, note.tally.failed);
    if (note.tally.acknowledged) { write_members(out, *note.tally.acknowledged); }
    return out.take();
}

Vote::Note decode_note(std::string_view bytes) {
    using Kind = Vote::Note::Kind;
    Reader in(bytes);
    Vote::Note note{static_cast<Kind>(in.number(static_cast<uint64_t>(Kind::decision))), {}};
    note.tally.flags = in.raw<decltype(note.tally.flags)>();
    note.tally.failed = read_members(in);
    if (!in.rest().empty()) { note.tally.acknowledged = read_members(in); }
    return note;
}

} // namespace weft
