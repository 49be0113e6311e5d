"""A small published dataset that tests copy."""

import shutil

import pytest
from conftest import run_cli
from support import write_dataset

from reviewrank_dagster.storage.data_directory import DataDirectory
from reviewrank_dagster.storage.files import acquire_lock

SHOP_SETTINGS = "trees = 20\nmin_partition_reviews = 300\n"


@pytest.fixture(scope="session")
def shop_reviews(sample_reviews):
    return sample_reviews.head(1500).drop("categories")


@pytest.fixture(scope="session")
def published_shop(published_sample, shop_reviews):
    root = published_sample.data_directory.root.with_name("published-shop")
    with acquire_lock(root.with_suffix(".lock")):
        if not root.exists():
            write_dataset(DataDirectory.locate(root), shop_reviews, settings=SHOP_SETTINGS)
            run_cli(root, "run")
    return root


@pytest.fixture
def shop(published_shop, data_directory):
    """A published dataset of 1,500 reviews in three cities, with the model v1 and its run history."""
    shutil.copytree(published_shop, data_directory.root, symlinks=True, dirs_exist_ok=True)
    return data_directory.get_dataset("shop")
