import os
import subprocess
import sys
import zipfile
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]


def test_the_built_wheel_runs_outside_the_checkout(tmp_path, sample_reviews):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=CHECKOUT, check=True
    )
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site_directory := tmp_path / "site")
    sample_reviews.head(100).write_csv(tmp_path / "shop.csv")
    script = """from reviewrank_dagster.core.database import SQL_ROOT
from reviewrank_dagster.cli.main import main
print(SQL_ROOT)
main()"""
    environment = {**os.environ, "PYTHONPATH": str(site_directory)}
    output = subprocess.check_output(
        [sys.executable, "-c", script, "run", "shop.csv"], cwd=tmp_path, env=environment, text=True
    )
    assert output.startswith(str(site_directory)) and "100 reviews" in output
    assert (tmp_path / "data/published/shop/reports/shop__all__all.html").exists()
