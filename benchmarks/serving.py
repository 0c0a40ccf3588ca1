"""How fast the reading page answers: ``python -m benchmarks.serving``. It needs AUTOMED_DATA."""

import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from skimage.measure import approximate_polygon, find_contours

import automed
from automed.data.loading import TARGET, built_in_table
from automed.imaging.io.pixels import read_image
from benchmarks.ledger import Ledger
from benchmarks.reading_page import Server, findings, made_up_lesion, served
from benchmarks.tables import DATA

ULTRASOUND = {"features": "radiomics", "target": "Classification", "spacing": "Pixel_size"}
ULTRASOUND |= {"image": "Image_filename", "mask": "Mask_tumor_filename"}
_CLIENTS, _CASES_EACH, _LARGE_TABLE = 20, 10, 100_000


def ultrasound_manifest() -> Path:
    return next((DATA / "breast-ultrasound").glob("*.xlsx"))


def _ultrasound_findings(within: float) -> Iterator[dict[str, Any]]:
    """Each lesion with its published mask as an outline, to within that many pixels."""
    folder = ultrasound_manifest().parent / "images_and_masks"
    for row in pd.read_excel(ultrasound_manifest()).dropna(subset=ULTRASOUND["mask"]).itertuples():
        mask = np.pad(read_image(folder / row.Mask_tumor_filename).grey() > 0, 1)
        outline = approximate_polygon(max(find_contours(mask), key=len), within)[:, ::-1] - 1
        image = (folder / row.Image_filename).read_bytes()
        yield findings(image, outline.tolist(), spacing=row.Pixel_size)


def _timed(server: Server, path: str, **request: Any) -> float:
    prepared = server.client.build_request("POST", path, **request)
    started = time.perf_counter()
    server.client.send(prepared).raise_for_status()
    return 1000 * (time.perf_counter() - started)


def _spread(times: list[float]) -> dict[str, float]:
    figures = np.percentile(times, [50, 95, 100]).round(1).tolist()
    return dict(zip(("median_ms", "p95_ms", "most_ms"), figures, strict=True)) | {"n": len(times)}


def _one_at_a_time(server: Server, bodies: list[dict[str, Any]]) -> dict[str, Any]:
    return _spread([_timed(server, "predict", json=body) for body in bodies])


def _rough_outlines(server: Server, bodies: list[dict[str, Any]]) -> dict[str, Any]:
    """How far the risk moves when a reader clicks a few points in place of following the margin."""
    rough = list(_ultrasound_findings(within=3))
    before, after = (
        pd.DataFrame(server.client.post("predict", json=body).json() for body in each)
        for each in (bodies, rough)
    )
    return {
        "points": np.median([len(body["outline"]) for body in rough]),
        "median_shift": (after["risk"] - before["risk"]).abs().median(),
        "other_class": after["called"].ne(before["called"]).mean(),
        "flagged": after["warning"].ne("").mean(),
    }


def _at_once(server: Server, bodies: list[dict[str, Any]]) -> dict[str, Any]:
    """Each client saves its cases as fast as it is answered. Any error stops the benchmark."""

    def client(number: int) -> list[float]:
        own = range(number * _CASES_EACH, (number + 1) * _CASES_EACH)
        return [_timed(server, "cases", json=bodies[n] | {"patient": f"N{n}"}) for n in own]

    started = time.perf_counter()
    with ThreadPoolExecutor(_CLIENTS) as pool:
        times = [each for own in pool.map(client, range(_CLIENTS)) for each in own]
    rate = len(times) / (time.perf_counter() - started)
    return _spread(times) | {"a_second": rate, "stored": server.client.get("cases").json()["total"]}


def _while_retraining(server: Server, bodies: list[dict[str, Any]]) -> dict[str, Any]:
    new = findings(*made_up_lesion(0), spacing=0.01, patient="new", diagnosis="benign")
    _timed(server, "cases", json=new)
    while not server.client.get("status").json()["retraining"]:
        time.sleep(0.2)
    times = [_timed(server, "predict", json=body) for body in bodies[:100]]
    return _spread(times) | {"throughout": server.client.get("status").json()["retraining"]}


def _large_table(server: Server, table: pd.DataFrame) -> dict[str, Any]:
    content = table.sample(_LARGE_TABLE, replace=True, random_state=0).to_csv().encode()
    times = [_timed(server, "predict/table?format=csv", content=content) for _ in range(3)]
    return _spread(times) | {"rows": _LARGE_TABLE, "mb": len(content) / 1e6}


def main() -> None:
    def once(model: str, measure: Callable[..., dict[str, Any]], *given: Any) -> None:
        Ledger("serving").once(lambda **_: measure(*given), model=model, what=measure.__name__[1:])

    with tempfile.TemporaryDirectory() as temporary, chdir(temporary):
        automed.search(ultrasound_manifest(), out="ultrasound", folds=2, **ULTRASOUND)
        images = list(_ultrasound_findings(within=0.5))
        with served(Path(), "ultrasound", "--every", 1) as server:
            for measure in (_one_at_a_time, _rough_outlines, _at_once, _while_retraining):
                once("ultrasound", measure, server, images)

        automed.search("wdbc", out="wdbc", folds=2)
        table = built_in_table("wdbc").drop(columns=TARGET)
        forms = [{"values": row} for row in table.to_dict("records")]
        with served(Path(), "wdbc") as server:
            once("wdbc", _one_at_a_time, server, forms)
            once("wdbc", _at_once, server, forms)
            once("wdbc", _large_table, server, table)


if __name__ == "__main__":
    main()
