// The cache of registrations, with the real kernel's reports and a device that only counts.
#include <gtest/gtest.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <weft/kit/registrations.hpp>

namespace {

using namespace weft::kit;

constexpr size_t chunk = 256 << 10;

struct Unpin {
    void operator()(int *pinned) const { --*pinned; }
};
using Handle = std::unique_ptr<int, Unpin>;

void log_nothing(const weft_host * /*host*/, weft_log_level /*level*/, const char * /*format*/, ...) {}

constexpr weft_host quiet_host = [] {
    weft_host host{};
    host.log = log_nothing;
    return host;
}();

struct Counter {
    explicit Counter(size_t capacity = 64 * chunk, size_t locked = 0)
        : registrations(quiet_host, capacity, locked) {}

    Registrations<Handle>::Region &acquire(void *base, size_t length = chunk,
                                           uint32_t access = WEFT_ACCESS_REMOTE_READ) {
        return registrations.acquire({sizeof(weft_memory), base, length, access, WEFT_MEMORY_HOST},
                                     [&] {
                                         if (pinned == room) { throw NoRoom("no room"); }
                                         ++pins;
                                         ++pinned;
                                         return Handle(&pinned);
                                     });
    }

    /// Whether one transfer needed a registration of its own.
    bool registers(void *base, size_t length = chunk, uint32_t access = WEFT_ACCESS_REMOTE_READ) {
        const int before = pins;
        registrations.release(acquire(base, length, access));
        return pins > before;
    }

