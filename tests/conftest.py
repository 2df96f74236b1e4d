import os
import sys

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
sys.modules.setdefault("openvino_telemetry", None)  # OpenVINO then falls back to a stub that sends nothing

_COMMON = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=40, derandomize=True, **_COMMON)
settings.register_profile("long", max_examples=2000, **_COMMON)
settings.load_profile("quick")


def _assert_allclose(got, want, *tolerances, strict=False, compare=np.testing.assert_allclose, **settings):
    """With the `strict` of NumPy 2, so that the tests also run under NumPy 1.26."""
    if strict:
        got, want = np.asarray(got), np.asarray(want)
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
    compare(got, want, *tolerances, **settings)


if np.__version__.startswith("1."):
    np.testing.assert_allclose = _assert_allclose


@pytest.fixture
def without_openvino(tmp_path_factory, monkeypatch):
    """The runtime's next process finds an `openvino` that cannot be imported."""
    from regraft.dialects.openvino import sessions
    from regraft.isolation.host import Host

    folder = tmp_path_factory.mktemp("shadow")
    (folder / "openvino.py").write_text("raise ModuleNotFoundError(\"No module named 'openvino'\")")
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr(sessions, "_HOST", Host(sessions._HOST._module))
