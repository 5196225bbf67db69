from sweeps.admin import controls, workspaces

__all__ = ["controls", "workspaces"]
