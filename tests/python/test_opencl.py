"""The OpenCL provider. The package must have been built with MINFER_OPENCL."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import minfer

CPU, OPENCL = "CPUExecutionProvider", "OpenCLExecutionProvider"
CLASSIFIER = Path(__file__).parents[2] / "models" / "classifier.onnx"

pytestmark = pytest.mark.skipif(
    OPENCL not in minfer.get_available_providers(), reason="needs the OpenCL back end and a driver"
)


def scores(session):
    image = np.random.default_rng(0).normal(size=(1, 3, 224, 224)).astype(np.float32)
    return session.run(None, {session.get_inputs()[0].name: image})[0]


def test_the_provider_runs_the_model_on_the_device(tmp_path):
    options = minfer.SessionOptions(enable_profiling=True, profile_file_prefix=str(tmp_path / "p"))
    session = minfer.InferenceSession(CLASSIFIER, options, providers=[OPENCL, CPU])
    assert session.get_provider_options() == {OPENCL: {"device_id": "0"}, CPU: {}}
    expected = scores(minfer.InferenceSession(CLASSIFIER))
    np.testing.assert_allclose(scores(session), expected, atol=1e-3 * np.ptp(expected))
    assert "Upload" in Path(session.end_profiling()).read_text()
    assert pickle.loads(pickle.dumps(session)).get_providers() == [OPENCL, CPU]


def test_the_cpu_stays_the_default_and_providers_can_change():
    session = minfer.InferenceSession(CLASSIFIER, providers=minfer.get_available_providers())
    assert session.get_providers() == [CPU]
    session.set_providers([OPENCL])
    assert session.get_providers() == [OPENCL, CPU]
    with pytest.raises(Exception, match="no device opencl:99"):
        session.set_providers([OPENCL], [{"device_id": 99}])
    assert session.get_providers() == [OPENCL, CPU]


@pytest.mark.parametrize(("providers", "status"), [([OPENCL, CPU], 0), ([OPENCL], 1)])
def test_without_a_driver_only_a_listed_cpu_takes_over(tmp_path, providers, status):
    script = f"import minfer; minfer.InferenceSession({str(CLASSIFIER)!r}, providers={providers})"
    environment = os.environ | {"OCL_ICD_VENDORS": str(tmp_path)}
    run = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=False
    )
    assert run.returncode == status
    assert "no OpenCL driver is installed" in run.stderr
