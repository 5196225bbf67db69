"""The routes that monitoring systems poll: health checks and metrics."""
