#include "names.hpp"

#include "base/handle_table.hpp"

#include <cstdlib>
#include <filesystem>
#include <map>
#include <pwd.h>
#include <unistd.h>

namespace weft::mpi {
namespace {

namespace fs = std::filesystem;

/// The port of each link that this process made.
std::map<fs::path, fs::path> &own_links() {
    static auto &links = *new std::map<fs::path, fs::path>;
    return links;
}

fs::path link_of(const std::string &service) {
    const char *home = getenv("HOME");
    if (const passwd *user = home ? nullptr : getpwuid(getuid())) { home = user->pw_dir; }
    if (!home) { throw std::system_error(ENOENT, std::generic_category(), "HOME is not set"); }
    std::string name = "port-";
    for (const char c : service) { name += c == '/' ? "%2F" : c == '%' ? "%25" : std::string(1, c); }
    return fs::path(home) / ".weft" / "names" / name;
}

} // namespace

void publish(const std::string &service, const std::string &port) {
    const fs::path link = link_of(service);
    fs::create_directories(link.parent_path());
    fs::permissions(link.parent_path(), fs::perms::owner_all); // A port's name is its secret.
    fs::remove(link);
    fs::create_symlink(port, link);
    const Lock lock(shared_state);
    own_links()[link] = port;
}

std::string published_port(const std::string &service) { return fs::read_symlink(link_of(service)); }

void unpublish(const std::string &service) {
    if (!fs::remove(link_of(service))) {
        throw std::system_error(ENOENT, std::generic_category(), "it is not published");
    }
}

void unpublish_all() {
    for (const auto &[link, port] : own_links()) {
        std::error_code gone;
        if (fs::read_symlink(link, gone) == port) { fs::remove(link, gone); }
    }
}

} // namespace weft::mpi
