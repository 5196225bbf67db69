"""Sweep a database that another application owns, and create nothing in it. A source is a sweep.

passes     the entry point: reads the rules file, and declares what every installation has
views/     the pages; `checking` and `drafting` are behind the commands
declaring  turns each rule into passes over its findings
scanning   copies the rows that match into findings, and closes those that no longer do
payments   asks Accounting about a finding's payment
repairing  the steps of a repair
actions    every change to a finding
foreign/   talks to the source. Only this imports SQLAlchemy, and it never uses our database
rules/     the rules file
"""
