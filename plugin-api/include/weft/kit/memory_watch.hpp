// Learns from the kernel when addresses stop standing for the pages that they stood for: by munmap,
// mmap over them, mremap, brk or madvise. No allocator is hooked.
//
// The mappings are registered with a userfaultfd for write protection, but no page is ever protected,
// so only those events come. Each holds up its system call until it is read, which takes a thread.
#pragma once

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cinttypes>
#include <csignal>
#include <cstdio>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <vector>
#include <weft/kit/fd.hpp>

namespace weft::kit {

struct AddressRange {
    static AddressRange of(const void *base, size_t length) {
        const auto begin = reinterpret_cast<uintptr_t>(base);
        return {begin, begin + length};
    }

    [[nodiscard]] size_t length() const { return end - begin; }
    [[nodiscard]] bool contains(AddressRange other) const {
        return begin <= other.begin && other.end <= end;
    }
    [[nodiscard]] bool overlaps(AddressRange other) const {
        return begin < other.end && other.begin < end;
    }

    uintptr_t begin;
    uintptr_t end;
};

/// A plugin has one at most, and a mapping is watched by one at most.
class MemoryWatch {
public:
    /// Throws if the kernel cannot report changes to this process.
    MemoryWatch()
        : marker_(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
          events_(open_events()), stop_(check(eventfd(0, EFD_CLOEXEC), "eventfd")) {
        check(enrol(marker()), "userfaultfd's write protection");
        close_in_children();
        start_reader();
        inherited_ = events_.get();
    }

    MemoryWatch(const MemoryWatch &) = delete;

    ~MemoryWatch() {
        inherited_ = -1;
        eventfd_write(stop_.get(), 1);
        reader_.join();
    }

    /// False unless all changes to the range will be reported. Call `take_changes` first.
    bool add(AddressRange range) {
        Mapping &mapping = mapping_of(range);
        if (mapping.watchable) { mapping.watchable = enrol(mapping.range) == 0; }
        return mapping.watchable;
    }

    /// The kernel frees addresses before it reports that, so another thread can be using them anew
    /// meanwhile. It refuses this request while any report is unread.
    [[nodiscard]] bool is_up_to_date() const {
        uffdio_writeprotect nothing{{marker().begin, marker().length()},
                                    UFFDIO_WRITEPROTECT_MODE_DONTWAKE};
        return ioctl(events_.get(), UFFDIO_WRITEPROTECT, &nothing) == 0;
    }

    /// A hint that takes no lock.
    [[nodiscard]] bool has_changes() const { return count_.load(std::memory_order_relaxed) > 0; }

    /// Passes on each range whose system call has returned since the last time.
    template <class Handler> void take_changes(Handler changed) {
        Changes taken;
        size_t count = 0;
        {
            // Nothing is freed under the lock, since that could wait for the reader.
            const std::lock_guard lock(mutex_);
            count = count_.exchange(0);
            std::copy_n(changes_.begin(), count, taken.begin());
        }
        for (const AddressRange range : std::span(taken.data(), count)) {
            std::erase_if(mappings_, [&](const Mapping &known) { return known.range.overlaps(range); });
            changed(range);
        }
    }

private:
    using Changes = std::array<AddressRange, 256>;

    struct Mapping {
        AddressRange range;
        bool watchable;
    };

    struct Unmap {
        void operator()(void *page) const { munmap(page, 1); }
    };

    static Fd open_events() {
        constexpr int user_mode_only = 1; // It needs no privilege. Headers before Linux 5.11 lack it.
        Fd events(
            check(syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | user_mode_only), "userfaultfd"));
        uffdio_api api{UFFD_API,
                       UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE | UFFD_FEATURE_EVENT_REMAP,
                       0};
        check(ioctl(events.get(), UFFDIO_API, &api), "userfaultfd's events");
        return events;
    }

    /// A child's copy of the descriptor would keep the watch alive after its reader has gone.
    static void close_in_children() {
        static const int error =
            pthread_atfork(nullptr, nullptr, [] { const Fd closing(inherited_.exchange(-1)); });
        if (error != 0) { throw std::system_error(error, std::generic_category(), "pthread_atfork"); }
    }

