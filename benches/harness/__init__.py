"""Measures logmill beside DuckDB and ClickHouse.

`options` reads the command line and `corpus` makes the input. `loads` and `queries` then drive each of the `engines`
in a fresh process (`process`), `answers` compares what they return, and `report` writes the figures.
`rerun` times logmill alone, on files that it has already loaded. `wire` times the protocol beside PostgreSQL,
and `dashboards` many connections during a load.
"""
