"""The pages for exceptions, their causes, brakes, and bulk actions."""
