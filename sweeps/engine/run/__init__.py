"""One run of a sweep: its passes in order, and each pass's records in a fair order.

runs           the entry point: takes the lock, runs a `Plan`, stores the results
turns          shares the run's `budget` of time among the passes
work           drives one pass through the next seven modules
survey         counts what is due, and decides whether the pass may act
lines          reads the due records in order, a page at a time
lanes          holds each lane's next records, and keeps siblings apart
dealer         takes a batch from each lane in rotation
tries          starts those batches, and counts the outcomes
suspects       tries alone the records that a crashed run was processing
tidying        clears the back-offs and exceptions of records that are no longer due
pass_failures  confines an error of the pass itself to the workspaces that it affects
requests       starts the runs that people and changes have requested
preview        a dry run
"""
