import re
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")


@pytest.mark.install
@pytest.mark.timeout(600)
def test_the_wheel_runs_the_demo_with_the_latest_libraries(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    subprocess.run([UV, "build", "--quiet", "--out-dir", tmp_path, CHECKOUT], check=True)
    subprocess.run(
        [UV, "venv", "--quiet", "--python", sys.executable, tmp_path / "venv"], check=True
    )
    install = [UV, "pip", "install", "--quiet", "--no-compile-bytecode", "--python", "venv"]
    subprocess.run([*install, *tmp_path.glob("*.whl")], cwd=tmp_path, check=True)

    monkeypatch.delenv("RUMORWATCH_HOME")
    for name in ("KAFKA", "DATABASE_URL"):
        monkeypatch.setenv(f"RUMORWATCH_{name}", "not for a throw-away demo")
    (tmp_path / "models.py").write_text("raise SystemExit('imported the wrong module')")
    output = subprocess.check_output(
        [tmp_path / "venv" / "bin" / "rumorwatch", "demo", "--exit"],
        cwd=tmp_path,
        text=True,
    )
    assert sum(line.startswith("dam ") for line in output.splitlines()) == 15
    assert "fictional/bread  not rumor  5 posts" in output
    assert "disputed-rumor firing on fictional/dam" in output
    assert "psql" in output
    assert "rumorwatch subscribe" in output
    [home] = re.findall(r"Logs +(.+)/logs", output)
    assert not Path(home).exists()
