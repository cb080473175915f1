// The communicators of a process, by context, and how one breaks.
#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "communicators/comm.hpp"

namespace weft {

class Communicators {
public:
    using Table = std::unordered_map<uint64_t, std::unique_ptr<Comm>>;

    Messenger &messenger;
    Comm *world = nullptr;
    Comm *self = nullptr;
    Comm *parent = nullptr;

    /// Makes `world` and `self`.
    explicit Communicators(Messenger &below);
    Communicators(const Communicators &) = delete;
    Communicators &operator=(const Communicators &) = delete;

    /// Those that the program holds or that have a collective under way.
    [[nodiscard]] const Table &all() const { return all_; }
    [[nodiscard]] Comm *find(uint64_t id) const;

    /// For one that is not found. If not, it may be yet to come.
    [[nodiscard]] bool has_lately_freed(uint64_t id) const;

    [[nodiscard]] std::shared_ptr<Group> make_group(Members names) const;

    /// This process must be in `local`.
    Comm &make(uint64_t id, std::shared_ptr<Group> local, std::shared_ptr<Group> remote = {},
               std::shared_ptr<Family> family = {});
    Comm &duplicate(const Comm &original, uint64_t id);
    void release(Comm &comm);
    void clear();

    /// Fails a communicator's collectives and wildcard receives, now and later, and passes the news on.
    void break_communicator(Comm &comm, const Error &error);

private:
    void on_death(const Channel &dead);
    void on_broken(uint64_t context, const Error &error);
    void inherit_failures(Comm &comm);

    Table all_;
    std::deque<uint64_t> freed_;
    std::map<uint64_t, Error> early_news_; ///< It came before its communicator was made here.
};

/// Keeps a communicator through a blocking call, during which another thread may free it.
class CommReference {
public:
    explicit CommReference(Comm &comm) : comm_(comm) { ++comm.references; }
    CommReference(const CommReference &) = delete;
    CommReference &operator=(const CommReference &) = delete;
    ~CommReference() {
        if (comm_.references > 1) [[likely]] {
            --comm_.references;
        } else {
            comm_.registry.release(comm_);
        }
    }

private:
    Comm &comm_;
};

} // namespace weft
