"""`make chaos`: real processes under live traffic and faults, and then an independent check.

A round builds a `world`, lets `buyers` shop in it while a `storm` deals `faults`, leaves it alone
to settle, and puts the `evidence` to the SQL in `checks/`. Start at `rounds.py`.

The seed fixes what each buyer does, and the order of the faults. It cannot fix their timing.

Some buyers have returns, disputes, failed refunds and amendments, reported repeatedly and out of
order. If money goes back while a delivery's answer is lost, the product asks a person, whom the
round plays by looking in the sandbox's books. A round that did too little work fails, as does one
whose healthy workspaces wait over 30 seconds for a delivery while `fairness` watches.

Rounds shorten grace periods, raise the brake's floor, bring forward the lookup of unreported
refunds, and set PgBouncer's `server_login_retry` to 1.
"""
