import base64
import json
import re
import zlib

import polars as pl

from reviewrank_dagster.core.partitions import get_dataset_partition_key
from reviewrank_dagster.storage import releases

MARKUP = '</script><img src=x onerror="document.title=1"> [bold]hi[/bold] ![a](https://example.com/a.png) \x1b[31m'


def read_report(dataset, partition_key=None):
    path = releases.get_report_path(dataset, partition_key or get_dataset_partition_key(dataset.name))
    return path.read_text(encoding="utf-8")


def decode_rows(encoded):
    return json.loads(zlib.decompress(base64.b64decode(encoded)))


def parse_payload(html):
    return json.loads(re.search(r'id="payload">(.*?)</script>', html, re.S)[1])


def parse_items(html):
    """Returns each item's index row, merged with its details, by item id."""
    payload = parse_payload(html)
    details = [row for chunk in payload["chunks"] for row in decode_rows(chunk)]
    return {item["item_id"]: item | row for item, row in zip(decode_rows(payload["index"]), details, strict=True)}


def get_list(item, name, field="review_id"):
    entries = [review | entry for review in item["reviews"] for entry in review["lists"] if entry["list"] == name]
    return [entry[field] for entry in sorted(entries, key=lambda entry: entry["rank"])]


def get_page_text(html, name):
    markup = re.search(rf'data-page="{name}"[^>]*>(.*?)</section>', html, re.S)[1]
    return " ".join(re.sub(r"<[^>]+>", " ", markup).split())


def build_reviews(**columns):
    rows = {
        "review_id": ["a", "b", "c"],
        "item_id": ["chair", "chair", "tent"],
        "item_name": ["Camp Chair Café", "Camp Chair Café", "Camp Tent"],
        "stars": [5, 2, 4],
        "text": ["It folds flat and weighs little.", "One leg bent within a week.", "It kept us dry in a storm."],
    }
    return pl.DataFrame(rows | columns)
