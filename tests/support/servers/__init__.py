"""Real servers and stand-ins for outside services, all on loopback."""
