"""What the checkers of IR files share: finding the files, and reporting on each."""

from functools import partial

import tfir


def find_checks(parser, folder, by_pattern):
    """A check for each file that a pattern matches. One that matches nothing is a usage error."""
    checks = {}
    for pattern, check in by_pattern.items():
        if not (paths := sorted(folder.glob(pattern))):
            parser.error(f"there is no {folder / pattern}")
        checks |= {path: partial(check, path) for path in paths}
    return checks


def run_checks(checks, *arguments):
    """Print each failure and the totals, and give the exit status."""
    failures = 0
    for path, check in checks.items():
        try:
            check(*arguments)
        except (AssertionError, OSError, tfir.errors.OpError) as error:
            failures += 1
            print(f"FAIL {path}: {error}")
    print(f"{len(checks) - failures} passed, {failures} failed")
    return 1 if failures else 0
