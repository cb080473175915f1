// Info objects. They work before MPI_Init too.
#include "info.hpp"

#include "base/arguments.hpp"
#include "communicators/comm.hpp"

#include <cerrno>
#include <cstring>

namespace weft::mpi {
namespace {

Hints describe_launch() {
    Hints hints;
    hints.set("command", program_invocation_name);
    if (world) { hints.set("maxprocs", std::to_string(world->size)); }
    hints.set("mpi_memory_alloc_kinds", "mpi,system");
    return hints;
}

struct Info : Object<Info, MPI_Info, Kind::info> {
    Hints hints;

    explicit Info(Hints hints) : hints(std::move(hints)) {}

    static Info &of(MPI_Info handle) {
        if (Info *info = find(handle)) { return *info; }
        if (handle != MPI_INFO_ENV) {
            fail_handle(MPI_ERR_INFO, "an info object", bits(handle), bits(MPI_INFO_NULL));
        }
        static Info *const launch = (new Info(describe_launch()))->predefine(MPI_INFO_ENV);
        return *launch;
    }
};

const char *valid_key(const char *key) {
    if (!key || !*key || strlen(key) > MPI_MAX_INFO_KEY) {
        fail(MPI_ERR_INFO_KEY, "key must have 1 to %d characters", MPI_MAX_INFO_KEY);
    }
    return key;
}

const char *look_up(MPI_Info info, const char *key, Out<int> found) {
    const char *value = Info::of(info).hints.get(valid_key(key));
    *found = value != nullptr;
    return value;
}

void Info_create(Out<MPI_Info> info) { *info = Hints{}.hand_out(); }
void Info_create_env(int, char **, Out<MPI_Info> info) { *info = Hints::of(MPI_INFO_ENV).hand_out(); }

void Info_dup(MPI_Info info, Out<MPI_Info> copy) {
    const Lock lock(shared_state);
    *copy = Info::of(info).hints.hand_out();
}

void Info_free(Out<MPI_Info> info) {
    Info::of(*info).take_back(MPI_ERR_INFO);
    *info = MPI_INFO_NULL;
}

void Info_set(MPI_Info info, const char *key, const char *value) {
    if (!value || strlen(value) > MPI_MAX_INFO_VAL) {
        fail(MPI_ERR_INFO_VALUE, "value must have at most %d characters", MPI_MAX_INFO_VAL);
    }
    const Lock lock(shared_state);
    Info::of(info).hints.set(valid_key(key), value);
}

void Info_delete(MPI_Info info, const char *key) {
    valid_key(key);
    const Lock lock(shared_state);
    if (!std::erase_if(Info::of(info).hints.entries, [&](auto &entry) { return entry.first == key; })) {
        fail(MPI_ERR_INFO_NOKEY, "key \"%s\" is not set", key);
    }
}

void Info_get(MPI_Info info, const char *key, int length, char *value, Out<int> found) {
    const Lock lock(shared_state);
    if (const char *text = look_up(info, key, found)) {
        copy_text(text, value, size_t{1} + not_negative(length, "valuelen"));
    }
}

void Info_get_string(MPI_Info info, const char *key, Out<int> capacity, char *value, Out<int> found) {
    const Lock lock(shared_state);
    if (const char *text = look_up(info, key, found)) {
        if (not_negative(*capacity, "buflen") > 0) { copy_text(text, value, *capacity); }
        *capacity = strlen(text) + 1;
    }
}

void Info_get_valuelen(MPI_Info info, const char *key, Out<int> length, Out<int> found) {
    const Lock lock(shared_state);
    if (const char *text = look_up(info, key, found)) { *length = strlen(text); }
}

void Info_get_nkeys(MPI_Info info, Out<int> count) {
    const Lock lock(shared_state);
    *count = Info::of(info).hints.entries.size();
}

void Info_get_nthkey(MPI_Info info, int n, char *key) {
    const Lock lock(shared_state);
    const auto &entries = Info::of(info).hints.entries;
    if (static_cast<size_t>(n) >= entries.size()) {
        fail(MPI_ERR_ARG, "n is %d, but there are %zu keys", n, entries.size());
    }
    copy_text(entries[n].first, key, MPI_MAX_INFO_KEY + 1);
}

} // namespace

const char *Hints::get(std::string_view key) const {
    for (const auto &[name, value] : entries) {
        if (name == key) { return value.c_str(); }
    }
    return nullptr;
}

void Hints::set(const std::string &key, const std::string &value) {
    for (auto &entry : entries) {
        if (entry.first == key) {
            entry.second = value;
            return;
        }
    }
    entries.emplace_back(key, value);
}

Hints Hints::of(MPI_Info info) {
    if (info == MPI_INFO_NULL) { return {}; }
    const Lock lock(shared_state);
    return Info::of(info).hints;
}

MPI_Info Hints::hand_out() const { return (new Info(*this))->hand_out(); }

} // namespace weft::mpi

#include "info/info.inc"
