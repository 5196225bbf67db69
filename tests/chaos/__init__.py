"""`make chaos`: real processes under live traffic and faults, and then an independent check.

A round builds a `world`, lets `buyers` shop in it while a `storm` deals `faults`, leaves it alone
to settle, and puts the `evidence` to the SQL in `checks/`. Start at `rounds.py`.

The seed fixes what each buyer does, and the order of the faults. It cannot fix their timing.
"""
