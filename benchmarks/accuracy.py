"""Score the shipped models through `couinaud predict` and `couinaud evaluate`.

Prints the tables of docs/accuracy.md. Predictions and overlays stay in the output folder, and a
second run repeats only those that another model would change.
"""

import argparse
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from scipy import ndimage

from couinaud import evaluate, predict
from couinaud.errors import InputError
from couinaud.inference.pipeline import Pipeline
from couinaud.io.images import read_volume, write_volume
from couinaud.io.placement import resample_labels
from couinaud.io.tables import read_table
from couinaud.io.volume import Volume, nonzero_box, rolled
from couinaud.preprocessing.resampling import labels_at, lps_grid, voxel_centres

# These are 3Dircadb's patients again, under wrong headers.
REPEATS = {f"LiTS-{number}" for number in range(28, 48)}
GROWTH = 1.5
THICK_MM = 5.0
ROLL_DEGREES = (0, 15, 30, 45, 90)


@dataclass
class Study:
    data: Path
    output: Path
    split: str
    options: list[str]

    def files(self, kind, datasets=("3Dircadb", "LiTS")):
        """The split's files of one kind, by case."""
        rows = read_table(self.data / "splits.csv")
        cases = {row["case"] for row in rows if row["split"] == self.split} - REPEATS
        found = (
            path for name in datasets for path in (self.data / "ct" / name / kind).glob("*.gz")
        )
        return {case: path for path in sorted(found) if (case := path.name[:-7]) in cases}

    def folder(self, name, volumes):
        """A folder of inputs, from pairs of a case and its file or volume."""
        folder = self.output / "inputs" / name
        folder.mkdir(parents=True, exist_ok=True)
        for case, source in volumes:
            path = folder / f"{case}.nii.gz"
            if isinstance(source, Volume):
                write_volume(source, path)
            elif not path.exists():
                path.symlink_to(source.resolve())
        return folder

    def predict(self, name, *words):
        with redirect_stdout(sys.stderr):
            predict.main([*map(str, words), *self.options, "-o", f"{self.output / name}/"])
        return self.output / name

    def scores(self, predictions, labels, *words):
        table = predictions.with_suffix(".csv")
        with redirect_stdout(sys.stderr):
            evaluate.main([str(predictions), str(labels), "-o", str(table), *words])
        return read_table(table)


def values(rows, column):
    return [float(row[column]) for row in rows]


def print_table(title, header, rows):
    lines = [header, ["---"] * len(header), *rows]
    print(f"\n{title}\n", *(f"| {' | '.join(map(str, line))} |" for line in lines), sep="\n")


def print_segment_table(title, results):
    def cells(rows):
        shares = [f"{100 * fmean(values(rows, column)):.1f}" for column in ("accuracy", "dice")]
        return shares + [f"{fmean(values(rows, column)):.2f}" for column in ("asd_mm", "hd95_mm")]

    header = ["Input", "Cases", "Accuracy", "Mean Dice", "ASD mm", "HD95 mm"]
    print_table(title, header, [[name, len(rows), *cells(rows)] for name, rows in results.items()])


def mask_alone(study):
    results = {}
    for datasets in (("3Dircadb", "LiTS"), ("MSD8",)):
        labels = study.folder("-".join(datasets), study.files("label", datasets).items())
        predictions = study.predict(f"mask-{labels.name}", "--liver", labels)
        results[" and ".join(datasets)] = study.scores(predictions, labels)
    print_segment_table("Liver mask alone, on the label's grid", results)


def with_scans(study):
    images, true = study.files("image"), study.files("label")
    scans = study.folder("scans", images.items())
    labels = study.folder("labels", ((case, true[case]) for case in images))
    coarse = study.folder(
        "masks",
        ((c, resample_labels(read_volume(true[c]), read_volume(images[c]))) for c in images),
    )
    # The published vessel files share the label's voxels, but not always its header.
    trees = {
        case: read_volume(true[case]).with_array((read_volume(path).array > 0).view(np.uint8))
        for case, path in study.files("vessel").items()
        if case in images
    }
    vessels = study.folder("vessels", trees.items())
    found, previews = study.output / "found-vessels", study.output / "previews"
    runs = {
        "Mask alone": study.predict("mask", "--liver", coarse),
        "Mask and scan": study.predict("scan", scans, "--liver", coarse, "--save-vessels", found),
        "Mask, scan and true vessels": study.predict(
            "true-vessels", *(images[c] for c in trees), "--liver", coarse, "--vessels", vessels
        ),
        "Raw scan": study.predict("raw", scans, "--preview", previews),
    }
    results = {name: study.scores(folder, labels) for name, folder in runs.items()}
    for name in ("Mask and scan", "Mask alone"):
        results[f"{name}, those cases"] = [row for row in results[name] if row["case"] in trees]
    print_segment_table("Cases with a scan, on the scan's grid", results)

    for case in images.keys() - trees.keys():
        (found / f"{case}.nii.gz").unlink()
    vessel_dice = {r["case"]: r["dice"] for r in study.scores(found, vessels, "--no-surfaces")}
    thick = study.folder("thick", ((c, thickened(read_volume(p))) for c, p in images.items()))
    thick_rows = study.scores(study.predict("thick", thick), labels, "--no-surfaces")
    rows = [
        [raw["case"], raw["liver_dice"], vessel_dice.get(raw["case"]), raw["dice"], thick["dice"]]
        for raw, thick in zip(results["Raw scan"], thick_rows, strict=True)
    ]
    means = [fmean(float(row[i]) for row in rows if row[i]) for i in range(1, 5)]
    print_table(
        "Dice from the raw scan; for vessels, inside the true liver",
        ["Case", "Liver", "Vessels", "Segments", f"Segments, {THICK_MM:.0f} mm slices"],
        [
            [name, *(f"{100 * float(cell):.1f}" if cell else "" for cell in cells)]
            for name, *cells in (*rows, ["Mean", *means])
        ],
    )
    for series in (study.data / "dicom").glob("*.zip"):
        if series.stem in images:
            same = [row for row in results["Raw scan"] if row["case"] == series.stem]
            dicom = study.scores(study.predict("dicom", series), labels)
            print_segment_table(series.stem, {"NIfTI, 256 x 256": same, "DICOM, 512 x 512": dicom})


