/* usage: hdf5_client write|read PATH   Each rank has every `size`-th column of a matrix. */
#include <hdf5.h>
#include <stdio.h>
#include <string.h>

enum { ROWS = 300, COLUMNS = 50 };

int main(int argc, char **argv) {
    static double own[ROWS * COLUMNS];
    int rank = 0;
    int size = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const int writing = strcmp(argv[1], "write") == 0;
    const hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    const hid_t transfer = H5Pcreate(H5P_DATASET_XFER);
    H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL);
    H5Pset_dxpl_mpio(transfer, H5FD_MPIO_COLLECTIVE);
    const hid_t whole = H5Screate_simple(2, (hsize_t[]){ROWS, (hsize_t)COLUMNS * size}, NULL);
    const hid_t part = H5Screate_simple(2, (hsize_t[]){ROWS, COLUMNS}, NULL);
    H5Sselect_hyperslab(whole, H5S_SELECT_SET, (hsize_t[]){0, rank}, (hsize_t[]){1, size},
                        (hsize_t[]){ROWS, COLUMNS}, NULL);

    const hid_t file = writing ? H5Fcreate(argv[2], H5F_ACC_TRUNC, H5P_DEFAULT, access)
                               : H5Fopen(argv[2], H5F_ACC_RDONLY, access);
    const hid_t matrix = writing ? H5Dcreate(file, "matrix", H5T_NATIVE_DOUBLE, whole, H5P_DEFAULT,
                                             H5P_DEFAULT, H5P_DEFAULT)
                                 : H5Dopen(file, "matrix", H5P_DEFAULT);
    int right = 1;
    for (int i = 0; writing && i < ROWS * COLUMNS; ++i) { own[i] = i * size + rank; }
    if (writing) { right &= H5Dwrite(matrix, H5T_NATIVE_DOUBLE, part, whole, transfer, own) >= 0; }
    memset(own, 0, sizeof own);
    right &= H5Dread(matrix, H5T_NATIVE_DOUBLE, part, whole, transfer, own) >= 0;
    for (int i = 0; i < ROWS * COLUMNS; ++i) { right &= own[i] == i * size + rank; }
    H5D_mpio_actual_io_mode_t mode = H5D_MPIO_NO_COLLECTIVE;
    H5Pget_mpio_actual_io_mode(transfer, &mode);
    right &= mode != H5D_MPIO_NO_COLLECTIVE && H5Dclose(matrix) >= 0 && H5Fclose(file) >= 0;
    puts(right ? "right" : "wrong");
    return MPI_Finalize();
}
