#include "tree.hpp"

#include <algorithm>

namespace weft::hier {

Tree::Tree(const weft_host &host, const Options &options)
    : host_(host), options_(options), rendezvous_(host, options) {
    if (rendezvous_.rank != 0 || rendezvous_.ranks == 1) { return; }

    door_ = std::make_unique<Door>(host, poller_, rendezvous_.key(), 0);
    kit::Fd seat = listen_locally(rendezvous_.socket_name(rendezvous_.key(), "root"));
    if (!seat) { throw std::runtime_error("another rank 0 with the same key runs on this host"); }
    door_->add(std::move(seat));
    std::string addresses;
    if (!rendezvous_.one_host) {
        kit::Fd listener = listen_widely(rendezvous_.port);
        if (rendezvous_.port == 0) { addresses = addresses_of(listener); }
        door_->add(std::move(listener));
    }
    rendezvous_.announce(addresses);
}

const std::string *Tree::get(uint32_t rank, std::string_view key) {
    for (const Table &table : tables_) {
        if (const auto value = table.find(rank, key)) { return &found_.assign(*value); }
    }
    return nullptr;
}

bool Tree::progress() {
    if (!failure_.empty()) { throw std::runtime_error(failure_); }
    try {
        poller_.pump();
        return fence_.poll();
    } catch (const Reported &report) { fail(report.what()); } catch (const std::exception &error) {
        fail(fmt::format("rank {} reports: {}", rendezvous_.rank, error.what()));
        failure_ = error.what();
    }
    throw std::runtime_error(failure_);
}

kit::Task Tree::fence() {
    const bool root = rendezvous_.rank == 0;
    if (!root && !parent_) {
        Join join(host_, poller_, rendezvous_, options_.timeout);
        co_await join.run();
        parent_ = std::move(join.parent);
        door_ = std::move(join.door);
        host_.log(&host_, WEFT_LOG_DEBUG, "rank %u %s under rank %u", rendezvous_.rank,
                  door_ ? "leads its host" : "is a leaf", parent_->rank);
    }
    entered_ = 0;
    present_.assign(root ? rendezvous_.ranks : 0, false);
    take(encode(rendezvous_.rank, std::exchange(unsent_, {})));
    kit::Task gather = root ? gather_at_root() : gather_to_parent();
    co_await gather;

    subtree_ = entered_;
    door_.reset();
    rendezvous_.withdraw();
    const std::string contributions = std::exchange(gathered_, {});
    co_await release(contributions);
}

kit::Task Tree::gather_at_root() {
    const auto deadline = door_ ? Clock::now() + options_.timeout : Clock::time_point::max();
    for (collect(); entered_ < rendezvous_.ranks; collect()) {
        if (Clock::now() >= deadline) {
            throw std::runtime_error(fmt::format("{} did not join in {} s (WEFT_MODEX_HIER_TIMEOUT)",
                                                 absentees(), options_.timeout.count()));
        }
        co_await poller_.event(deadline);
    }
}

/// Leaves the whole job's contributions in `gathered_`.
kit::Task Tree::gather_to_parent() {
    for (;;) {
        collect();
        // The first fence cannot tell when its subtree is complete, so it passes on what it has.
        if (!gathered_.empty() && entered_ >= subtree_) {
            parent_->send(packet(Type::gather, std::exchange(gathered_, {})));
        }
        if (std::optional<std::string> all = hear(*parent_, Type::release)) {
            gathered_ = std::move(*all);
            co_return;
        }
        co_await poller_.event();
    }
}

kit::Task Tree::release(const std::string &contributions) {
    kit::Fd file = parent_ ? parent_->take_file() : kit::Fd();
    if (file) {
        tables_.emplace(tables_.begin(), file);
    } else if (!contributions.empty()) {
        Table &table = *tables_.emplace(tables_.begin(), contributions, rendezvous_.ranks);
        if (!children_.empty()) { file = table.share(); }
    }
    if (!children_.empty()) {
        const Packet bare = packet(Type::release, ""), whole = packet(Type::release, contributions);
        for (const auto &child : children_) {
            if (!child->send_with(bare, file)) { child->send(whole); }
        }
    }
    for (const auto &child : children_) {
        while (!child->flushed()) { co_await poller_.event(); }
    }
}

/// The n-th leader to arrive goes under leader (n - 1) / fanout, and the root is leader 0.
void Tree::admit() {
    for (Joiner &joiner : door_->admit()) {
        Link &link = *children_.emplace_back(std::move(joiner.link));
        if (joiner.ranks != rendezvous_.ranks) {
            throw std::runtime_error(fmt::format("rank {} has a job size of {}, and rank {} of {}",
                                                 link.rank, joiner.ranks, rendezvous_.rank,
                                                 rendezvous_.ranks));
        }
        size_t above = 0;
        if (rendezvous_.rank == 0 && !joiner.addresses.empty()) {
            above = leaders_.size() / options_.fanout;
            leaders_.push_back(std::move(joiner.addresses));
        }
        if (above == 0) {
            link.send(packet(Type::welcome, ""));
        } else {
            link.send(packet(Type::redirect, leaders_[above - 1]));
            children_.pop_back();
        }
    }
}

void Tree::collect() {
    if (door_) { admit(); }
    for (const auto &child : children_) {
        while (const std::optional<std::string> contributions = hear(*child, Type::gather)) {
            take(*contributions);
        }
    }
}

void Tree::take(std::string_view contributions) {
    for (const auto &[rank, pairs] : split_contributions(contributions, rendezvous_.ranks)) {
        ++entered_;
        if (rendezvous_.rank == 0) {
            if (present_[rank]) {
                throw std::runtime_error(fmt::format("two processes are rank {}", rank));
            }
            present_[rank] = true;
            if (pairs.empty()) { continue; } // It has been counted, and has nothing for the others.
        }
        gathered_ += encode(rank, pairs);
    }
}

/// The body of the next frame, if it has arrived. Throws if none ever will.
std::optional<std::string> Tree::hear(Link &link, Type due) const {
    std::optional<Frame> frame = link.receive();
    if (!frame && link.problem().empty()) { return std::nullopt; }
    if (!frame) {
        throw Reported(fmt::format("rank {} has died or left the job (at rank {}: {})", link.rank,
                                   rendezvous_.rank, link.problem()));
    }
    if (frame->type == Type::failure) { throw Reported(frame->body); }
    if (frame->type != due) { throw Malformed(); }
    return std::move(frame->body);
}

std::string Tree::absentees() const {
    constexpr size_t enough = 200;
    std::string list;
    auto first = std::find(present_.begin(), present_.end(), false);
    while (first != present_.end() && list.size() < enough) {
        const auto end = std::find(first, present_.end(), true);
        list += fmt::format("{}{}", list.empty() ? "" : ",", first - present_.begin());
        if (end - first > 1) { list += fmt::format("-{}", end - present_.begin() - 1); }
        first = std::find(end, present_.end(), false);
    }
    return fmt::format("{} {}{}", rendezvous_.ranks - entered_ > 1 ? "ranks" : "rank", list,
                       first != present_.end() ? " and more" : "");
}

/// A neighbour that misses the words still sees the link close.
void Tree::fail(const std::string &text) {
    failure_ = text;
    const Packet frame = packet(Type::failure, text);
    if (parent_) { children_.push_back(std::move(parent_)); }
    for (const auto &link : children_) { link->send(frame); }
    children_.clear();
    door_.reset();
    rendezvous_.withdraw();
}

} // namespace weft::hier
