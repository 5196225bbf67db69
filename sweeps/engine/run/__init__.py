"""One run of a sweep: its passes in order, and each pass's records in a fair order.

runs           the entry point: takes the lock, shares time among passes, stores the results
work           drives one pass through the next six modules
survey         counts what is due, and decides whether the pass may act
turns          queues the due records, in a `Line` per workspace
serving        takes a `Turn` of records from each line in rotation
tries          sizes the turns, starts their records, and counts the outcomes
isolation      catches a batch's error, and finds the record that caused it
tidying        clears the back-offs and exceptions of records that are no longer due
pass_failures  confines an error of the pass itself to the workspaces that it affects
budget         the run's time limit
requests       starts the runs that people and changes have requested
preview        a dry run
"""
