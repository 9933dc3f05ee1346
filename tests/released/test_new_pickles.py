"""What is stored today names public paths alone, so that the code can move again."""

import inspect
import io
import pickle

import pytest

from tests.released import samples
from tests.released.test_released_files import PICKLES, assert_as_released, short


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


def test_a_module_is_plain_text():
    for name, each in samples.public_names().items():
        if inspect.isclass(each) or inspect.isfunction(each):
            assert (type(each.__module__), each.__module__) == (str, name.partition(":")[0])


# These hold records that have no public name. If the module of such a record moves, its package's table of former
# modules gets a row.
WITH_PRIVATE_RECORDS = {"report", "cases", "comparison", "diagnosis", "problem", "network", "tf1-tiling", "tf1-torch"}


@pytest.mark.parametrize("file", PICKLES, ids=short)
def test_objects(file):
    again, private = private_paths(pickle.dumps(pickle.loads(file.read_bytes())))
    assert_as_released(file.parents[1], file.stem, samples.USES[file.stem](again))
    assert file.stem in WITH_PRIVATE_RECORDS or private == set()
