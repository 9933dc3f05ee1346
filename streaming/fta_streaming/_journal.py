"""Changes that can be taken back, so that an error or Ctrl-C leaves no example half learned."""

from typing import Any, Self

_ABSENT = object()


class Journal:
    """An exception that leaves its `with` block undoes every `set`."""

    def __init__(self) -> None:
        self._before: list[tuple[Any, Any, Any]] = []

    def set(self, target: Any, key: Any, value: Any) -> None:
        """`target[key] = value`, for an array or a dict. An object's attributes are the dict `vars(object)`."""
        self._before.append((target, key, target.get(key, _ABSENT) if isinstance(target, dict) else target[key].copy()))
        target[key] = value

    def undo(self) -> None:
        for target, key, value in reversed(self._before):
            if value is _ABSENT:
                target.pop(key, None)
            else:
                target[key] = value

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None:
            self.undo()
