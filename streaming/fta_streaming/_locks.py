"""The learners' locks. A fork waits for them, so that the child gets whole learners and no lock that stays held."""

import os
import threading
import weakref
from typing import Any

_LOCKS: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
_FORKING = threading.local()


def new_lock() -> Any:
    lock = threading.RLock()
    _LOCKS[id(lock)] = lock
    return lock


def _acquire_all() -> None:
    _FORKING.held = []
    for reference in _LOCKS.valuerefs():
        if (lock := reference()) is not None:
            lock.acquire()
            _FORKING.held.append(lock)


def _release_all() -> None:
    while _FORKING.held:
        _FORKING.held.pop().release()


if hasattr(os, "register_at_fork"):  # Windows does not fork.
    os.register_at_fork(before=_acquire_all, after_in_parent=_release_all, after_in_child=_release_all)
