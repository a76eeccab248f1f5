"""Install a clean clone of HEAD in every documented way, and run the README's job from each.

    python test/scripts/check_installs.py PYTHON... [--tensorflow REQUIREMENT...] [--tests]

For each Python it installs a wheel, an sdist and a git URL into a new environment outside the
checkout, and makes the slim install of docs/install.md. It needs git and a package index.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SLIM_LIMIT = 150e6
LEFT_OUT_OF_SLIM = ("llvmlite*", "scipy*", "numpy/*/tests")

RUN = ["run", "examples/digits.pb", "--feed", "image=examples/images.npy", "--fetch", "digit"]
DIGITS = "digit: int64 [10]\n[0 1 2 3 4 5 6 7 8 9]\n"
CLASSIFY = "import runpy; runpy.run_path('examples/classify.py', run_name='__main__')\n"
USE_TENSORFLOW = "import tensorflow as tf; assert tf.function(tf.square)(3) == 9\n"
WAS_NATIVE = "import sys; assert ('llvmlite' in sys.modules) == {}\n"
NEEDS_SCIPY = "import tfir; g = tfir.Graph(); g.op('Lgamma', 1.0); g.save('gamma.pb')"


def require(condition, message):
    if not condition:
        raise AssertionError(message)


class Environment:
    """A new virtual environment, whose commands run in a folder that holds only the examples."""

    def __init__(self, python, folder, clone):
        self.folder = folder
        self.variables = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("PYTHON", "TFIR_"))
        }
        self.variables["PATH"] = f"{folder / 'venv/bin'}{os.pathsep}{os.environ['PATH']}"
        shutil.copytree(clone / "examples", folder / "examples")
        self.run(python, "-m", "venv", "venv")

    def run(self, *command, status=0, **variables):
        """What the command prints: its errors if it is meant to fail, and else its output."""
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.variables | variables,
            capture_output=True,
            text=True,
        )
        report = f"{done.stdout[-2000:]}{done.stderr[-2000:]}"
        require(done.returncode == status, f"{command} gave status {done.returncode}\n{report}")
        return done.stderr if status else done.stdout

    def install(self, *requirements):
        self.run("pip", "install", "--no-compile", *requirements)

    def classify(self, script, **variables):
        lines = self.run("python", "-c", script, **variables).splitlines()
        digits = "".join(line[0] for line in lines)
        require(digits == "0123456789" * script.count(CLASSIFY), f"classify.py printed {lines}")

    def run_job(self):
        for jit in ("never", "always"):
            printed = self.run("venv/bin/tfir", *RUN, TFIR_JIT=jit)
            require(printed == DIGITS, f"tfir run printed {printed!r}")
            self.classify(CLASSIFY + WAS_NATIVE.format(jit == "always"), TFIR_JIT=jit)


def check_source(environment, source):
    environment.run("pip", "uninstall", "--yes", "tfir")
    environment.install(source)
    environment.run_job()
    environment.run("venv/bin/tfir-opt", "examples/digits.pb", "-p", "optimize", "--check")


def check_beside_tensorflow(environment, requirements):
    """The two have their own copies of LLVM and of the same protobuf schemas."""
    environment.install(*requirements)
    environment.run("pip", "check")
    for jit in ("never", "always"):
        environment.classify(USE_TENSORFLOW + CLASSIFY + USE_TENSORFLOW, TFIR_JIT=jit)
        environment.classify(CLASSIFY + USE_TENSORFLOW + CLASSIFY, TFIR_JIT=jit)


def check_slim(environment, wheel):
    package = environment.folder / "package"
    environment.run("pip", "install", "--target", package, wheel)
    for folder in [each for name in LEFT_OUT_OF_SLIM for each in package.glob(name)]:
        shutil.rmtree(folder)
    size = sum(path.stat().st_size for path in package.rglob("*") if path.is_file())
    require(size < SLIM_LIMIT, f"it takes {size / 1e6:.0f} MB")

    environment.variables["PYTHONPATH"] = str(package)
    tfir = partial(environment.run, "package/bin/tfir")
    require(tfir(*RUN) == DIGITS, "tfir run printed other digits")
    environment.classify(CLASSIFY)
    require("llvmlite" in tfir(*RUN, status=1, TFIR_JIT="always"), "llvmlite is not named")
    environment.run("python", "-c", NEEDS_SCIPY)
    require("scipy" in tfir("run", "gamma.pb", status=1), "SciPy is not named")
    return f"{size / 1e6:.0f} MB"


def lower_bounds(clone):
    project = tomllib.loads((clone / "pyproject.toml").read_text())["project"]
    requirements = [*project["dependencies"], *project["optional-dependencies"]["dask"]]
    return [each.replace(">=", "==") for each in requirements]


def check_tests(environment, clone, wheel, pins):
    environment.install(f"{wheel}[test]", *pins)
    return environment.run("pytest", "-q", clone / "test").splitlines()[-1]


def checks(options, scratch):
    """Each check's name and function. The environments are made, and removed, along the way."""
    clone = scratch / "clone"
    subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)

    def new_environment(python):
        shutil.rmtree(scratch / "place", ignore_errors=True)
        return Environment(python, scratch / "place", clone)

    builder = new_environment(options.pythons[0])
    builder.install("build")
    builder.run("python", "-m", "build", "--outdir", scratch, clone)
    (wheel,), (sdist,) = scratch.glob("*.whl"), scratch.glob("*.tar.gz")
    sources = {"wheel": wheel, "sdist": sdist, "git URL": f"git+{clone.as_uri()}"}
    for python in options.pythons:
        environment = new_environment(python)
        version = environment.run("python", "--version").strip()
        for name, source in sources.items():
            yield f"{version}, {name}", partial(check_source, environment, source)
        if options.tensorflow:
            check = partial(check_beside_tensorflow, environment, options.tensorflow)
            yield f"{version}, beside TensorFlow", check
        yield f"{version}, slim", partial(check_slim, new_environment(python), wheel)
    if options.tests:
        for age, position, pins in (("oldest", 0, lower_bounds(clone)), ("newest", -1, ())):
            environment = new_environment(options.pythons[position])
            yield (
                f"tests, {age} dependencies",
                partial(check_tests, environment, clone, wheel, pins),
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("pythons", metavar="PYTHON", nargs="+", help="a name or an absolute path")
    parser.add_argument(
        "--tensorflow",
        metavar="REQUIREMENT",
        nargs="+",
        help="also run with TensorFlow in the same process, installed by these requirements",
    )
    parser.add_argument(
        "--tests",
        action="store_true",
        help="also run the tests: at the lower bounds on the first Python, unpinned on the last",
    )
    options = parser.parse_args()
    passed = failed = 0
    with tempfile.TemporaryDirectory() as scratch:
        for name, check in checks(options, Path(scratch)):
            try:
                print(f"ok   {name}  {check() or ''}".rstrip(), flush=True)
                passed += 1
            except AssertionError as error:
                print(f"FAIL {name}: {error}", flush=True)
                failed += 1
    print(f"{passed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
