"""Talk to a source. Only this package imports SQLAlchemy, and it never uses our own database."""
