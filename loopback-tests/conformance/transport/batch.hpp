// Transfers by `get` or `put`, with a strict host at both of their ends.
#pragma once

#include <map>

#include "transport/device.hpp"
#include "transport/padded.hpp"

namespace conform {

enum class Way { get, put };

struct Numbering {
    uint32_t first_token = 1;
    uint32_t token_step = 1;
    uint64_t first_offset = 0; ///< At the target.
};

/// A batch of transfers between a rank's `local` buffer and its peer's `exposed` one. Both buffers have
/// the same layout: a margin, the ranges with gaps between them, and a margin that is not registered.
class Batch {
public:
    Batch(Device &device, Peer &peer, Way way, const std::vector<uint64_t> &lengths,
          const Numbering &numbering = {})
        : device_(device), rank_(device.rank), peer_(peer), way_(way),
          first_offset_(numbering.first_offset) {
        const uint64_t most = device.info.max_transfer != 0 ? device.info.max_transfer : UINT64_MAX;
        for (const uint64_t length : lengths) {
            span_ += ranges_.empty() ? 0 : 1 + ranges_.size() % 5;
            const auto token =
                static_cast<uint32_t>(numbering.first_token + ranges_.size() * numbering.token_step);
            ranges_.push_back({span_, std::min(length, most), token});
            span_ += ranges_.back().length;
            if (way == Way::put) { to_land_[token] += ranges_.back().length; }
        }
        local_ = initial(rank_.rank, false);
        const uint64_t padding = device.ops.register_memory != nullptr ? first_offset_ : 0;
        exposed_ = target_.emplace(padding, local_.size()).bytes();
        std::ranges::copy(initial(rank_.rank, true), exposed_.begin());

        weft_key key{};
        const bool gets = way == Way::get;
        local_region_ = enrol(&local_[margin], span_, gets ? WEFT_ACCESS_LOCAL_WRITE : 0, key);
        exposed_region_ = enrol(&exposed_[margin] - padding, padding + span_,
                                gets ? WEFT_ACCESS_REMOTE_READ : WEFT_ACCESS_REMOTE_WRITE, key);
        device.on_completed = [this](void *context, weft_result result) { complete(context, result); };
        device.on_landed = [this](uint32_t token, uint64_t length) { land(token, length); };
        device.on_window = [this](uint32_t token, uint64_t offset, uint64_t length,
                                  uint32_t access) -> void * {
            rank_.require(access ==
                              (way_ == Way::get ? WEFT_ACCESS_REMOTE_READ : WEFT_ACCESS_REMOTE_WRITE),
                          fmt::format("`window` to ask for the access of a `{}`", name()),
                          std::to_string(access));
            const uint64_t start = offset - first_offset_;
            const bool inside = has_token(token) && start <= span_ && length <= span_ - start;
            if (!inside && !peer_.may_end) {
                rank_.fail(fmt::format("`window` to ask for the token and range of a `{}`", name()),
                           fmt::format("token {:#x}, offset {:#x}, {} bytes", token, offset, length));
            }
            return inside ? &exposed_[margin + start] : nullptr;
        };
        peer_key_ = from_bytes<weft_key>(device.meet(to_bytes(key))[peer.rank]);
    }
    Batch(const Batch &) = delete;
    Batch &operator=(const Batch &) = delete;

    ~Batch() {
        rank_.expect("`deregister_memory` to return");
        for (weft_region *region : {local_region_, exposed_region_}) {
            if (region != nullptr) { device_.ops.deregister_memory(device_.handle, region); }
        }
        device_.on_landed = nullptr;
        device_.on_window = nullptr;
    }

    /// Starts all transfers, each `shift` bytes from where it belongs at the target.
    void start(uint64_t shift = 0) {
        const auto function = way_ == Way::get ? device_.ops.get : device_.ops.put;
        size_t next = 0;
        device_.await("room to start a transfer", [&] {
            for (; next < ranges_.size(); ++next) {
                Range &range = ranges_[next];
                weft_key key = peer_key_;
                const weft_transfer transfer{sizeof transfer,
                                             &local_[margin + range.offset],
                                             range.length,
                                             local_region_,
                                             local_region_ != nullptr ? &key : nullptr,
                                             first_offset_ + range.offset + shift,
                                             range.token,
                                             &range};
                const weft_result result = device_.transfer(function, peer_, transfer);
                if (result == WEFT_BUSY) { return false; }
                if (result == WEFT_FAILED && peer_.may_end) { return true; }
                if (result == WEFT_DECLINED) { rank_.not_offered("the device declines transfers"); }
                rank_.require_ok(result, name());
                range.running = true;
            }
            return true;
        });
    }

    void await_completions() {
        device_.await(fmt::format("`completed` for each `{}`", name()),
                      [&] { return peer_.transfers == 0; });
    }

    void await_landings() {
        device_.await("`landed` for all bytes of each `put`", [&] { return to_land_.empty(); });
    }

