"""Usage: repair_wheel.py --wheel-dir FOLDER WHEEL

Copies into a wheel every library that it needs, except the C and C++ runtime. This is `auditwheel repair`
with a shorter list of the libraries that a machine is taken to have. auditwheel's own list is a desktop's:
it includes X11, which Cairo links to and a server lacks.
"""

import json
import sys
import tempfile
from importlib import import_module
from pathlib import Path

RUNTIME = {"libc", "libm", "libmvec", "libdl", "librt", "libpthread", "libresolv", "libgcc_s", "libstdc++"}


def main() -> int:
    # auditwheel has no option for that list, so deploy/wheel fixes its version.
    policy = import_module("auditwheel.policy")
    platforms = json.loads(policy._POLICY_JSON_MAP[policy.Libc.GLIBC].read_text())
    for platform in platforms:
        platform["lib_whitelist"] = [
            name for name in platform["lib_whitelist"] if name.split(".")[0] in RUNTIME
        ]
    with tempfile.TemporaryDirectory() as folder:
        narrowed = policy._POLICY_JSON_MAP[policy.Libc.GLIBC] = Path(folder, "policy.json")
        narrowed.write_text(json.dumps(platforms))
        sys.argv.insert(1, "repair")
        return int(import_module("auditwheel.main").main() or 0)


if __name__ == "__main__":
    sys.exit(main())