def thickened(scan):
    """The scan with each new slice the mean of the tissue that it spans."""
    step = THICK_MM / scan.spacing[2]
    starts = np.arange(0, len(scan.array) - step + 1e-6, step)[:, None]
    old = np.arange(len(scan.array))
    overlap = (np.minimum(starts + step, old + 1) - np.maximum(starts, old)).clip(0) / step
    to_old = np.diag([1, 1, step, 1.0])
    to_old[2, 3] = (step - 1) / 2
    array = np.tensordot(overlap.astype(np.float32), scan.array.astype(np.float32), 1)
    return Volume(array.round().astype(np.int16), scan.affine @ to_old)


def grown(label, exponents):
    """A liver whose segments I to IV are scaled by `GROWTH ** exponents` along L, P and S."""
    bounds = label.crop(nonzero_box(label.array)).bounds()
    grid = lps_grid(bounds + np.array([[-30], [70]]), 2.5)
    before = resample_labels(label, grid).array
    nearest = ndimage.distance_transform_edt(before == 0, return_indices=True)[1]
    left = ndimage.gaussian_filter((before[tuple(nearest)] <= 4).astype(np.float32), 2)
    points = voxel_centres(grid)
    pivot = points[((np.abs(left - 0.5) < 0.2) & (before > 0)).ravel()].mean(0)
    shrink = torch.tensor(GROWTH ** -np.array(exponents) - 1).float()
    sources = points + torch.from_numpy(left).view(-1, 1) * shrink * (points - pivot)
    return grid.with_array(before), grid.with_array(labels_at(label, sources).reshape(before.shape))


def growth(study):
    pipeline = Pipeline(study.options[1::2])

    def left_voxels(labels):
        return np.count_nonzero((labels.array > 0) & (labels.array <= 4))

    ways = {"Evenly": (1 / 3, 1 / 3, 1 / 3), "Leftwards only": (1, 0, 0)}
    found = {way: [] for way in ways}
    for path in study.files("label").values():
        label = read_volume(path)
        for way, exponents in ways.items():
            livers = grown(label, exponents)
            true = [left_voxels(liver) for liver in livers]
            seen = [left_voxels(pipeline.run(liver=liver).segments) for liver in livers]
            found[way].append((true[1] / true[0] - 1, (seen[1] - seen[0]) / (true[1] - true[0])))
    print_table(
        "Segments I to IV enlarged, liver mask alone",
        ["Enlarged", "Cases", "True growth %", "Share of it found %", "Least share %"],
        [
            [way, len(pairs), *(100 * np.array([*np.mean(pairs, 0), np.min(pairs, 0)[1]])).round(1)]
            for way, pairs in found.items()
        ],
    )


def rolls(study):
    pipeline = Pipeline(study.options[1::2])
    found = {degrees: [] for degrees in ROLL_DEGREES}
    for number, path in enumerate(study.files("label").values()):
        label = read_volume(path)
        label = resample_labels(label, lps_grid(label.bounds(), 2.5))
        for degrees, rows in found.items():
            try:
                result = pipeline.run(liver=rolled(label, degrees * (-1) ** number))
            except InputError:
                continue
            accuracy = (result.segments.array == label.array)[label.array > 0].mean()
            rows.append((accuracy, result.provenance["roll_degrees"] != 0))
    print_table(
        "Rolled to the left and to the right in turn, liver mask alone",
        ["Degrees", "Not refused", "Straightened", "Accuracy"],
        [
            [degrees, len(rows), sum(row[1] for row in rows), f"{100 * np.mean(rows, 0)[0]:.1f}"]
            for degrees, rows in found.items()
        ],
    )


PARTS = {"mask": mask_alone, "scans": with_scans, "growth": growth, "rolls": rolls}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds splits.csv and ct/")
    parser.add_argument("-o", "--output", type=Path, default=Path("runs/accuracy"))
    parser.add_argument("--split", choices=("val", "test"), default="test")
    parser.add_argument("--model", action="append", default=[], help="replaces a shipped model")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    args = parser.parse_args()
    options = [word for model in args.model for word in ("--model", model)]
    for part in args.parts:
        PARTS[part](Study(args.data, args.output, args.split, options))
