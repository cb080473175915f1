// A rank's node in the tree, and the fence that runs up and down it.
#pragma once

#include "join.hpp"
#include "table.hpp"

namespace weft::hier {

class Tree {
public:
    /// Rank 0 starts to listen. The tree is built during the first fence.
    Tree(const weft_host &host, const Options &options);

    [[nodiscard]] const Rendezvous &place() const { return rendezvous_; }
    [[nodiscard]] int fd() const { return poller_.fd(); }

    void put(std::string_view key, std::string_view value) { unsent_ += encode(key, value); }
    const std::string *get(uint32_t rank, std::string_view key); ///< Until the next.

    void start_fence() { fence_ = fence(); }

    /// True when the fence is over. The first error sticks, and is passed to every other rank.
    bool progress();

private:
    kit::Task fence();
    kit::Task gather_at_root();
    kit::Task gather_to_parent();
    kit::Task release(const std::string &contributions);

    void admit();
    void collect();
    void take(std::string_view contributions);
    std::optional<std::string> hear(Link &link, Type due) const;
    [[nodiscard]] std::string absentees() const;
    void fail(const std::string &text);

    const weft_host &host_;
    Options options_;
    Rendezvous rendezvous_;
    Poller poller_;
    std::unique_ptr<Door> door_; ///< Until the tree is built.
    std::unique_ptr<Link> parent_;
    std::vector<std::unique_ptr<Link>> children_;
    std::vector<std::string> leaders_; ///< At the root: their addresses, in order of arrival.
    uint32_t subtree_ = 0;             ///< The ranks from here down; 0 until the tree is built.

    std::string unsent_;
    std::string gathered_;
    uint32_t entered_ = 0;      ///< The ranks from here down that are known to be in this fence.
    std::vector<bool> present_; ///< At the root: which they are.
    std::vector<Table> tables_; ///< The latest first.
    std::string found_;
    std::string failure_;
    kit::Task fence_;
};

} // namespace weft::hier
