"""Measures logmill beside DuckDB and ClickHouse.

`options` reads the command line and `corpus` makes the input. `loads` and `queries` then drive each of the `engines`
in a fresh process (`process`), `answers` compares what they return, and `report` writes the figures.
The queries come from `workloads`. `large` runs them on ten times the rows, and `chart` draws their times.

`rerun` times logmill alone, on files that it has already loaded, `many_files` on a table of very many files, and
`spellings` on one question written in many ways. `wire` times the protocol beside PostgreSQL, and `dashboards` many
connections during a load. `s3` times loads from an object store, and `hive` external tables.
"""
