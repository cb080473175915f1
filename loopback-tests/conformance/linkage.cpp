#include "linkage.hpp"

#include <fcntl.h>
#include <gelf.h>

#include <cctype>
#include <cstring>
#include <map>
#include <memory>
#include <weft/kit/fd.hpp>

namespace conform {
namespace {

struct Section {
    Elf *file;
    GElf_Shdr header;
    Elf_Data *data;

    [[nodiscard]] std::string text(size_t offset) const {
        const char *found = elf_strptr(file, header.sh_link, offset);
        return found != nullptr ? found : "";
    }
};

void read_symbols(const Section &section, Linkage &linkage) {
    GElf_Sym symbol;
    for (int i = 1; gelf_getsym(section.data, i, &symbol) != nullptr; ++i) {
        // A version's own name is an absolute symbol.
        if (GELF_ST_BIND(symbol.st_info) == STB_LOCAL || symbol.st_shndx == SHN_ABS) { continue; }
        auto &list = symbol.st_shndx == SHN_UNDEF ? linkage.imports : linkage.exports;
        list.push_back(section.text(symbol.st_name));
    }
}

void read_libraries(const Section &section, Linkage &linkage) {
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(section.data, i, &entry) != nullptr; ++i) {
        if (entry.d_tag == DT_NEEDED) { linkage.libraries.push_back(section.text(entry.d_un.d_val)); }
    }
}

void read_versions(const Section &section, Linkage &linkage) {
    std::map<std::string, std::string> newest;
    GElf_Verneed library;
    GElf_Vernaux need;
    int at = 0;
    for (size_t i = 0; i < section.header.sh_info && gelf_getverneed(section.data, at, &library); ++i) {
        int next = at + static_cast<int>(library.vn_aux);
        for (int j = 0; j < library.vn_cnt && gelf_getvernaux(section.data, next, &need); ++j) {
            const std::string version = section.text(need.vna_name);
            std::string &best = newest[version.substr(0, version.rfind('_'))];
            if (strverscmp(version.c_str(), best.c_str()) > 0) { best = version; }
            next += static_cast<int>(need.vna_next);
        }
        at += static_cast<int>(library.vn_next);
    }
    for (const auto &[family, version] : newest) { linkage.versions.push_back(version); }
}

} // namespace

Linkage::Linkage(const std::string &path) {
    const weft::kit::Fd fd(weft::kit::check(open(path.c_str(), O_RDONLY | O_CLOEXEC), "open"));
    elf_version(EV_CURRENT);
    const std::unique_ptr<Elf, int (*)(Elf *)> file(elf_begin(fd.get(), ELF_C_READ, nullptr), elf_end);
    for (Elf_Scn *next = nullptr; (next = elf_nextscn(file.get(), next)) != nullptr;) {
        Section section{file.get(), {}, elf_getdata(next, nullptr)};
        gelf_getshdr(next, &section.header);
        switch (section.header.sh_type) {
        case SHT_DYNSYM: read_symbols(section, *this); break;
        case SHT_DYNAMIC: read_libraries(section, *this); break;
        case SHT_GNU_verneed: read_versions(section, *this); break;
        default: break;
        }
    }
}

} // namespace conform
