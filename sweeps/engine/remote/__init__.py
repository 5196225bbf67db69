"""Passes that call an outside service, so that each effect at the service happens once.

A call and its key are committed before the call is sent, and its answer is stored before it is
applied. So after a crash the next run resumes at the stored step. A call with no stored answer has
an unknown outcome: it is looked up if the pass can, and only resent under the same key.

pipeline    moves records along: prepare a batch, call, store the answers, settle a batch
batches     the transactions that prepare and settle
operations  the stored calls
pool        makes the calls in threads, shared fairly among lanes
exchange    one record's call, and what to send when its outcome is unknown
"""
