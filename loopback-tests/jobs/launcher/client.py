"""A rank's end of PMI and of the control channel, for tests that need to say exactly what is sent."""

import os
import socket

rank = int(os.environ["PMI_RANK"])
size = int(os.environ["PMI_SIZE"])
spawned = "PMI_SPAWNED" in os.environ


class Channel:
    def __init__(self, variable):
        self.socket = socket.socket(fileno=os.dup(int(os.environ[variable])))
        self.lines = self.socket.makefile("r")

    def say(self, *lines):
        self.socket.sendall("".join(f"{line}\n" for line in lines).encode())

    def hear(self):
        return self.lines.readline().removesuffix("\n")


pmi = Channel("PMI_FD")
control = Channel("WEFT_CONTROL_FD")


def ask(*lines):
    """The fields of the reply."""
    pmi.say(*lines)
    return dict(field.split("=", 1) for field in pmi.hear().split() if "=" in field)


def init():
    """Returns the name of the job's store."""
    assert ask("cmd=init pmi_version=1 pmi_subversion=1")["rc"] == "0"
    return ask("cmd=get_my_kvsname")["kvsname"]


def barrier():
    assert ask("cmd=barrier_in") == {"cmd": "barrier_out", "rc": "0"}


def finalize():
    assert ask("cmd=finalize")["cmd"] == "finalize_ack"


def spawn_block(argv, ranks=1, index=1, total=1, **info):
    return [
        "mcmd=spawn",
        f"nprocs={ranks}",
        f"execname={argv[0]}",
        f"totspawns={total}",
        f"spawnssofar={index}",
        *(f"arg{i}={word}" for i, word in enumerate(argv[1:], 1)),
        f"argcnt={len(argv) - 1}",
        "preput_num=1",
        "preput_key_0=parent",
        "preput_val_0=tag#0$port=1",
        f"info_num={len(info)}",
        *(f"info_key_{i}={key}\ninfo_val_{i}={value}" for i, (key, value) in enumerate(info.items())),
        "endcmd",
    ]


def spawn(argv, ranks=1, **info):
    return ask(*spawn_block(argv, ranks, **info))
