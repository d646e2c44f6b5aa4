import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from support import EXAMPLE, FIRST_ORCA, ROOT


def test_the_wheel_scores_a_file_from_an_empty_folder(orca, tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        carried = {"recipes/parts/speech.toml", "networks/animals.pt"}
        assert {f"earbone_trainer/{name}" for name in carried} <= set(wheel.namelist())
    assert sorted(os.listdir(tmp_path / "site" / "earbone_models" / "orca")) == [FIRST_ORCA, orca.manifest.version]
    (tmp_path / "empty").mkdir()
    script = f"import earbone; print(earbone.__file__, earbone.load('orca').predict({str(EXAMPLE)!r}).score)"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    source, score = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path / "empty", env=environment, text=True
    ).rsplit(" ", 1)
    assert source.startswith(str(tmp_path))
    assert float(score) == orca.predict(EXAMPLE).score


def test_compose_keeps_the_port_on_loopback_and_shares_the_models():
    command = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    if not shutil.which(command[0]) or subprocess.run([*command, "version"], capture_output=True).returncode:
        pytest.skip("needs Docker Compose")
    config = subprocess.check_output([*command, "--profile=trainer", "config", "--format=json"], cwd=ROOT)
    services = json.loads(config)["services"]
    assert [port["host_ip"] for port in services["service"]["ports"]] == ["127.0.0.1"]
    assert services["service"]["volumes"][0] == services["trainer"]["volumes"][0]
