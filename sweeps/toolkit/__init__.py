"""All that a domain may import from this app, besides the public names in `sweeps` itself.

Each module lists the names for one part of a domain, and holds no code. An import contract keeps
the domains to this list, so anything that is not on it can be changed without reading them.
"""
