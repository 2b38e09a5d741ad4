import pytest

import fitsweep as fs


@pytest.mark.parametrize("name", fs.__all__)
def test_public_name_resolves(name):
    assert getattr(fs, name).__name__.endswith(name)
