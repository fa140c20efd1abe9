"""Retake docs/img/report.png from the demo: python -m benchmarks.report_picture"""

import tempfile
from pathlib import Path

from PIL import Image

from leanset.cli import main
from tests.browser import chromium

PICTURE = Path(__file__).parents[1] / "docs" / "img" / "report.png"
WIDTH = 1040


def retake() -> None:
    with tempfile.TemporaryDirectory() as folder:
        if status := main(["demo", "--folder", folder]):
            raise SystemExit(status)
        [report] = Path(folder).rglob("report.html")
        with chromium() as browser:
            page = browser.new_page(viewport={"width": WIDTH, "height": 800})
            page.goto(report.as_uri())
            bottom = page.evaluate("document.querySelector('#classes').offsetTop") - 12
            top_part = {"x": 0, "y": 0, "width": WIDTH, "height": bottom}
            page.screenshot(path=PICTURE, full_page=True, clip=top_part)
    Image.open(PICTURE).quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=200).save(
        PICTURE, optimize=True
    )


if __name__ == "__main__":
    retake()
