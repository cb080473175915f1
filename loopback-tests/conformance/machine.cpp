#include "machine.hpp"

#include <gnu/libc-version.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>
#include <thread>

#include "base/trim.hpp"

namespace conform {
namespace {

using Description = nlohmann::ordered_json;
using Path = std::filesystem::path;

/// What follows `separator` on the first line that begins with `key`.
std::string field_of(const Path &path, std::string_view key, char separator) {
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);) {
        std::erase(line, '"');
        if (line.starts_with(key)) {
            return std::string(weft::trim(line.substr(line.find(separator) + 1)));
        }
    }
    return {};
}

std::set<Path> entries_of(const Path &folder) {
    std::error_code absent;
    return {std::filesystem::directory_iterator(folder, absent), {}};
}

/// Those of the attributes that the kernel has for this object.
Description attributes_of(const Path &object, std::initializer_list<Path> attributes) {
    Description found{{"name", object.filename().string()}};
    for (const Path &attribute : attributes) {
        if (std::string line; std::getline(std::ifstream(object / attribute), line)) {
            found[attribute.string()] = line;
        }
    }
    return found;
}

} // namespace

Description describe_machine() {
    utsname kernel{};
    uname(&kernel);
    rlimit locked{};
    getrlimit(RLIMIT_MEMLOCK, &locked);
    return {
        {"system", field_of("/etc/os-release", "PRETTY_NAME", '=')},
        {"kernel", kernel.release},
        {"glibc", gnu_get_libc_version()},
        {"architecture", kernel.machine},
        {"processor", field_of("/proc/cpuinfo", "model name", ':')},
        {"cpus", std::thread::hardware_concurrency()},
        {"memlock", locked.rlim_cur == RLIM_INFINITY ? "unlimited" : std::to_string(locked.rlim_cur)}};
}

Description describe_adapters() {
    Description adapters = Description::array();
    for (const char *kind : {"infiniband", "cxi", "net"}) {
        for (const Path &path : entries_of(Path("/sys/class") / kind)) {
            // A bridge or a tunnel is no adapter.
            if (kind == std::string_view("net") && !exists(path / "device")) { continue; }
            Description adapter = attributes_of(
                path, {"hca_type", "board_id", "hw_rev", "fw_ver", "speed", "mtu", "operstate",
                       "device/vendor", "device/device", "device/driver/module/version"});
            std::error_code none;
            adapter["class"] = kind;
            adapter["driver"] = read_symlink(path / "device/driver", none).filename().string();
            for (const Path &port : entries_of(path / "ports")) {
                adapter["ports"].push_back(attributes_of(port, {"state", "rate", "link_layer"}));
            }
            adapters.push_back(adapter);
        }
    }
    return adapters;
}

} // namespace conform
