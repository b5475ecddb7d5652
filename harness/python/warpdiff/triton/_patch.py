"""Replacing an attribute for a while."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def patched(owner: object, name: str, value: object) -> Iterator[None]:
    """Fails if there is no such attribute, so that a hook which has moved is not missed."""
    # From `vars` if it is there, which keeps a static method so.
    original = vars(owner)[name] if name in vars(owner) else getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)
