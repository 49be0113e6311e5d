"""Compares the study's leak-free AUCs with Weka's, on the same rows, folds and features.

    python benchmarks/weka_comparison.py NAME [--partition KEY] [--weka JAR] [--group A --group ST]

NAME is a dataset with down votes in the data directory; its study is run first, unless it is current. Needs
Java and Weka (Debian's `weka` package).
Exits with 1 when a learner is more than 0.03 below its Weka counterpart.
"""

import re
import subprocess
from pathlib import Path

import click
import numpy as np
from sklearn.metrics import roc_auc_score

from reviewrank_dagster.core.database import open_connection
from reviewrank_dagster.core.partitions import get_dataset_partition_key
from reviewrank_dagster.deployment.runner import open_executor
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.storage.data_directory import DataDirectory
from reviewrank_dagster.storage.partition_state import read_partition_state
from reviewrank_dagster.study.experiments import LEAK_FREE
from reviewrank_dagster.study.instances import Instances
from reviewrank_dagster.study.learners import NAIVE_BAYES, Learner, Predictor
from reviewrank_dagster.study.omahony import classification
from reviewrank_dagster.study.omahony.dataset import FEATURE_TITLES
from reviewrank_dagster.study.results import ExperimentResult

TOLERANCE = 0.03
WEKA_CLASSIFIERS = {
    classification.RIPPER: "rules.JRip",
    classification.TREE: "trees.J48",
    NAIVE_BAYES: "bayes.NaiveBayes",
}
# A prediction ends in both classes' probabilities, with a star on the larger.
PREDICTION = re.compile(r"^\s*\d+\s.*\s\*?([\d.]+),\*?([\d.]+)\s*$", re.MULTILINE)


def write_arff(path: Path, x: np.ndarray, y: np.ndarray) -> Path:
    attributes = [f"@attribute x{column} numeric" for column in range(x.shape[1])]
    header = "\n".join(["@relation reviews", *attributes, "@attribute helpful {0,1}", "@data"])
    np.savetxt(path, np.column_stack([x, y]), "%.9g", ",", header=header, comments="")
    path.write_text(path.read_text().replace("nan", "?"))
    return path


def build_weka_learner(jar_path: Path, classifier: str, temp_directory: Path) -> Learner:
    """With Weka's default settings."""

    def fit(x: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> Predictor:
        def predict(test_x: np.ndarray) -> np.ndarray:
            train = write_arff(temp_directory / "train.arff", x, y)
            test = write_arff(temp_directory / "test.arff", test_x, np.zeros(len(test_x)))
            command = [
                "java",
                "-Duser.language=en",
                "-XX:+UseSerialGC",
                "-cp",
                jar_path,
                f"weka.classifiers.{classifier}",
            ]
            options = ["-t", train, "-T", test, "-p", "0", "-distribution"]
            process = subprocess.run([*map(str, command + options)], capture_output=True, text=True)
            if len(predictions := PREDICTION.findall(process.stdout)) != len(test_x):
                raise click.ClickException(f"Weka's {classifier} failed: {process.stderr.strip()[-400:]}")
            return np.array(predictions, float)

        return predict

    return fit


def count_misses(instances: Instances, groups: tuple[str, ...], jar_path: Path, temp_directory: Path) -> int:
    """Prints a Markdown table row by row. Returns the number of AUCs more than TOLERANCE below Weka's."""
    folds, miss_count = classification.build_balanced_folds(instances, LEAK_FREE), 0
    click.echo(f"{len(instances.rows):,} reviews\n\n| Features | Learner | Study | Weka | Difference |")
    click.echo("| --- | --- | --- | --- | --- |")
    for group in groups:
        group_folds = classification.select_feature_group(group, instances, LEAK_FREE, folds)
        for name, classifier in WEKA_CLASSIFIERS.items() if group_folds else ():
            study_auc, weka_auc = (
                roc_auc_score(
                    instances.labels,
                    classification.cross_validate_probabilities(learner, group_folds, len(instances.rows)),
                )
                for learner in (classification.LEARNERS[name], build_weka_learner(jar_path, classifier, temp_directory))
            )
            miss_count += (is_miss := bool(study_auc < weka_auc - TOLERANCE))
            difference = f"{study_auc - weka_auc:+.3f}{' MISS' * is_miss}"
            click.echo(f"| {group} | {name} | {study_auc:.3f} | {weka_auc:.3f} | {difference} |")
    return miss_count


@click.command(help=__doc__)
@click.argument("name")
@click.option("--partition")
@click.option("--weka", "jar_path", default="/usr/share/java/weka.jar", type=click.Path(exists=True, path_type=Path))
@click.option("--group", "groups", multiple=True, type=click.Choice(list(classification.FEATURE_GROUPS)))
def main(name: str, partition: str | None, jar_path: Path, groups: tuple[str, ...]) -> None:
    try:
        dataset = DataDirectory.locate().get_existing_dataset(name)
        partition_key = partition or get_dataset_partition_key(name)
        with open_executor(dataset.data_directory) as executor:
            executor.run_study(dataset, partition_key)
        artifact = read_partition_state(dataset, partition_key).find_artifact(dataset, "omahony_dataset")
        assert artifact, "run_study materializes omahony_dataset"
        if reason := ExperimentResult.load(artifact.directory).skipped:
            raise click.ClickException(reason)
        with dataset.data_directory.create_temp_directory() as temp_directory, open_connection(temp_directory) as db:
            instances = Instances(db, artifact.directory, FEATURE_TITLES)
            miss_count = count_misses(
                instances, groups or tuple(classification.FEATURE_GROUPS), jar_path, temp_directory
            )
    except ReviewrankError as error:
        raise click.ClickException(str(error)) from error
    if miss_count:
        raise click.ClickException(f"{miss_count} of the AUCs are more than {TOLERANCE} below Weka's.")


if __name__ == "__main__":
    main()
