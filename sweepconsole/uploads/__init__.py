"""Files that people upload in the console, for the runner to import or to compare with our books.

A file travels through the database, since the runner may be on another machine.
"""