    int pins = 0;
    int pinned = 0;
    int room = -1;
    Registrations<Handle> registrations;
};

char *map(size_t size, void *where = nullptr, int flags = MAP_PRIVATE) {
    flags |= MAP_ANONYMOUS | (where != nullptr ? MAP_FIXED : 0);
    void *memory = mmap(where, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    EXPECT_NE(memory, MAP_FAILED);
    return static_cast<char *>(memory);
}

void set_lock_limit(rlim_t bytes) {
    rlimit limit{};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    limit.rlim_cur = bytes;
    ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
}

class Cache : public testing::Test {
protected:
    void SetUp() override {
        if (getenv("CI") == nullptr && !is_possible()) {
            GTEST_SKIP() << "needs userfaultfd with write protection, and 8 MiB under ulimit -l";
        }
    }
    void TearDown() override { set_lock_limit(limit_); }

private:
    static bool is_possible() {
        try {
            const MemoryWatch watch;
        } catch (const std::system_error &) { return false; }
        return fork_copies_pinned_pages() && lock_limit() >= 32 * chunk;
    }

    rlim_t limit_ = lock_limit();
};

TEST_F(Cache, AThousandUsesOfABufferOrItsPartsRegisterItOnce) {
    std::vector<char> buffer(chunk);
    Counter device;
    for (int i = 0; i < 1000; ++i) { device.registers(&buffer[i], chunk - i); }
    EXPECT_EQ(device.pins, 1);
}

TEST_F(Cache, ARegionServesNoOtherByteAccessOrDevice) {
    char *buffer = map(2 * chunk);
    Counter device;
    Counter other;
    device.registers(buffer + 1);
    EXPECT_TRUE(device.registers(buffer));
    EXPECT_TRUE(device.registers(buffer + 2));
    EXPECT_TRUE(device.registers(buffer, chunk, WEFT_ACCESS_LOCAL_WRITE));
    EXPECT_TRUE(other.registers(buffer));
}

TEST_F(Cache, WhatAPeerMayWriteIsNeverKept) {
    Counter device;
    device.registers(map(chunk), chunk, WEFT_ACCESS_REMOTE_WRITE);
    EXPECT_EQ(device.pinned, 0);
}

TEST_F(Cache, EachWayToChangeAPageEndsItsRegionAndNoOther) {
    constexpr int moving = MREMAP_MAYMOVE | MREMAP_FIXED;
    const size_t page = getpagesize();
    const std::map<std::string, std::function<void(char *)>> changes{
        {"munmap",
         [&](char *at) {
             munmap(at, page);
             map(page, at);
         }},
        {"mmap", [&](char *at) { map(page, at); }},
        {"mremap onto", [&](char *at) { mremap(map(page), page, page, moving, at); }},
        {"mremap away",
         [&](char *at) { mremap(at, page, page, moving | MREMAP_DONTUNMAP, map(page)); }},
        {"MADV_DONTNEED", [&](char *at) { madvise(at, page, MADV_DONTNEED); }},
        {"MADV_FREE", [&](char *at) { madvise(at, page, MADV_FREE); }},
    };
    Counter device;
    char *buffer = map(2 * chunk);
    device.registers(buffer);
    device.registers(buffer + chunk);
    for (const auto &[name, change] : changes) {
        change(buffer + chunk - page);
        EXPECT_TRUE(device.registers(buffer)) << name;
        EXPECT_FALSE(device.registers(buffer)) << name;
        EXPECT_FALSE(device.registers(buffer + chunk)) << name;
        EXPECT_EQ(device.pinned, 2) << name;
    }
}

TEST_F(Cache, AHeapThatShrinksLosesItsRegionWithNoFurtherTransfer) {
    Counter device;
    device.registers(map(chunk));
    auto *buffer = static_cast<char *>(sbrk(chunk));
    device.registers(buffer);
    ASSERT_EQ(sbrk(-static_cast<intptr_t>(chunk)), buffer + chunk);
    for (int turn = 0; turn < 30'000 && device.pinned > 1; ++turn) {
        usleep(1000);
        device.registrations.tidy();
    }
    EXPECT_EQ(device.pinned, 1);
}

TEST_F(Cache, ARegionInUseOutlivesAChangeButServesNoLaterTransfer) {
    Counter device;
    char *buffer = map(chunk);
    auto &region = device.acquire(buffer);
    madvise(buffer, chunk, MADV_DONTNEED);
    EXPECT_TRUE(device.registers(buffer));
    EXPECT_EQ(device.pinned, 2);
    device.registrations.release(region);
    EXPECT_EQ(device.pinned, 1);
}

TEST_F(Cache, AChangeIsNotLostAmongMoreThanCanBeRemembered) {
    Counter device;
    char *buffer = map(2 * chunk);
    device.registers(buffer);
    for (int i = 0; i < 1000; ++i) { madvise(buffer + chunk, chunk, MADV_DONTNEED); }
    madvise(buffer, chunk, MADV_DONTNEED);
    EXPECT_TRUE(device.registers(buffer));
}

TEST_F(Cache, AnAddressThatAnotherThreadIsStillUnmappingIsNotTakenForTheOldBuffer) {
    Counter device;
    char *buffer = map(chunk);
    for (int round = 0; round < 200; ++round) {
        buffer[0] = 1;
        device.registers(buffer);
        std::thread replacing([&] {
            syscall(SYS_mmap, buffer, chunk, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
        });
        for (unsigned char resident = 1; (resident & 1) != 0; sched_yield()) {
            mincore(buffer, 1, &resident);
        }
        EXPECT_TRUE(device.registers(buffer));
        replacing.join();
    }
}

TEST_F(Cache, SharedMemoryIsNotKept) {
    Counter device;
    char *buffer = map(2 * chunk);
    map(chunk, buffer + chunk, MAP_SHARED);
    device.registers(buffer + chunk);
    device.registers(buffer, 2 * chunk);
    EXPECT_EQ(device.pinned, 0);
}

TEST_F(Cache, AMappingOfWhichAPartWasSentCanStillBeMovedAndUsedAsAWhole) {
    Counter device;
    char *buffer = map(4 * chunk);
    device.registers(buffer + chunk);
    void *moved = mremap(buffer, 4 * chunk, 8 * chunk, MREMAP_MAYMOVE | MREMAP_FIXED, map(8 * chunk));
    ASSERT_NE(moved, MAP_FAILED);
    const Fd zeros(open("/dev/zero", O_RDONLY));
    EXPECT_EQ(read(zeros.get(), moved, 8 * chunk), 8 * chunk);
}

TEST_F(Cache, TheLeastRecentlyUsedGoesAtHalfOfWhatTheLockLimitLeaves) {
    set_lock_limit(8 * chunk);
    Counter device(64 * chunk, 2 * chunk);
    Counter other(64 * chunk, 2 * chunk);
    char *buffers = map(3 * chunk);
    device.registers(buffers);
    other.registers(buffers + chunk);
    device.registers(buffers);
    device.registers(buffers + 2 * chunk);
    EXPECT_EQ(other.pinned, 0);
    EXPECT_FALSE(device.registers(buffers));

    device.registers(buffers, 3 * chunk);
    EXPECT_EQ(device.pinned, 2) << "one that is too large is not kept, and evicts nothing";
}

TEST_F(Cache, GivesWayToWhatDoesNotFitButKeepsWhatIsInUse) {
    Counter device;
    device.room = 2;
    device.acquire(map(chunk));
    device.registers(map(chunk));
    device.acquire(map(chunk));
    EXPECT_THROW(device.acquire(map(chunk)), NoRoom);
    EXPECT_EQ(device.pinned, 2);
}

TEST_F(Cache, AChildThatOutlivesItHoldsUpNoUnmapping) {
    char *buffer = map(chunk);
    pid_t child = 0;
    {
        Counter device;
        device.registers(buffer);
        if ((child = fork()) == 0) { _exit(static_cast<int>(sleep(100))); }
    }
    EXPECT_EQ(munmap(buffer, chunk), 0);
    EXPECT_EQ(waitpid(child, nullptr, WNOHANG), 0) << "munmap waited for the child's end";
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
}

/// As in a container. A filter binds only the thread that sets it.
TEST(NoCache, WhereTheKernelWillNotReportChanges) {
    std::thread([] {
        std::array<sock_filter, 4> steps{{
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
            BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_userfaultfd, 0, 1),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        }};
        const sock_fprog filter{steps.size(), steps.data()};
        ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
        ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
        Counter device;
        char *buffer = map(chunk);
        device.registers(buffer);
        EXPECT_EQ(device.pinned, 0);
        EXPECT_TRUE(device.registers(buffer));
    }).join();
}

} // namespace
