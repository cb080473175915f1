#include "coll/bell.hpp"

#include <fmt/core.h>

#include <bit>
#include <weft/kit/local_socket.hpp>

#include "base/hash.hpp"

namespace weft {
namespace {

kit::LocalAddress address_of(uint64_t bell) {
    return kit::LocalAddress(fmt::format("weft-bell-{:x}", bell));
}

} // namespace

uint64_t Bell::name_on(const Card &card) {
    constexpr std::string_view purpose = "bell";
    std::array<uint8_t, 16> digest{};
    keyed_hash({card.secret.data(), card.secret.size()}, {purpose.data(), purpose.size()},
               digest.data());
    return std::bit_cast<std::array<uint64_t, 2>>(digest)[0];
}

void Bell::answer() {
    constexpr int most = 1024;
    for (int count = 0; count < most; ++count) {
        uint64_t cookie = 0;
        kit::Fd file;
        if (kit::receive_with_file(socket_.get(), &cookie, sizeof cookie, file) < 0) { return; }
        const auto expected = expected_files_.find(cookie);
        if (file && expected != expected_files_.end()) { expected->second = std::move(file); }
    }
}

uint64_t Bell::open() {
    if (name_ != 0) { return name_; }
    const uint64_t name = name_on(own_);
    const kit::LocalAddress address = address_of(name);
    socket_.reset(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (bind(socket_.get(), address.get(), address.size()) < 0) { return 0; }
    engine_.watches.push_back({socket_.get(), [this] { answer(); }});
    return name_ = name;
}

void Bell::close() {
    engine_.remove_watch(socket_.get());
    socket_.reset();
}

bool Bell::ring(uint64_t bell, uint64_t cookie, int file) {
    const kit::LocalAddress address = address_of(bell);
    const auto ring_from = [&](const kit::Fd &sender) {
        return kit::send_with_file(sender.get(), &cookie, sizeof cookie, file, &address);
    };
    // Rings that others have not read yet count against their sender's buffer, and can fill it.
    return ring_from(socket_) ||
           (errno == EAGAIN && ring_from(kit::Fd(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0))));
}

void Bell::expect_file(uint64_t cookie) {
    answer();
    expected_files_[cookie];
}

kit::Fd Bell::collect_file(uint64_t cookie) {
    answer();
    return std::move(expected_files_.extract(cookie).mapped());
}

} // namespace weft
