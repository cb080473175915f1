// Another process, and the links to it.
#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>

#include "messages/credit.hpp"
#include "messages/matcher.hpp"
#include "messages/wire.hpp"
#include "peers/routes.hpp"
#include "progress.hpp"

/// The host's side of a transport's link.
struct weft_peer {
    enum class State : uint8_t { dialling, up, ended, closing };

    weft::Peer &peer;
    weft::Device &device;
    weft_link *handle = nullptr;
    uint64_t messages = 0;
    uint64_t bytes = 0;

    State state = State::dialling;
    bool was_up = false;
    bool heard_goodbye = false;
    uint32_t transfers = 0;                  ///< Under way.
    std::optional<uint32_t> remote_device{}; ///< From its hello.
    std::list<std::string> controls{};       ///< Frames that found it busy.
    std::string reason{};                    ///< Why it ended.

    weft_result send(const weft::wire::Header &header, const void *payload, size_t size,
                     uint32_t flags) {
        weft::engine.heat(device);
        return device.ops.send(device.handle, handle, &header, sizeof header, payload, size, flags);
    }

    /// The same while earlier frames may be held: WEFT_OK means that those have left too.
    weft_result send_behind_held(const weft::wire::Header &header, const void *payload, size_t size,
                                 uint32_t flags);

    /// Sends a frame that no request waits for, now or as soon as there is room.
    void tell(const weft::wire::Header &header, std::string_view payload = {});
};

namespace weft {

using Link = weft_peer;

class Peer final : public Chore {
public:
    enum class Allowance : uint8_t { asked, granted, refused };

    // Sending.
    uint64_t direct_below = 0; ///< A message shorter than this may go straight to `out`.
    uint64_t credit = 0;
    Link *out = nullptr; ///< Carries all ordered traffic, so that nothing is resequenced.
    uint64_t last_send_turn = UINT64_MAX;
    Allowance allowance = Allowance::asked; ///< The first grant comes unasked.
    List<Request> backlog;
    List<Request> held;
    List<Request> transfers;

    // Receiving.
    Credit window;
    Request *assembling = nullptr; ///< Where `next` frames go, if the message has matched,
    Message *buffering = nullptr;  ///< and if not.

    const weft_name name;
    uint32_t references = 0; ///< From groups and probed messages. Only other jobs' peers are freed.
    std::optional<Error> failure;
    bool dead = false; ///< The failure is its own, rather than a parting or a lack of routes.
    std::list<Link> links;

    explicit Peer(weft_name who) : name(who) {}
    ~Peer();

    [[nodiscard]] bool foreign() const;
    [[nodiscard]] std::string describe() const;

    /// Fetched from the modex on first need. Throws an Error if there is none.
    const Card &card();
    [[nodiscard]] bool has_card() const { return card_ != nullptr; }
    void learn(Card fresh);
    const Plan &plan();

    /// Connects unless that is done or under way.
    void dial();

    /// Connects before this process next sleeps, so that the peer's death would wake it.
    void await();

    /// Adds links over the other devices of `out`'s plugin, for bulk data.
    void dial_rails();

    Link &add_link(Device &device);
    void on_connected(Link &link);
    void on_ended(Link &link, const char *reason);

    /// Fails all that depends on the peer. A death also breaks its communicators.
    void lose(const Error &error, bool death);

    void say_goodbye();
    void hang_up();

    /// It has said goodbye, and all that it sent has arrived.
    [[nodiscard]] bool finished() const;
    [[nodiscard]] bool drained() const;
    [[nodiscard]] bool settled() const;

    /// No link to it was ever made or wanted, so no end of one will come to retire it.
    [[nodiscard]] bool untouched() const { return links.empty() && !wanted_ && !awaited_ && !linked(); }
    [[nodiscard]] weft_traffic traffic() const;

    /// To be called when `out`, `backlog` or `held` has changed.
    void update_direct_path();

    bool run() override;
    Sleep arm() override;

private:
    bool try_route(const Route &route);
    bool dial_next();
    bool reap_links();
    void judge(const Link &link);
    [[nodiscard]] Error unreachable() const;

    std::unique_ptr<Card> card_;
    std::unique_ptr<Plan> plan_;
    std::vector<std::string> attempts_; ///< Each failed dial, as "plugin: reason".
    size_t next_route_ = 0;
    bool wanted_ = false;
    bool awaited_ = false;
    bool rails_dialled_ = false;
    bool parting_ = false; ///< This process has said goodbye.
    weft_traffic past_traffic_{};
};

} // namespace weft
