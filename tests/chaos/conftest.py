import pytest
from hosts import Namespaces, namespaces_work
from rig import Rig


@pytest.fixture
def make_rig(tmp_path):
    """make_rig(**options) gives a Rig that is not up yet. No service of it may end by itself."""
    rigs = []

    def make(**options):
        if options.get("hosts") is Namespaces and not namespaces_work():
            pytest.skip("this machine does not let a test make network namespaces")
        rigs.append(Rig(tmp_path, **options))
        return rigs[-1]

    yield make
    for rig in rigs:
        crashed = rig.close()
        print(rig.logs())  # pytest shows this if the test failed.
        assert not crashed


@pytest.fixture
def rig(make_rig):
    """Two planners, two dispatchers and three executors of one slot, with default settings."""
    return make_rig().up()
