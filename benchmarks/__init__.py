"""`make bench`. The method is in docs/performance.md.

rows       what is measured, and the targets; a module there is found by itself
workloads  for each pass: its data, its baselines and the end state that they must share
frame      databases, rounds and the report
"""
