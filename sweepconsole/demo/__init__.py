"""A make-believe shop. It only ever writes records; every figure comes from real sweeps."""
