"""The rules file: its shape, how it is read, and the SQL and requests that it holds."""
