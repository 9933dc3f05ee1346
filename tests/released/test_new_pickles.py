"""What is stored today names public paths alone, so that the code can move again."""

import inspect
import io
import pickle

import pytest

from tests.released import samples
from tests.released.test_released_files import RELEASE, assert_as_released


def private_paths(content):
    found = set()

    class Reader(pickle.Unpickler):
        def find_class(self, module, name):
            if module.startswith("fta") and "._" in f"{module}.{name}":
                found.add(f"{module}.{name}")
            return super().find_class(module, name)

    return Reader(io.BytesIO(content)).load(), found


@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
def test_functions_and_classes(protocol):
    names = samples.public_names()
    assert private_paths(pickle.dumps(names, protocol)) == (names, set())


def test_their_source_can_still_be_found():
    for name, each in samples.public_names().items():
        if inspect.isclass(each) or inspect.isfunction(each):
            assert f"{'class' if inspect.isclass(each) else 'def'} {each.__name__}" in inspect.getsource(each), name


# These hold records that have no public name. The modules of those records stay where they are.
WITH_PRIVATE_RECORDS = {"report", "cases", "problem", "network"}


@pytest.mark.parametrize("name", samples.USES)
def test_objects(name):
    stored = pickle.loads((RELEASE / "pickles" / f"{name}.pickle").read_bytes())
    again, private = private_paths(pickle.dumps(stored))
    assert_as_released(name, samples.USES[name](again))
    assert name in WITH_PRIVATE_RECORDS or private == set()
