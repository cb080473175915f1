// A strict host for one device. Whatever the rule under test, it checks every upcall and every message.
#pragma once

#include <deque>
#include <functional>
#include <thread>
#include <utility>

#include "rank.hpp"
#include "transport/fenced.hpp"

namespace conform {

class Device;

struct Card {
    weft_name name{};
    std::string secret{};
    std::string address{};
};

/// One link, from `connect` or `accepted` to `disconnect`. Its messages are numbered from 0, and both
/// ends can work out the size and the bytes of each.
struct Peer {
    enum State { dialling, connected, ended, freed };

    Device &device;
    int rank;
    Card card;
    State state;
    weft_link *link = nullptr;
    bool dialled = link == nullptr; ///< By this end.
    Tally &tally = tally_of(rank);
    uint64_t queued = 0; ///< Messages to send, of which the device has accepted `sent`.
    uint64_t sent = 0;
    uint64_t awaited = 0;
    uint64_t received = 0;
    int transfers = 0; ///< Started and not completed.
    bool held = false;
    bool broken = false;  ///< A send has failed.
    bool may_end = false; ///< Otherwise an end is a failure.
    bool doomed = false;  ///< It must never connect.
};

class Device : private weft_transport_host {
public:
    struct Setup {
        std::optional<weft_name> name{};
        std::optional<uint32_t> scopes{};
    };

    /// Opens the device and exchanges cards. All ranks do this together.
    explicit Device(Rank &own) : Device(own, {}) {}
    Device(Rank &own, const Setup &setup);

    /// A host table whose upcalls all fail the trial, for a device that is only opened and closed.
    static weft_transport_host idle_host(Rank &rank, uint32_t scopes);

    /// The scopes in which a rank of this trial has peers.
    static uint32_t scopes_of(const Rank &rank);
    static uint32_t index_of(const Rank &rank);

    Rank &rank;
    const weft_transport_ops ops;
    weft_device *handle = nullptr;
    weft_device_info info{};
    std::vector<Card> cards;
    std::deque<Peer> peers;

    /// The size of each message, alike at both ends. At first it is a mixture.
    std::function<size_t(uint64_t number)> size_of;

    /// Waits sleep on the device's descriptor, as long as the ABI allows.
    bool sleeps = false;
    bool welcomes = true; ///< Otherwise `accepted` is a failure.

    std::function<void()> on_upcall;
    std::function<void(void *context, weft_result)> on_completed;
    std::function<void(uint32_t token, uint64_t length)> on_landed;
    std::function<void *(uint32_t token, uint64_t offset, uint64_t length, uint32_t access)> on_window;

    void exchange_cards();

    /// Calls `connect`. The card need not be the truth.
    Peer &dial(int target, const Card &card, bool doomed = false);
    Peer &dial(int target) { return dial(target, cards[target]); }

    /// Null if there is no link to that rank.
    Peer *link_to(int target);
    Peer &await_link(int target);

    /// Rank 0 waits for a link to every other rank, and they for theirs to it.
    void await_star();

    /// Every other rank dials rank 0, or a lone rank itself. Returns this rank's first link.
    Peer &link_up();

    /// Offers the peer's next message once.
    weft_result send(Peer &peer, uint32_t flags);

    /// Sends queued messages until the device is busy.
    void push(Peer &peer);

    /// Sends, without progress, until the device is busy. False if it takes more than seems bounded.
    bool fill(Peer &peer);

    /// Calls `get` or `put` once.
    weft_result transfer(decltype(weft_transport_ops::get) function, Peer &peer,
                         const weft_transfer &what);

    bool progress(uint32_t flags);
    weft_result arm();

    /// Pushes and makes progress until `done`.
    void await(std::string_view event, const std::function<bool()> &done);
    void linger(Clock::duration time);

    /// Waits until all that was queued has left, and all that was awaited has come.
    void settle();

    /// That many messages each way on every link.
    void exchange(uint64_t count);

    /// Waits for `ended`, and sends now and then for a device that cannot see an idle peer go.
    void await_end(Peer &peer);

    /// As Rank::meet, but it makes progress meanwhile.
    std::vector<std::string> meet(std::string_view mine = {});

    void disconnect(Peer &peer);

    /// All ranks disconnect every link.
    void hang_up();
    void close();

private:
    friend class Adapter;

    /// Marks which function of the plugin is running.
    class Calling {
    public:
        Calling(const char *&slot, const char *function)
            : slot_(slot), outer_(std::exchange(slot, function)) {}
        ~Calling() { slot_ = outer_; }

    private:
        const char *&slot_;
        const char *outer_;
    };

    static Peer &enter(weft_peer *handle, const char *upcall);
    void enter(const char *upcall);
    void fill_upcalls();
    weft_peer *accept(weft_name name, weft_link *link);
    void check_message(Peer &peer, std::string_view message);
    [[nodiscard]] std::string_view message(int from, int to, uint64_t number) const;
    bool turn();
    void rest(int idle_turns);

    std::string secret_;
    std::string pool_; ///< Each message is a slice of it.
    std::optional<Fenced> header_;
    std::optional<Fenced> payload_;
    const char *calling_ = nullptr; ///< The innermost function of the plugin that is running.
    std::thread::id thread_ = std::this_thread::get_id(); ///< That of the latest `progress`.
    uint64_t events_ = 0;                                 ///< Upcalls and accepted sends.
    uint64_t turns_ = 0;
    bool napped_ = false; ///< The short sleep that follows any activity is over.
};

} // namespace conform