    /// Whole mappings, since watching a part would split one, and the program's mremap of it would then
    /// fail. Only private anonymous memory will do: a file's pages can go without an event.
    static Mapping read_mapping(AddressRange range) {
        const std::unique_ptr<FILE, int (*)(FILE *)> maps(fopen("/proc/self/maps", "re"), fclose);
        Mapping whole{range, true};
        AddressRange line{};
        std::array<char, 5> rights{};
        uint64_t inode = 0;
        while (maps && line.end < range.end &&
               fscanf(maps.get(), "%" SCNxPTR "-%" SCNxPTR " %4s %*s %*s %" SCNu64 "%*[^\n]",
                      &line.begin, &line.end, rights.data(), &inode) == 4) {
            if (!line.overlaps(range)) { continue; }
            whole.range = {std::min(whole.range.begin, line.begin), line.end};
            whole.watchable &= rights[3] == 'p' && inode == 0;
        }
        return line.end >= range.end && line.overlaps(range) ? whole : Mapping{range, false};
    }

    /// What was read is believed for a second, since nothing reports on mappings that are not watched.
    Mapping &mapping_of(AddressRange range) {
        if (const auto now = std::chrono::steady_clock::now(); now >= mappings_expire_) {
            mappings_.clear();
            mappings_expire_ = now + std::chrono::seconds(1);
        }
        const auto known = std::ranges::find_if(
            mappings_, [&](const Mapping &mapping) { return mapping.range.contains(range); });
        return known != mappings_.end() ? *known : mappings_.emplace_back(read_mapping(range));
    }

    [[nodiscard]] AddressRange marker() const { return AddressRange::of(marker_.get(), getpagesize()); }

    int enrol(AddressRange pages) {
        uffdio_register request{{pages.begin, pages.length()}, UFFDIO_REGISTER_MODE_WP, 0};
        return ioctl(events_.get(), UFFDIO_REGISTER, &request);
    }

    /// The reader takes none of the program's signals. It is running before the program's memory is
    /// watched, since a thread's start may unmap some.
    void start_reader() {
        struct Deaf {
            Deaf() {
                sigset_t all;
                sigfillset(&all);
                pthread_sigmask(SIG_SETMASK, &all, &before);
            }
            ~Deaf() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
            sigset_t before{};
        } const deaf;
        reader_ = std::thread([this] { read_events(); });
        reading_.wait(false);
    }

    /// This allocates nothing: the thread that waits for it may hold the allocator's lock.
    void read_events() {
        pthread_setname_np(pthread_self(), "weft-memory");
        reading_ = true;
        reading_.notify_one();
        std::array<pollfd, 2> sources{{{events_.get(), POLLIN, 0}, {stop_.get(), POLLIN, 0}}};
        while (poll(sources.data(), sources.size(), -1) < 0 || sources[1].revents == 0) {
            // The read lets the system call return, so the lock has to come first.
            const std::lock_guard lock(mutex_);
            uffd_msg event;
            if (read(events_.get(), &event, sizeof event) != sizeof event) { continue; }
            const auto &[from, to, length] = event.arg.remap;
            note(event.event == UFFD_EVENT_REMAP
                     ? AddressRange{from, from + length}
                     : AddressRange{event.arg.remove.start, event.arg.remove.end});
        }
        eventfd_t stops = 0;
        eventfd_read(stop_.get(), &stops);
        // This ends the watch before the thread gives back its stack, which may be under it.
        events_.reset();
    }

    void note(AddressRange range) {
        if (count_ < changes_.size()) {
            changes_[count_++] = range;
        } else {
            changes_[0] = {0, UINTPTR_MAX};
        }
    }

    static inline std::atomic<int> inherited_ = -1;

    std::unique_ptr<void, Unmap> marker_; ///< A watched page of our own, for `is_up_to_date`.
    Fd events_;
    Fd stop_;
    std::thread reader_;
    std::atomic<bool> reading_ = false;

    std::mutex mutex_;
    Changes changes_{};
    std::atomic<size_t> count_ = 0;

    std::vector<Mapping> mappings_;
    std::chrono::steady_clock::time_point mappings_expire_;
};

} // namespace weft::kit
