"""Runs sweeps. Read it from the top down:

runs      one invocation: the lock, the time budget, the stored result
work      one pass within a run: gates, then turns, then tidying
turns     who goes next
serving   round the workspaces, a turn each
tries     how many go, and which are under way
failures  what happens when the pass itself fails
isolation what happens when a batch raises
local     bulk, each and watch passes
remote    prepare, call, settle
calls     several calls at once
lanes     which of them may not overlap
deaths    what happens when a record kills or hangs the process
accounts  totals and log lines
"""
