#include "optional_parts.hpp"

#include <unistd.h>

#include <algorithm>

namespace weft::info {
namespace {

bool is_present(const OptionalPart &part, const Survey &survey) {
    if (part.file != nullptr) {
        return access((survey.settings.library_dir() + "/" + part.file).c_str(), F_OK) == 0;
    }
    return std::any_of(survey.entries.begin(), survey.entries.end(), [&](const Entry &entry) {
        return entry.plugin.name == part.name &&
               std::string_view(kind_name(entry.plugin.kind)) == part.kind;
    });
}

} // namespace

std::vector<OptionalPart> parts_not_built(const Survey &survey) {
    std::vector<OptionalPart> parts = {
        {.kind = "transport", .name = "openib", .packages = {"libibverbs-dev", "librdmacm-dev"}},
        {.kind = "transport", .name = "libfabric", .packages = {"libfabric-dev"}},
        {.kind = "modex", .name = "pmix", .packages = {"libpmix-dev"}},
        {.kind = "mpi",
         .name = "mpich",
         .packages = {"libmpich-dev"},
         .file = "weft/mpich/libmpi.so.12"},
        {.kind = "mpi",
         .name = "openmpi",
         .packages = {"libopenmpi-dev"},
         .file = "weft/openmpi/libmpi.so.40"},
        {.kind = "mpi", .name = "fortran", .packages = {"gfortran"}, .file = "libweft_fortran.so.1"},
    };
    std::erase_if(parts, [&](const OptionalPart &part) { return is_present(part, survey); });
    return parts;
}

} // namespace weft::info
