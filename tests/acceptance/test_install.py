import re
import subprocess
import sys
import sysconfig
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")


def test_the_wheel_runs_the_demo_outside_the_checkout(tmp_path, monkeypatch):
    subprocess.run([UV, "build", "--quiet", "--out-dir", tmp_path, CHECKOUT], check=True)
    subprocess.run(
        [UV, "venv", "--quiet", "--python", sys.executable, tmp_path / "venv"], check=True
    )
    install = [UV, "pip", "install", "--quiet", "--no-deps", "--python", tmp_path / "venv"]
    subprocess.run([*install, *tmp_path.glob("*.whl")], check=True)
    # The dependencies are borrowed. The checkout is not: nested .pth files are not read.
    [packages] = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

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
    assert "kafka.consumer" in output
    [home] = re.findall(r"Logs +(.+)/logs", output)
    assert not Path(home).exists()
