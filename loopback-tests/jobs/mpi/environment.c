/* What the library tells of itself, its memory, and handles and statuses in other languages. */
#include "scenario.h"

#include <stdint.h>
#include <unistd.h>

SCENARIO(weft_only, the_library_names_itself_and_its_host) {
    static char text[MPI_MAX_LIBRARY_VERSION_STRING], host[MPI_MAX_PROCESSOR_NAME];
    int version = 0, subversion = -1, length = 0;
    MPI_Get_version(&version, &subversion);
    CHECK(version == MPI_VERSION && subversion == MPI_SUBVERSION);
    MPI_Get_library_version(text, &length);
    CHECK(strncmp(text, "Weft ", 5) == 0 && length == (int)strlen(text));
    MPI_Get_processor_name(text, &length);
    CHECK(gethostname(host, sizeof host) == 0 && strcmp(text, host) == 0);
    CHECK(MPI_Pcontrol(1) == MPI_SUCCESS);
}

SCENARIO(weft_only, the_clock_counts_seconds) {
    const double before = MPI_Wtime();
    usleep(10000);
    CHECK(MPI_Wtime() - before >= 0.01 && MPI_Wtick() > 0 && MPI_Wtick() <= 0.01);
}

SCENARIO(weft_only, the_environment_names_the_command) {
    MPI_Info info;
    char key[MPI_MAX_INFO_KEY + 1];
    int length = 0, found = 0;
    MPI_Info_create_env(0, NULL, &info);
    MPI_Info_get_nthkey(info, 0, key);
    MPI_Info_get_valuelen(info, key, &length, &found);
    CHECK(strcmp(key, "command") == 0 && found && length == (int)strlen(program));
    MPI_Info_free(&info);
}

SCENARIO(weft_only, allocated_memory_has_the_alignment_asked_for) {
    const char *const alignments[] = {"1", "128", "4096", "2097152", "24"};
    MPI_Info info;
    MPI_Info_create(&info);
    for (int i = 0; i < 5; ++i) {
        char *blocks[4];
        MPI_Info_set(info, "mpi_minimum_memory_alignment", alignments[i]);
        for (int n = 0; n < 4; ++n) {
            MPI_Alloc_mem(n * 3000, info, &blocks[n]);
            CHECK((uintptr_t)blocks[n] % strtoul(alignments[i], NULL, 10) == 0);
            memset(blocks[n], 1, n * 3000);
        }
        for (int n = 0; n < 4; ++n) { MPI_Free_mem(blocks[n]); }
    }
    MPI_Info_free(&info);
}

#if MPI_VERSION >= 5
#define SURVIVES(Kind, handle)                                                                         \
    CHECK(MPI_##Kind##_f2c(MPI_##Kind##_c2f(handle)) == (handle) &&                                    \
          MPI_##Kind##_fromint(MPI_##Kind##_toint(handle)) == (handle))

SCENARIO(weft_only, handles_survive_conversion_to_integers) {
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    SURVIVES(Comm, comm);
    MPI_Comm_free(&comm);
    SURVIVES(Errhandler, MPI_ERRORS_RETURN);
    SURVIVES(File, MPI_FILE_NULL);
    SURVIVES(Group, MPI_GROUP_EMPTY);
    SURVIVES(Info, MPI_INFO_ENV);
    SURVIVES(Message, MPI_MESSAGE_NO_PROC);
    SURVIVES(Op, MPI_MAXLOC);
    SURVIVES(Request, MPI_REQUEST_NULL);
    SURVIVES(Session, MPI_SESSION_NULL);
    SURVIVES(Type, MPI_INT);
    SURVIVES(Win, MPI_WIN_NULL);
    CHECK(MPI_Type_toint(MPI_INT) == 0x209);
}

SCENARIO(weft_only, a_status_keeps_its_fields_in_fortran) {
    MPI_Status status, copy;
    MPI_Fint fortran[MPI_F_STATUS_SIZE];
    int fields[3];
    MPI_Status_set_cancelled(&status, 0);
    MPI_Status_set_elements(&status, MPI_INT, 4);
    MPI_Status_set_source(&status, 1);
    MPI_Status_set_tag(&status, 2);
    MPI_Status_set_error(&status, 3);
    MPI_Status_c2f(&status, fortran);
    CHECK(fortran[MPI_F_SOURCE] == 1 && fortran[MPI_F_TAG] == 2 && fortran[MPI_F_ERROR] == 3);
    MPI_Status_f2c(fortran, &copy);
    MPI_Status_get_source(&copy, &fields[0]);
    MPI_Status_get_tag(&copy, &fields[1]);
    MPI_Status_get_error(&copy, &fields[2]);
    CHECK_INTS(fields, 1, 2, 3);
    CHECK(count_of(&copy, MPI_INT) == 4);
}

SCENARIO(weft_only, the_abi_is_described_and_fixed) {
    MPI_Info info;
    int version = 0, subversion = -1, yes = 0, no = 1, is_set = 0, keys = 1;
    MPI_Abi_get_version(&version, &subversion);
    CHECK(version == MPI_ABI_VERSION && subversion == MPI_ABI_SUBVERSION);
    MPI_Abi_get_info(&info);
    CHECK(has_hint(info, "mpi_count_size", "8"));
    MPI_Info_free(&info);
    MPI_Abi_get_fortran_booleans(sizeof yes, &yes, &no, &is_set);
    CHECK(is_set && yes == 1 && no == 0);
    MPI_Abi_get_fortran_info(&info);
    CHECK(has_hint(info, "mpi_integer_size", "4"));
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    RAISES(MPI_ERR_ABI, MPI_Abi_set_fortran_info(info));
    RAISES(MPI_ERR_ABI, MPI_Abi_set_fortran_booleans(sizeof yes, &yes, &no));
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
    MPI_Info_free(&info);
    MPI_Get_hw_resource_info(&info);
    MPI_Info_get_nkeys(info, &keys);
    CHECK(keys == 0);
    MPI_Info_free(&info);
}
#endif
