// What one origin has under way on a member whose memory it cannot map. Entries start in order, and end
// in order.
#pragma once

#include <array>
#include <list>

#include "messages/messenger.hpp"
#include "windows/adapters.hpp"
#include "windows/effect.hpp"
#include "windows/frames.hpp"

namespace weft {

using Window = weft_window;
using BlockList = std::span<const weft_block>;

/// The checked arguments of an access.
struct Access {
    Effect effect;
    Buffer data;
    Buffer result;
    uint64_t length = 0; ///< Of all its blocks.
};

class Stream final : public Work {
public:
    Channel &peer;
    bool listed = false; ///< Among its window's streams that need a flush.

    Stream(Window &window, int rank);

    /// Each takes a request that it completes when the entry ends. For an access that may be null.
    void start(const Access &access, BlockList blocks, Request *request);
    void flush(bool remotely, Request &request);
    void lock(weft_lock_mode mode, bool impatient, Request &request);
    void unlock(Request &request);

    void on_reply(wire::Reply reply, std::string_view body);

    [[nodiscard]] bool idle() const { return entries_.empty(); }
    [[nodiscard]] bool flushed() const { return idle() && !unconfirmed_ && !fault_ && !peer.failure; }

    bool run() override;
    Sleep arm() override { return Sleep::soundly; }

private:
    /// A place in a list of blocks.
    struct Place {
        size_t block = 0;
        uint64_t within = 0;
    };

    struct Entry : Access {
        Stream *stream = nullptr;
        Request *request = nullptr;
        std::optional<wire::Command> command{}; ///< Of one that is no access.
        bool reports = false;                   ///< Its request gets the stream's fault.
        bool confirms = false;                  ///< Its last frame asks for an answer.
        bool awaits_answer = false;

        weft_block sole_block{};
        std::vector<weft_block> many_blocks{};
        BlockList blocks{};                                        ///< One of those.
        std::array<std::byte, Effect::largest_element> operands{}; ///< Of a compare-and-swap.
        Place place{};
        size_t checked = 0; ///< Blocks.
        uint64_t started = 0;
        uint64_t awaited = 0; ///< Bytes of replies.
        uint64_t received = 0;

        // With an adapter.
        std::shared_ptr<Registration> registration{};
        Link *link = nullptr;
        uint32_t transfers = 0;
        bool in_frames = false;
        uint32_t epoch = 0;    ///< Of the session, when the adapter was chosen.
        bool lost = false;     ///< With the adapter's link, so it has to start again.
        bool launched = false; ///< It has started whole.

        /// The next piece of a block, of at most `most` bytes.
        weft_block take(Place &from, uint64_t most) const;
    };

    Entry &add(Request *request);
    void add_command(wire::Command command, Request &request);
    void proceed();
    bool push();
    bool rewind();
    void note_lost(Entry &entry);
    bool retire();
    void recycle_first();

    // These say whether the entry has started whole.
    bool advance(Entry &entry);
    bool send_command(Entry &entry);
    bool send_checks(Entry &entry);
    bool send_frames(Entry &entry);
    bool transfer(Entry &entry, const Adapter &adapter, const weft_key &key);
    bool transfer_atomic(Entry &entry, const Adapter &adapter);

    const Adapter *adapter_for(Entry &entry, const weft_key *&key);
    bool start_operation(Entry &entry, const Adapter &adapter, weft_rma_operation operation);
    static void on_transferred(void *context, weft_result result);
    bool transmit(wire::Command command, BlockList blocks, const void *data, size_t size,
                  uint32_t flags);
    void on_data(const char *data, uint64_t size);

    Window &window_;
    int rank_;
    std::list<Entry> entries_;
    std::list<Entry>::iterator unstarted_ = entries_.end(); ///< The first that has not started whole.
    std::list<Entry> spare_; ///< So that a short access allocates nothing.
    uint64_t awaited_ = 0;   ///< What the replies to come may cost the target.
    uint32_t transfers_ = 0;
    bool unconfirmed_ = false; ///< Frames have written, and no reply has followed them.
    bool moved_ = false;
    bool any_lost_ = false;

    // A program that has flushed after a single write is likely to do so again.
    uint64_t writes_ = 0; ///< Since the last flush.
    bool flushes_each_write_ = false;

    std::optional<Error> fault_;
};

} // namespace weft
