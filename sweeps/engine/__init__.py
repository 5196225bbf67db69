"""Runs sweeps. Read it from the top down:

runs      one invocation: the lock, the time budget, the stored result
work      one pass within a run: gates, then turns, then tidying
turns     who goes next
failures  what happens when the pass itself fails
isolation what happens when a batch raises
local     bulk, each and watch passes
remote    prepare, call, settle
accounts  totals and log lines
"""
