from hypothesis import given
from hypothesis import strategies as st

from reviewrank_dagster.core.partitions import Partition, parse_dataset_name, slugify

NAMES = st.text("aAé '/_-.|東", min_size=1, max_size=6) | st.just("all")


@given(st.lists(NAMES, min_size=2, max_size=2, unique_by=str.lower))
def test_different_names_get_different_safe_keys(names):
    assert slugify(names[0]) != slugify(names[1]) and "all" not in map(slugify, names)
    assert all(slugify(name).replace("-", "").isalnum() and slugify(name).isascii() for name in names)
    assert parse_dataset_name(Partition("my__shop", *names).key) == "my__shop"
