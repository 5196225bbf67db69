"""What people must act on, who they are, and how they get told."""
