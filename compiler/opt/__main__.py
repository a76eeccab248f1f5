"""`python -m tfir.compiler.opt`, for where the scripts folder is not on the PATH."""

import sys

from tfir.compiler.opt import main

sys.exit(main())
