// InfiniBand and RoCE, through verbs. docs/rdma.md describes the protocol.
#include "device.hpp"

const weft_plugin weft_plugin_v1 =
    weft::kit::transport<weft::openib::Device>({.name = "openib",
                                                .version = PLUGIN_VERSION,
                                                .priority = 60,
                                                .parameters = weft::openib::parameters});
