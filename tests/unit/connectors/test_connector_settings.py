"""`[[sources]]` and `[[destinations]]` in dataset.toml."""

import pytest

from reviewrank_dagster.core.settings.loading import load_settings
from reviewrank_dagster.errors import ReviewrankError

CONNECTORS = '[[sources]]\nurl = "s3://exports/"\n[[destinations]]\nurl_env = "SHOP_DATABASE_URL"\nschema = "picks"\n'


def test_connectors_count_only_in_the_datasets_own_file(tmp_path):
    (tmp_path / "added-00000001").mkdir()
    (tmp_path / "added-00000001" / "dataset.toml").write_text(CONNECTORS)
    settings = load_settings(tmp_path)
    assert settings.sources == settings.destinations == []
    (tmp_path / "dataset.toml").write_text(CONNECTORS)
    settings = load_settings(tmp_path)
    assert (len(settings.sources), [each.schema_name for each in settings.destinations]) == (1, ["picks"])


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('url = "postgresql://shop:SECRET@127.0.0.1/shop"', "must not hold credentials"),
        ('url = "postgresql://shop:SE/C#SECRET@127.0.0.1/shop"', "must not hold credentials"),
        ('url = "postgresql://127.0.0.1/shop?password=SECRET"', "must not hold credentials"),
        ('url = "host=127.0.0.1 password=SECRET"', "must start with"),
        ('url = "s3://key:SE/SECRET@exports/"', "must not hold credentials"),
        ('url = "s3://exports/a.csv?X-Amz-Signature=SECRET"', "must not hold credentials"),
        ('url_env = "postgresql://shop:SECRET@127.0.0.1/shop"', "must be the name of an environment variable"),
        ('query = "select 1"', "exactly one of url and url_env"),
        ('url = "s3://exports/"\ncursor_column = "updated_at"', "cursor_column needs a query"),
    ],
)
def test_invalid_source_is_refused_without_quoting_it(tmp_path, lines, message):
    (tmp_path / "dataset.toml").write_text(f"[[sources]]\n{lines}\n")
    with pytest.raises(ReviewrankError, match=rf"sources\[0\].*{message}") as raised:
        load_settings(tmp_path)
    assert "SECRET" not in f"{raised.value} {raised.value.__context__}"
