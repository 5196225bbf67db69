from sweeps.admin import controls, members, workspaces

__all__ = ["controls", "members", "workspaces"]
