"""What a release stored can be stored again today, and still gives its results."""

import pickle

import pytest

from tests.released import samples
from tests.released.test_released_files import PICKLES, assert_as_released, short


@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
def test_functions_and_classes(protocol):
    names = samples.public_names()
    assert pickle.loads(pickle.dumps(names, protocol)) == names


@pytest.mark.parametrize("file", PICKLES, ids=short)
def test_objects(file):
    again = pickle.loads(pickle.dumps(pickle.loads(file.read_bytes())))
    assert_as_released(file.parents[1], file.stem, samples.USES[file.stem](again))
