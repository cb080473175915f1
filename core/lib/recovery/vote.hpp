// One member's part in an agreement that outlasts deaths. It does no I/O.
//
// Tallies go up a binary tree and the decision comes down. A member's parent is its nearest ancestor
// that lives, or else the root, which is the lowest member that lives. A member that has decided goes
// its way, and only answers. So a root that takes over asks its new children, and adopts a decision
// that any of them has. Nothing counts that comes from a member known to have failed.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

struct Tally {
    std::array<uint32_t, 2> flags{UINT32_MAX, UINT32_MAX}; ///< The AND over each group.
    std::set<int> failed{};                                ///< That any member knows of.
    std::optional<std::set<int>> acknowledged{};           ///< By all members so far.

    bool operator==(const Tally &) const = default;
    void add(const Tally &other);
};

class Vote {
public:
    struct Note {
        enum class Kind : uint8_t { tally, question, decision } kind;
        Tally tally;
    };
    struct Letter {
        int to;
        Note note;
    };

    /// Notes may come before this.
    void enter(int own, int members, const Tally &tally);
    void on_failed(int member) { tally_.failed.insert(member); }

    /// Gives the answer, if one is due at once.
    std::optional<Note> hear(int from, const Note &note);

    /// Takes the steps that are possible now.
    std::vector<Letter> advance();

    /// The members whose death would let it go on.
    [[nodiscard]] std::vector<int> awaited() const;
    [[nodiscard]] const std::optional<Tally> &decision() const { return decision_; }

private:
    static constexpr int nobody = -1;

    [[nodiscard]] bool lives(int member) const {
        return member == own_ || !tally_.failed.contains(member);
    }
    [[nodiscard]] int parent() const;
    [[nodiscard]] std::vector<int> unheard_children() const;
    void add_living_from(int member, std::vector<int> &list) const;

    int own_ = nobody;
    int members_ = 0;
    Tally tally_;
    std::set<int> heard_; ///< Those that wait for the decision from here.
    std::set<int> asked_;
    int told_ = nobody;
    std::optional<Tally> decision_;
};

std::string encode(const Vote::Note &note);

/// Throws an Error if the bytes are malformed.
Vote::Note decode_note(std::string_view bytes);

} // namespace weft
