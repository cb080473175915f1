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

    /// A duplicate that is revoked when its original is.
    Comm &duplicate_by_key(const Comm &original, uint64_t key);

    /// Fails a communicator's collectives and wildcard receives, now and later, and passes the news on.
    /// WEFT_ERR_REVOKED fails all its messages.
    void break_communicator(Comm &comm, const Error &error, int failed_member = Members::absent);
    void on_failed(Comm &comm, int member, const Error &error);

    std::function<void(Comm &)> on_revoked = [](Comm &) {}; ///< From the floors above.

private:
    struct News {
        Error error;
        int failed_member;
    };

    void on_death(const Channel &dead);
    void on_broken(uint64_t context, const News &news);
    void apply(Comm &comm, const News &news);
    void inherit_failures(Comm &comm);

    Table all_;
    std::deque<uint64_t> freed_;
    std::multimap<uint64_t, News> early_news_; ///< It came before its communicator was made here.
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
