"""`python -m tfir.compiler.cli`, for where the scripts folder is not on the PATH."""

import sys

from tfir.compiler.cli import main

sys.exit(main())
