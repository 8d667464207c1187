"""The questions that are asked of each corpus."""

from harness.workloads import access, app

WORKLOADS = {workload.table.name: workload for workload in (app.WORKLOAD, access.WORKLOAD)}