    /// Compares both buffers, margins and gaps included, with what they should hold by now.
    void compare(bool as_initiator, bool as_target) const {
        for (const bool exposed : {false, true}) {
            const bool written =
                exposed ? way_ == Way::put && as_target : way_ == Way::get && as_initiator;
            std::string expected = initial(rank_.rank, exposed);
            const std::string source = written ? initial(peer_.rank, !exposed) : "";
            for (const Range &range : ranges_) {
                const size_t at = margin + range.offset;
                if (written) { expected.replace(at, range.length, source, at, range.length); }
                if (!exposed && way_ == Way::put && as_initiator) {
                    expected.replace(at, range.length, range.length, 0);
                }
            }
            const std::string_view seen = exposed ? exposed_bytes() : local_;
            if (seen == expected) { continue; }
            rank_.fail(fmt::format("each `{}` to copy its range of the {} buffer, and nothing else",
                                   name(), exposed ? "target's" : "initiator's"),
                       describe(expected, seen));
        }
    }

    [[nodiscard]] uint64_t span() const { return span_; }

private:
    struct Range {
        uint64_t offset;
        uint64_t length;
        uint32_t token;
        bool running = false;
    };
    static constexpr size_t margin = 67;

    [[nodiscard]] const char *name() const { return way_ == Way::get ? "get" : "put"; }

    [[nodiscard]] std::string_view exposed_bytes() const { return {exposed_.data(), exposed_.size()}; }

    [[nodiscard]] bool has_token(uint32_t token) const {
        return std::ranges::find(ranges_, token, &Range::token) != ranges_.end();
    }

    [[nodiscard]] std::string initial(int owner, bool exposed) const {
        return noise(mix(rank_.options.seed, owner, exposed), span_ + 2 * margin);
    }

    [[nodiscard]] std::string describe(std::string_view expected, std::string_view seen) const {
        const auto at = static_cast<uint64_t>(
            std::mismatch(seen.begin(), seen.end(), expected.begin()).first - seen.begin());
        for (const Range &range : ranges_) {
            if (const uint64_t within = at - margin - range.offset; within < range.length) {
                return fmt::format("a wrong byte {} in a transfer of {}", within, range.length);
            }
        }
        return "a byte written outside every range";
    }

    weft_region *enrol(char *base, size_t length, uint32_t access, weft_key &key) {
        if (device_.ops.register_memory == nullptr) { return nullptr; }
        const weft_memory memory{sizeof memory, base, length, access, WEFT_MEMORY_HOST};
        weft_region *region = nullptr;
        rank_.expect("`register_memory` to return");
        if (device_.ops.register_memory(device_.handle, &memory, &region, &key) != WEFT_OK) {
            rank_.not_offered("registration: " + rank_.services().take_reason());
        }
        rank_.require(region != nullptr, "a region from `register_memory`", "NULL");
        rank_.require(key.length <= WEFT_MAX_KEY, "a key of at most WEFT_MAX_KEY bytes",
                      std::to_string(key.length));
        // Only `length` bytes of a key cross the wire.
        std::fill(key.bytes + key.length, std::end(key.bytes), 0);
        return region;
    }

    void complete(void *context, weft_result result) {
        const auto range = std::find_if(ranges_.begin(), ranges_.end(),
                                        [&](const Range &candidate) { return &candidate == context; });
        rank_.require(range != ranges_.end(), "the transfer's context in `completed`", "another");
        rank_.require(std::exchange(range->running, false), "one `completed` for each transfer",
                      "a second one");
        rank_.require(result == WEFT_OK || (result == WEFT_FAILED && peer_.may_end),
                      fmt::format("a `{}` of {} bytes to complete with WEFT_OK", name(), range->length),
                      result_name(result));
        char *bytes = &local_[margin + range->offset];
        if (way_ == Way::put) {
            std::memset(bytes, 0, range->length);
        } else if (result == WEFT_OK) {
            require_copied(*range, local_, true, "`completed`");
        }
    }

    void land(uint32_t token, uint64_t length) {
        if (way_ != Way::put || !has_token(token)) {
            rank_.fail("`landed` with the token of a `put`", fmt::format("token {:#x}", token));
        }
        uint64_t &lacking = to_land_[token];
        if (length > lacking) {
            rank_.fail(fmt::format("`landed` for {} more bytes", lacking), std::to_string(length));
        }
        if ((lacking -= length) > 0) { return; }
        to_land_.erase(token);
        for (const Range &range : ranges_) {
            if (range.token == token) { require_copied(range, exposed_bytes(), false, "`landed`"); }
        }
    }

    void require_copied(const Range &range, std::string_view buffer, bool from_exposed,
                        const char *when) {
        if (source_.empty()) { source_ = initial(peer_.rank, from_exposed); }
        const auto expected = std::string_view(source_).substr(margin + range.offset, range.length);
        const auto seen = buffer.substr(margin + range.offset, range.length);
        if (seen == expected) { return; }
        rank_.fail(fmt::format("all {} bytes of a `{}` in place at {}", range.length, name(), when),
                   first_difference(expected, seen));
    }

    Device &device_;
    Rank &rank_;
    Peer &peer_;
    Way way_;
    uint64_t first_offset_;
    std::vector<Range> ranges_;
    std::map<uint32_t, uint64_t> to_land_; ///< The bytes that each token still lacks.
    uint64_t span_ = 0;
    std::string local_;
    std::optional<Padded> target_;
    std::span<char> exposed_;
    std::string source_; ///< What the peer's buffer began with.
    weft_region *local_region_ = nullptr;
    weft_region *exposed_region_ = nullptr;
    weft_key peer_key_{};
};

} // namespace conform
