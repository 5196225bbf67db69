"""Which of a pass's records are tried next, so that none starves.

suspects   tries alone the records that a crashed run was processing
dealer     takes a batch from each lane in rotation
tries      starts those batches, and counts the outcomes
occupancy  keeps two passes from acting in one workspace at once
lanes      holds each lane's next records, and keeps siblings apart
lines      reads the due records in order, a page at a time
"""
