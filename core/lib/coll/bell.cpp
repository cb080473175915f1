#include "coll/bell.hpp"

#include <map>
#include <weft/kit/local_socket.hpp>

#include "error.hpp"
#include "plugins/services.hpp"
#include "progress.hpp"

namespace weft {
namespace {

kit::Fd bell_socket;
uint64_t own_bell = 0;
std::map<uint64_t, kit::Fd> expected_files;

kit::LocalAddress address_of(uint64_t bell) {
    return kit::LocalAddress(fmt::format("weft-bell-{:x}", bell));
}

void answer_bell() {
    constexpr int most = 1024;
    for (int count = 0; count < most; ++count) {
        uint64_t cookie = 0;
        kit::Fd file;
        if (kit::receive_with_file(bell_socket.get(), &cookie, sizeof cookie, file) < 0) { return; }
        const auto expected = expected_files.find(cookie);
        if (file && expected != expected_files.end()) { expected->second = std::move(file); }
    }
}

} // namespace

uint64_t open_bell() {
    if (own_bell != 0) { return own_bell; }
    uint64_t name = 0;
    fill_random(&name, sizeof name);
    const kit::LocalAddress address = address_of(name);
    bell_socket.reset(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (bind(bell_socket.get(), address.get(), address.size()) < 0) { return 0; }
    engine.watches.push_back({bell_socket.get(), answer_bell});
    return own_bell = name;
}

void close_bell() { bell_socket.reset(); }

bool ring(uint64_t bell, uint64_t cookie, int file) {
    const kit::LocalAddress address = address_of(bell);
    const auto ring_from = [&](const kit::Fd &sender) {
        return kit::send_with_file(sender.get(), &cookie, sizeof cookie, file, &address);
    };
    // Rings that others have not read yet count against their sender's buffer, and can fill it.
    return ring_from(bell_socket) ||
           (errno == EAGAIN && ring_from(kit::Fd(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0))));
}

void expect_file(uint64_t cookie) {
    answer_bell();
    expected_files[cookie];
}

kit::Fd collect_file(uint64_t cookie) {
    answer_bell();
    return std::move(expected_files.extract(cookie).mapped());
}

} // namespace weft
