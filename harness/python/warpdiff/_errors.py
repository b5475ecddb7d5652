"""What the package raises. A failed check is an `AssertionError`, and never one of these."""

import importlib.util


class Error(RuntimeError):
    """Nothing was judged: the input was bad, or the program could not do what was asked."""

    __module__ = "warpdiff"


def require(package: str) -> None:
    """Refuses to load `warpdiff.<package>` without the optional package of that name."""
    if importlib.util.find_spec(package) is None:
        raise ModuleNotFoundError(
            f"warpdiff.{package} needs the package {package}: pip install 'warpdiff[{package}]'",
            name=package,
        )
