import os
import sys

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
sys.modules.setdefault("openvino_telemetry", None)  # OpenVINO then falls back to a stub that sends nothing

_COMMON = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=40, derandomize=True, **_COMMON)
settings.register_profile("long", max_examples=2000, **_COMMON)
settings.load_profile("quick")


@pytest.fixture
def without_openvino(tmp_path_factory, monkeypatch):
    """The runtime's next process finds an `openvino` that cannot be imported."""
    from regraft.dialects.openvino import sessions
    from regraft.isolation.host import Host

    folder = tmp_path_factory.mktemp("shadow")
    (folder / "openvino.py").write_text("raise ModuleNotFoundError(\"No module named 'openvino'\")")
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr(sessions, "_HOST", Host(sessions._HOST._module))
