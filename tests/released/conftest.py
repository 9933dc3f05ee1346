import pytest

from tests.released.test_released_files import SECOND, THIRD


@pytest.fixture(params=[SECOND, THIRD], ids=lambda release: release.name)
def folder(request):
    """What a release stored in mid-training."""
    return request.param / "learning"
