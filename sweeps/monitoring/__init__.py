"""How the world outside hears of trouble: metrics, alerts and a heartbeat."""
