"""Real processes that start with the product already imported, which is most of a command's time.

``warm.py serve SOCKET`` imports it, and forks once for each ``warm.py ask SOCKET WORDS``. The fork
takes over the asker's streams, folder and environment, and runs ``terrarium-tui WORDS``, or a
program if the words are ``-c PROGRAM``. The asker passes signals on, and ends with its status.
"""

import marshal
import os
import signal
import socket
import sys

STREAMS = (0, 1, 2)
MODULES = ["highspy", "networkx", "psutil", "scipy.special", "terrarium_tui.cli.main", "uvloop"]


def ask(address, words):
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        socket.send_fds(server, [b"."], STREAMS)
        server.sendall(marshal.dumps((words, os.getcwd(), dict(os.environ))))  # noqa: PTH109
        answers = server.makefile()
        fork = int(answers.readline())
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda number, _: os.kill(fork, number))
        return int(answers.readline())


def preload():
    import gc
    import importlib

    from terrarium_core.process import tune_process

    tune_process()
    from terrarium_tui import api

    for name in MODULES:
        importlib.import_module(name)
    for config in ("attacks/spread", "office/refund-triage"):  # Much is built on its first use.
        api.episode(config)
    gc.freeze()


def fork_for_each_asker(address):
    """Returns only in a fork, with its asker's words."""
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        print("ready", flush=True)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        while True:
            asker, _ = listener.accept()
            if not os.fork():
                break
            asker.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with asker, asker.makefile("rb") as request:
        _, streams, *_ = socket.recv_fds(asker, 1, len(STREAMS))
        words, folder, environment = marshal.load(request)
        if fork := os.fork():
            asker.sendall(b"%d\n" % fork)
            status = os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1])
            asker.sendall(b"%d\n" % (status if status >= 0 else 128 - status))
            os._exit(0)
    for theirs, ours in zip(streams, STREAMS, strict=True):
        os.dup2(theirs, ours)
        os.close(theirs)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    return words


def play(words):
    from terrarium_tui.cli.main import main

    if words[:1] == ["-c"]:
        sys.argv, sys.path[0] = ["-c"], ""
        program = sys.modules["__main__"] = type(sys)("__main__")
        exec(words[1], vars(program))
    else:
        sys.argv = ["terrarium-tui", *words]
        del sys.path[0]
        try:
            main()
        except SystemExit as end:  # Freeing every module would take as long as the command.
            sys.stdout.flush()
            os._exit(end.code or 0)


if __name__ == "__main__":
    _, role, address, *words = sys.argv
    if role == "ask":
        sys.exit(ask(address, words))
    preload()
    play(fork_for_each_asker(address))
