#!python
"""The `beamsift` that pip puts on the path. It becomes the package's own program.

It does not import the package, since that would take longer than most commands do.
"""

import os
import sys
from importlib.util import find_spec

package = find_spec("beamsift")
if package is None or package.origin is None:
    sys.exit("error: the package beamsift is not installed")
os.execv(os.path.join(os.path.dirname(package.origin), "bin", "beamsift"), ["beamsift", *sys.argv[1:]])
