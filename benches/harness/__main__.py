"""Runs the chosen benchmarks. The exit status is 1 if an engine failed or the answers differ."""

import sys
from dataclasses import replace

from harness import chart, hive, large, loads, many_files, pipelines, queries, report, rerun, s3, saved, spellings, wire
from harness.binaries import build_missing
from harness.corpus import CASES, DEFAULT_LINES, Corpora
from harness.engines import make_engine
from harness.engines.cold import ColdDuckDbParquet, ColdLogmill
from harness.engines.external import DuckDbOnFiles
from harness.engines.logmill import Logmill
from harness.engines.postgresql import PostgreSQL
from harness.machine import describe_machine
from harness.options import Options, parse_options
from harness.process import Failure, isolated, progress
from harness.queries import Mode


def main() -> int:
    options = parse_options()
    succeeded = options.saved is not None or _measure(options)
    if succeeded and options.chart:
        svg = chart.draw(saved.query_runs(options.saved or options.output / "results.json"))
        options.chart.parent.mkdir(parents=True, exist_ok=True)
        options.chart.write_text(svg)
        progress(f"Wrote {options.chart}")
    return 0 if succeeded else 1


def _measure(options: Options) -> bool:
    logmill, samples = build_missing(options)
    engines = [make_engine(name, logmill) for name in options.engines]
    corpora = Corpora(samples, options.work / "corpora", options.lines, options.seed)
    results = report.Results(
        lines=options.lines or DEFAULT_LINES,
        seed=options.seed,
        repeats=options.repeats,
        machine=describe_machine(),
        versions={engine.title: isolated(engine.version) for engine in engines},
    )

    # A failure ends the run, but what was measured before it is still reported.
    try:
        for case in options.cases if options.loads else []:
            corpus = corpora.get(CASES[case])
            results.loads.append(loads.measure(engines, corpus, options.work, options.repeats, options.tune))
        if options.rerun:
            corpus = replace(corpora, lines=None).get(rerun.RERUN)
            results.rerun = rerun.measure(make_engine("logmill", logmill), corpus, options.work, options.repeats)
        for case in options.workloads if options.queries or options.cold else []:
            mode, own = (
                (Mode.COLD, [ColdLogmill(logmill), ColdDuckDbParquet()]) if options.cold else (Mode.WARM, engines)
            )
            results.queries.append(queries.measure(own, corpora.get(CASES[case]), mode, options.work, options.seed))
        if options.large:
            results.queries.append(large.measure(logmill, corpora, options.work))
        if options.many_files:
            layout = many_files.Layout(options.partitions, options.partition_files)
            results.many_files = many_files.measure(Logmill(logmill), layout, options.work, options.seed)
        if options.spellings:
            corpus = corpora.get(CASES["app"])
            results.spellings = spellings.measure(Logmill(logmill), corpus, options.work, options.seed)
        if options.s3:
            results.s3 = s3.measure(logmill, corpora, options.work, options.repeats, options.tune)
        if options.hive:
            results.versions[DuckDbOnFiles.title] = isolated(DuckDbOnFiles().version)
            results.hive = hive.measure(Logmill(logmill), corpora, options.partitions, options.work, options.repeats)
        if options.pipelines:
            results.pipelines = pipelines.measure(Logmill(logmill), options.pipelines, options.work, options.seed)
        if options.wire:
            postgresql = PostgreSQL()
            results.versions[postgresql.title] = postgresql.version()
            corpus, more = corpora.get(CASES["app"]), replace(corpora, seed=options.seed + 1).get(CASES["app"])
            results.wire = wire.measure(
                Logmill(logmill), postgresql, corpus, more, options.work, options.repeats, options.seconds
            )
    except Failure as failure:
        results.failure = str(failure)

    print(report.markdown(results))
    report.save(results, options.output)
    progress(f"Wrote results.md and results.json in {options.output}")
    return not results.problems()


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Failure as failure:
        sys.exit(f"error: {failure}")
