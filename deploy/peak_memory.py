"""Usage: peak_memory.py LIMIT_MIB COMMAND...

Runs the command, prints its time and peak resident memory, and fails if that reaches the limit.
"""

import resource
import subprocess
import sys
import time


def main(limit_mib: int, command: list[str]) -> int:
    start = time.monotonic()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    peak_mib = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024
    print(f"whole process: {time.monotonic() - start:.2f} s, {peak_mib} MiB at its peak")
    return 0 if peak_mib < limit_mib else 1


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), sys.argv[2:]))
