"""One run of a sweep: its passes in order, and each pass's records in a fair order.

runs           the entry point: takes the lock, runs a `Plan`, stores the results
turns          shares the run's `budget` of time among the passes
refreshing     before a pass, updates the records that it keeps as copies of another system's
work           drives one pass: takes its survey, deals its records, and sums up
picks          the same for the records that a person has picked
dealing/       which records are tried next
survey         counts what is due, and decides whether the pass may act
tidying        clears the back-offs and exceptions of records that are no longer due
pass_failures  confines an error of the pass itself to the workspaces that it affects
requests       starts the runs that people and changes have requested
preview        a dry run
"""
