"""Train, predict and score every run of an experiment, and compare them in tables and plots."""

import argparse
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from couinaud.command import command
from couinaud.errors import InputError, unknown_name

if TYPE_CHECKING:
    from couinaud.experiments.experiment import Experiment, Run
    from couinaud.experiments.jobs import Outcome

_SECTIONS = ("data", "model", "trainer", "wandb", "wandb_names")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="couinaud compare",
        description=__doc__,
        epilog="Options of `couinaud fit`, such as --data.root DIR, apply to every run.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("-c", "--config", required=True, help="an experiment's file, or a name such as smoke")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="resumed if it has runs")
    add("--reduced", action="store_true", help="use the config's size for a laptop")
    add("--devices", nargs="+", metavar="DEVICE", help="one run on each (default: every GPU)")
    add("--runs", type=Path, metavar="DIR", help="keep runs and cache there (default: OUTPUT/runs)")
    add("--list", action="store_true", help="list the runs, and stop")
    add("--report", action="store_true", help="only redo the tables and plots of results.csv")
    add("--into", type=Path, metavar="PAGE", help="also paste the tables into this Markdown file")
    return parser


@command
def main(argv: Sequence[str] | None) -> None:
    args, others = _parser().parse_known_args(argv)
    from couinaud.experiments.experiment import read_experiment

    experiment = read_experiment(args.config, args.reduced)
    args.runs = args.runs or args.output / "runs"
    runs = experiment.runs(_overrides(others), args.runs / "cache")
    if args.list:
        print(*map(_described, runs), sep="\n")
        return
    outcomes = [] if args.report else _carry_out(experiment, runs, args)
    from couinaud.experiments import report

    report.write_tables(experiment, args.output)
    tables = report.markdown(experiment, args.output)
    print(f"\n{experiment.title or experiment.name}\n\n{tables}")
    if args.into:
        report.paste_into(args.into, experiment.name, tables)
    report.write_figures(experiment, args.output, outcomes)
    print(f"The results, tables and plots are in {args.output}")
    if failed := sum(bool(outcome.faults) for outcome in outcomes):
        raise InputError(
            f"{failed} of {len(runs)} runs failed; {args.output / report.RUNS} says why. "
            "The same command tries them again."
        )


def _carry_out(experiment: "Experiment", runs: list["Run"], args: Any) -> list["Outcome"]:
    from couinaud.experiments.measures import SCORINGS
    from couinaud.experiments.report import write_results
    from couinaud.experiments.workers import find_devices, outcomes

    scorer, devices = resolve_name(SCORINGS[experiment.scoring].scorer), find_devices(args.devices)
    args.output.mkdir(parents=True, exist_ok=True)
    os.environ.setdefault("WANDB_RUN_GROUP", experiment.name)
    print(f"{len(runs)} runs on {', '.join(devices)}", flush=True)
    done = []
    for outcome in outcomes(runs, scorer, args.runs, devices):
        done.append(outcome)
        print(f"[{len(done)}/{len(runs)}] {_described(outcome.run)}: {outcome.status}", flush=True)
        for fault in outcome.faults[:1]:
            print(f"  {fault}", file=sys.stderr)
    done.sort(key=lambda outcome: runs.index(outcome.run))
    write_results(done, args.output)
    return done


def _overrides(words: Iterable[str]) -> dict[str, Any]:
    """`--key value` and `--key=value`, with the values read as YAML."""
    import yaml

    remaining, overrides = iter(words), {}
    for word in remaining:
        option, equals, value = word.partition("=")
        if not option.startswith("--") or option[2:].partition(".")[0] not in _SECTIONS:
            own = [o for o in _parser().format_usage().replace("[", " ").split() if "--" in o]
            valid = [o.strip("]") for o in own] + [f"--{name}" for name in _SECTIONS]
            raise unknown_name("option", option, valid)
        if option == "--trainer.devices":
            raise InputError("Each run takes one device. Name them with --devices cuda:0 cuda:1.")
        text = value if equals else next(remaining, "")
        if not text or text.startswith("--"):
            raise InputError(f"{option} needs a value.")
        try:
            overrides[option[2:]] = yaml.safe_load(text)
        except yaml.YAMLError as error:
            raise InputError(f"{option}: '{text}' is not a YAML value. Quote it.") from error
    return overrides


def _described(run: "Run") -> str:
    return f"{run.method} on {run.trained_on}, seed {run.seed}"


if __name__ == "__main__":
    main()
