"""Backlogs, and the ways in which a project without the engine would work them off."""
