// Registered memory for a device that pins it, with a cache that the kernel keeps true.
//
// A buffer stays registered after its transfer, until its pages change or its room is needed. Memory
// that a peer may write is never kept, so that right ends when the host says.
#pragma once

#include <weft/plugin/transport.h>

#include <cassert>
#include <list>
#include <map>
#include <optional>
#include <weft/kit/adapter.hpp>
#include <weft/kit/latest.hpp>
#include <weft/kit/memory_watch.hpp>

namespace weft::kit {

/// Thrown for what other regions may stand in the way of, as under `ulimit -l`. It is tried again
/// without those that are only kept.
struct NoRoom : Declined {
    using Declined::Declined;
};

/// One for each device. `Handle` owns a registration, and `pin` below makes one or throws.
template <class Handle> class Registrations {
public:
    class Region;

private:
    using Regions = std::list<Region>;
    using Index = std::multimap<uintptr_t, Region *>;

public:
    class Region {
    public:
        static Region &from(weft_region *region) { return *reinterpret_cast<Region *>(region); }
        weft_region *for_host() { return reinterpret_cast<weft_region *>(this); }

        Handle handle;
        AddressRange range{}; ///< It may be more than was asked for.

    private:
        friend Registrations;
        const Registrations *owner_ = nullptr;
        uint32_t access_ = 0;
        unsigned users_ = 1;
        typename Regions::iterator place_;
        std::optional<typename Index::iterator> kept_;
    };

    /// `capacity` is in bytes, for all of the plugin's devices together. `locked` is what this one has
    /// pinned for itself.
    Registrations(const weft_host &host, size_t capacity, size_t locked)
        : host_(host), capacity_(capacity), locked_(locked), cache_(shared_cache()) {
        cache_->locked += locked_;
    }

    Registrations(const Registrations &) = delete;

    ~Registrations() {
        forget_all();
        cache_->regions.remove_if([&](const Region &region) { return region.owner_ == this; });
        cache_->locked -= locked_;
    }

    /// For `register_memory`.
    template <class Pin> Region &acquire(const weft_memory &memory, Pin pin) {
        const auto range = AddressRange::of(memory.base, memory.length);
        if ((memory.access & WEFT_ACCESS_REMOTE_WRITE) != 0 || !catch_up()) {
            return acquire_uncached(range, pin);
        }
        if (Region *region = find(range, memory.access)) {
            ++region->users_;
            cache_->regions.splice(cache_->regions.end(), cache_->regions, region->place_);
            return *region;
        }

        // The watch comes first, so that no change falls between it and the pinning.
        const bool keep = footprint(range) <= budget() && cache_->watch->add(range) &&
                          shrink_to(budget() - footprint(range));
        Region &region = acquire_uncached(range, pin);
        if (keep) {
            region.access_ = memory.access;
            region.kept_ = cache_->index.emplace(range.begin, &region);
            cache_->kept += footprint(range);
        }
        return region;
    }

    /// A region that ends with its `release`.
    template <class Pin> Region &acquire_uncached(AddressRange range, Pin pin) {
        Handle handle = with_room(pin);
        Region &region = cache_->regions.emplace_back();
        region.handle = std::move(handle);
        region.range = range;
        region.owner_ = this;
        region.place_ = std::prev(cache_->regions.end());
        return region;
    }

    void release(Region &region) {
        assert(region.owner_ == this && region.users_ > 0);
        if (--region.users_ == 0 && !region.kept_) { cache_->regions.erase(region.place_); }
    }

    /// Runs something that locks memory. If that throws NoRoom, the cache gives way.
    template <class Lock> auto with_room(Lock lock) {
        try {
            return lock();
        } catch (const NoRoom &) {
            const size_t before = cache_->kept;
            shrink_to(0);
            if (cache_->kept == before) { throw; }
            return lock();
        }
    }

    /// For `progress`: lets go of the pages that the program no longer has.
    void tidy() {
        if (cache_->watch && cache_->watch->has_changes()) [[unlikely]] { forget_changed(); }
    }

    /// Each of this device's regions ends as soon as it is not in use.
    void forget_all() {
        forget_if([&](const Region &region) { return region.owner_ == this; });
    }

private:
    /// An adapter's own table of regions is finite too.
    static constexpr size_t max_kept = 4096;

    /// The plugin's devices share it, as they share the address space and `ulimit -l`.
    struct Cache : Latest<Cache> {
        std::optional<MemoryWatch> watch;
        bool tried_watch = false;
        Regions regions; ///< The least recently used first.
        Index index;     ///< Those that are kept, by their first byte.
        size_t kept = 0;
        size_t locked = 0;
    };

    static std::shared_ptr<Cache> shared_cache() {
        const std::shared_ptr<Cache> cache = Cache::find();
        return cache ? cache : std::make_shared<Cache>();
    }

    static size_t footprint(AddressRange range) {
        const size_t page = getpagesize();
        return (range.end + page - 1) / page * page - range.begin / page * page;
    }

    /// Half of what `ulimit -l` leaves. The rest is for windows, new peers and other libraries.
    [[nodiscard]] size_t budget() const {
        const size_t limit = lock_limit();
        return std::min(capacity_, (limit - std::min(limit, cache_->locked)) / 2);
    }

    /// True if the cache now holds only what is still so.
    bool catch_up() {
        if (capacity_ == 0) { return false; }
        if (!std::exchange(cache_->tried_watch, true)) { start_watch(); }
        if (!cache_->watch || !cache_->watch->is_up_to_date()) { return false; }
        forget_changed();
        return true;
    }

    void start_watch() {
        try {
            if (!fork_copies_pinned_pages()) { throw Declined("the kernel is older than Linux 5.12"); }
            cache_->watch.emplace();
        } catch (const std::runtime_error &error) {
            host_.log(&host_, WEFT_LOG_INFO, "registers a buffer for each message, with no cache: %s",
                      error.what());
        }
    }

    /// It looks only at near neighbours, since a miss costs no more than a registration.
    Region *find(AddressRange range, uint32_t access) {
        auto entry = cache_->index.upper_bound(range.begin);
        for (int tries = 0; tries < 64 && entry != cache_->index.begin(); ++tries) {
            Region &region = *(--entry)->second;
            if (region.owner_ == this && region.range.contains(range) &&
                (region.access_ & access) == access) {
                return &region;
            }
        }
        return nullptr;
    }

    /// Drops the least recently used, to leave room for one more region. False if too much is in use.
    bool shrink_to(size_t bytes) {
        const auto fits = [&] { return cache_->kept <= bytes && cache_->index.size() < max_kept; };
        for (auto next = cache_->regions.begin(); next != cache_->regions.end() && !fits();) {
            if (Region &region = *next++; region.users_ == 0) { forget(region); }
        }
        return fits();
    }

    void forget_changed() {
        cache_->watch->take_changes([&](AddressRange changed) {
            forget_if([&](const Region &region) { return region.range.overlaps(changed); });
        });
    }

    template <class Condition> void forget_if(Condition condition) {
        for (auto next = cache_->regions.begin(); next != cache_->regions.end();) {
            if (Region &region = *next++; region.kept_ && condition(region)) { forget(region); }
        }
    }

    void forget(Region &region) {
        assert(region.kept_ && cache_->kept >= footprint(region.range));
        cache_->index.erase(*std::exchange(region.kept_, std::nullopt));
        cache_->kept -= footprint(region.range);
        if (region.users_ == 0) { cache_->regions.erase(region.place_); }
    }

    const weft_host &host_;
    const size_t capacity_;
    const size_t locked_;
    const std::shared_ptr<Cache> cache_;
};

} // namespace weft::kit
