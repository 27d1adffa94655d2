"""The share of its tool calls that each SDK delivers after an outage, and how long its exit takes in one.

Each SDK, with its default settings, records 50 calls a second for as long as its receiver refuses connections. One
process stays until the receiver has been back for 15 seconds, and then flushes. Another exits during the outage, and
a new one makes a run after it. For the exit alone, a third sends to a receiver that never answers.
"""

import argparse
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from sdk_cases import STEPS, environment_for
from sdk_peers import TITLES, Receiver, command, python_of

RECOVERY = 15


def stays(sdk: str, seconds: int, env: dict[str, str]) -> float:
    receiver, pipe = Receiver(), subprocess.PIPE
    steady = command(sdk, receiver.url, "steady", seconds, "stay")
    with subprocess.Popen(steady, env=env, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        process.stdout.readline()
        time.sleep(seconds)
        receiver.listen()
        time.sleep(RECOVERY)
        process.communicate()
    if process.returncode:
        raise SystemExit(f"{sdk} failed")
    return receiver.take_calls() / (seconds * STEPS)


def exit_time(sdk: str, receiver: Receiver, seconds: int, env: dict[str, str]) -> float:
    steady = command(sdk, receiver.url, "steady", seconds, "exit")
    began = float(subprocess.check_output(steady, env=env, stderr=subprocess.DEVNULL))
    return time.time() - began


def restarts(sdk: str, seconds: int, env: dict[str, str]) -> tuple[float, float]:
    took = exit_time(sdk, receiver := Receiver(), seconds, env)
    receiver.listen()
    exit_time(sdk, receiver, 1, env)
    return (receiver.take_calls() - STEPS) / (seconds * STEPS), took


def hangs(sdk: str, env: dict[str, str]) -> float:
    (receiver := Receiver()).listen(answers=False)
    return exit_time(sdk, receiver, 2, env)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60)
    seconds = parser.parse_args().seconds
    for sdk in TITLES:
        python_of(sdk)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(3 * len(TITLES)) as pool:
        env = environment_for(folder)
        tried = {
            sdk: (pool.submit(stays, sdk, seconds, env), pool.submit(restarts, sdk, seconds, env)) for sdk in TITLES
        }
        hanging = {sdk: pool.submit(hangs, sdk, env) for sdk in TITLES}
        print(
            f"{f'Outage of {seconds} s':28}{'it stays':>10}{'it restarts':>13}{'exit, dead':>12}{'exit, hanging':>15}"
        )
        for sdk, (stayed, restarted) in tried.items():
            share, took = restarted.result()
            print(f"{TITLES[sdk]:28}{stayed.result():10.1%}{share:13.1%}{took:10.1f} s{hanging[sdk].result():13.1f} s")


if __name__ == "__main__":
    main()
