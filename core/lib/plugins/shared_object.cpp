#include "plugins/shared_object.hpp"

#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <vector>
#include <weft/kit/fd.hpp>

#include "base/error.hpp"

namespace weft {
namespace {

/// Entries past the end of the file are zero.
template <class Entry>
std::vector<Entry> read_table(const kit::Fd &file, uint64_t offset, size_t count) {
    std::vector<Entry> table(count);
    if (pread(file.get(), table.data(), count * sizeof(Entry), static_cast<off_t>(offset)) < 0) {
        table.clear();
    }
    return table;
}

bool binds_now(const kit::Fd &file, const ElfW(Phdr) & dynamic) {
    const auto entries =
        read_table<ElfW(Dyn)>(file, dynamic.p_offset, dynamic.p_filesz / sizeof(ElfW(Dyn)));
    return std::ranges::any_of(entries, [](const ElfW(Dyn) & entry) {
        return entry.d_tag == DT_FLAGS && (entry.d_un.d_val & DF_BIND_NOW) != 0;
    });
}

} // namespace

SharedObject inspect_shared_object(const std::string &path) {
    const kit::Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status{};
    if (!file || fstat(file.get(), &status) < 0) {
        throw Error(WEFT_ERR_SETTING, "{}", std::strerror(errno));
    }

    ElfW(Ehdr) header{};
    if (pread(file.get(), &header, sizeof header, 0) < SELFMAG ||
        std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
        throw Error(WEFT_ERR_SETTING, "not a shared object: it has no ELF header");
    }
    const auto size = static_cast<uint64_t>(status.st_size);
    if (size >= sizeof header && header.e_phentsize != sizeof(ElfW(Phdr))) {
        throw Error(WEFT_ERR_SETTING, "not a shared object for this kind of machine");
    }

    const auto segments = read_table<ElfW(Phdr)>(file, header.e_phoff, header.e_phnum);
    auto needed = std::max<uint64_t>({sizeof header,
                                      header.e_phoff + uint64_t{header.e_phnum} * header.e_phentsize,
                                      header.e_shoff + uint64_t{header.e_shnum} * header.e_shentsize});
    for (const auto &segment : segments) {
        needed = std::max<uint64_t>(needed, segment.p_offset + segment.p_filesz);
    }
    if (size < needed) {
        throw Error(WEFT_ERR_SETTING, "truncated: it has {} of {} bytes", size, needed);
    }

    const auto dynamic = std::ranges::find(segments, PT_DYNAMIC, &ElfW(Phdr)::p_type);
    return {.binds_now =
                dynamic != segments.end() && dynamic->p_filesz <= size && binds_now(file, *dynamic)};
}

} // namespace weft
