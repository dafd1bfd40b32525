"""The HTML page that the `report` command writes."""

from html.parser import HTMLParser

import pandas as pd
import pytest

from dask_graphon.cli.main import main


class PageParser(HTMLParser):
    """Collects the tag names, the URLs and the text of a page."""

    def __init__(self):
        super().__init__()
        self.tags = set()
        self.urls = []
        self.texts = []

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.urls.extend(value for name, value in attrs if name in ("src", "href"))

    def handle_data(self, data):
        self.texts.append(data)


@pytest.mark.parametrize(
    "options", ["--kind bipartite --weight n", "--method links", "--method labels --label n"]
)
def test_report_is_self_contained_and_escapes_ids(tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    rows = [
        (f"<script>{source}", f'"><img src=x>{target}', 1 + source % 2)
        for source in range(9)
        for target in range(source + 1)
    ]
    pd.DataFrame(rows, columns=["src", "dst", "n"]).to_parquet("edges.parquet")
    assert main(["fit", "edges.parquet", "model", *options.split()]) == 0
    report_command = ["report", "model", "report.html"]
    assert main(report_command) == 0
    assert main(report_command) == 1  # the output exists
    assert main([*report_command, "--overwrite"]) == 0

    page = PageParser()
    page.feed((tmp_path / "report.html").read_text())
    assert page.urls
    assert all(url.startswith("data:image/png") for url in page.urls)
    assert "script" not in page.tags
    assert any(text.startswith("<script>") for text in page.texts)
