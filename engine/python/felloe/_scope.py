"""Scopes: blocks that free the tensors made inside them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol
from weakref import WeakSet


class Member(Protocol):
    def _leave_scope(self) -> None: ...


class _OpenScopes:
    """The scopes of one thread or task, innermost last.

    Members are held weakly, so that a long loop inside a scope does not pile up what it has dropped.
    """

    def __init__(self) -> None:
        self.stack: list[WeakSet[Member]] = []
        self._token = _open_scopes.set(self)

    def is_ours(self) -> bool:
        """Whether this was opened here: a new task inherits its parent's variables, and may outlive it."""
        try:
            # A token can be redeemed only in the context that made it.
            _open_scopes.reset(self._token)
        except (ValueError, RuntimeError):
            return False
        self._token = _open_scopes.set(self)
        return True


_open_scopes: ContextVar[_OpenScopes | None] = ContextVar("felloe_scopes", default=None)


@contextmanager
def scope() -> Iterator[None]:
    """On leaving, free the tensors that this thread or task made inside, except those given `.keep()`."""
    scopes = _open_scopes.get()
    if scopes is None or not scopes.is_ours():
        scopes = _OpenScopes()
    members: WeakSet[Member] = WeakSet()
    scopes.stack.append(members)
    try:
        yield
    finally:
        # A suspended generator can end its scope out of order.
        scopes.stack = [other for other in scopes.stack if other is not members]
        for member in members:
            member._leave_scope()


def join_scope(member: Member) -> None:
    scopes = _open_scopes.get()
    if scopes is not None and (stack := scopes.stack) and scopes.is_ours():
        stack[-1].add(member)
