"""Runs sweeps. Start with `run/`. Each module imports only from those listed after it.

run/       one run of a sweep: which passes and records are tried, and in what order
local      one transaction of a bulk, each or watch pass
remote/    a pass that calls an outside service
isolation  catches a batch's error, and finds the record that caused it
outages    stores the breakers, and reports a service or a lane that is down
backoff    stores a try's outcome: done, waiting, failed or parked
breaker    tells a failing record from a failing lane or service
crashes    finds the record that crashes or hangs its process
brake      stops a pass when abnormally many records are due
census     counts the due records that are untried, waiting or parked
claims     locks records, and tests that they are still due
watching   limits what a watch scans and reports
totals     running totals and log lines
job        what the steps of one pass in one run share
selection  queries for the due records
locks      one run of a sweep at a time
zones      finds the rules whose time column has no zone
preflight  checks migrations and the clock before a run
"""
